// Cells and their places. Cells are numbered row by row, and places are shares of a picture's width and height.

/**
 * @typedef {[number, number]} Grid Rows and columns.
 * @typedef {[number, number]} Point x and y.
 * @typedef {[number, number, number, number]} Box Left, top, right and bottom.
 * @typedef {{values: ArrayLike<number>, grid: Grid}} Field A value for each cell.
 */

const BLENDED_SIDE = 112; // samples along a side; the browser smooths what lies between

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number} cell @param {Grid} grid @returns {[number, number]} */
export function rowAndColumn(cell, [, columns]) {
  return [Math.floor(cell / columns), cell % columns];
}

/**
 * A row or column outside the grid stands for the nearest one inside it.
 * @param {number} row @param {number} column @param {Grid} grid
 */
export function cellIn(row, column, [rows, columns]) {
  return clamp(row, 0, rows - 1) * columns + clamp(column, 0, columns - 1);
}

/** @param {Point} point @param {Grid} grid */
export function cellAt([x, y], grid) {
  return cellIn(Math.floor(y * grid[0]), Math.floor(x * grid[1]), grid);
}

/** @param {number} cell @param {Grid} grid @returns {Box} */
export function boxOf(cell, grid) {
  const [rows, columns] = grid;
  const [row, column] = rowAndColumn(cell, grid);
  return [column / columns, row / rows, (column + 1) / columns, (row + 1) / rows];
}

/** @param {number} cell @param {Grid} grid @returns {Point} */
export function centreOf(cell, grid) {
  const [left, top, right, bottom] = boxOf(cell, grid);
  return [(left + right) / 2, (top + bottom) / 2];
}

/**
 * The cells on a straight line. A quick pointer reports places that lie many cells apart.
 * @param {Point} from @param {Point} to @param {Grid} grid
 */
export function cellsAlong([fromX, fromY], [toX, toY], grid) {
  const steps = 4 * Math.max(...grid);
  /** @type {Set<number>} */
  const cells = new Set();
  for (let step = 0; step <= steps; step++) {
    const share = step / steps;
    cells.add(cellAt([fromX + share * (toX - fromX), fromY + share * (toY - fromY)], grid));
  }
  return [...cells];
}

/** @param {number[]} values */
export function indexOfHighest(values) {
  return values.indexOf(Math.max(...values));
}

/**
 * As in "upper left", for a description.
 * @param {number} cell @param {Grid} grid
 */
export function placeInWords(cell, grid) {
  return pointInWords(centreOf(cell, grid));
}

/** @param {Point} point */
export function pointInWords(point) {
  const names = [
    ["upper left", "top", "upper right"],
    ["left", "centre", "right"],
    ["lower left", "bottom", "lower right"],
  ];
  return names.flat()[cellAt(point, [3, 3])];
}

/**
 * The same values on a finer grid, by bicubic interpolation.
 * @param {Field} field
 * @returns {Field}
 */
export function blended({ values, grid }) {
  const zoom = Math.ceil(BLENDED_SIDE / Math.max(...grid));
  const [rows, columns] = [zoom * grid[0], zoom * grid[1]];
  const acrossTaps = Array.from({ length: columns }, (_, column) => tapsAt(column, zoom));
  const finer = new Float32Array(rows * columns);
  for (let row = 0; row < rows; row++) {
    const downTaps = tapsAt(row, zoom);
    const line = Array.from({ length: grid[1] }, (_, column) =>
      weightedSum(downTaps, (source) => values[cellIn(source, column, grid)]),
    );
    for (let column = 0; column < columns; column++) {
      finer[row * columns + column] = weightedSum(acrossTaps[column], (source) => line[clamp(source, 0, grid[1] - 1)]);
    }
  }
  return { values: finer, grid: [rows, columns] };
}

/** @typedef {{first: number, weights: number[]}} Taps Four neighbouring cells, and their parts in one sample. */

/**
 * Catmull and Rom's weights.
 * @param {number} sample @param {number} zoom
 * @returns {Taps}
 */
function tapsAt(sample, zoom) {
  const place = (sample + 0.5) / zoom - 0.5;
  const t = place - Math.floor(place);
  const weights = [
    (-(t ** 3) + 2 * t ** 2 - t) / 2,
    (3 * t ** 3 - 5 * t ** 2 + 2) / 2,
    (-3 * t ** 3 + 4 * t ** 2 + t) / 2,
    (t ** 3 - t ** 2) / 2,
  ];
  return { first: Math.floor(place) - 1, weights };
}

/** @param {Taps} taps @param {(source: number) => number} valueAt */
function weightedSum({ first, weights }, valueAt) {
  let sum = 0;
  for (let tap = 0; tap < weights.length; tap++) sum += weights[tap] * valueAt(first + tap);
  return sum;
}

// The line along which a map crosses a level, found by marching squares.

/**
 * An SVG path on a picture of width and height 1.
 * @param {Field} field
 * @param {number} level
 */
export function contourPath({ values, grid }, level) {
  const [rows, columns] = grid;
  /** @param {[number, number]} corner */
  const above = ([row, column]) => values[cellIn(row, column, grid)] - level;
  /** @param {Point} point */
  const written = ([x, y]) => `${((x + 0.5) / columns).toFixed(4)} ${((y + 0.5) / rows).toFixed(4)}`;

  let path = "";
  // From −1, so that a line runs on to the picture's edge.
  for (let row = -1; row < rows; row++) {
    for (let column = -1; column < columns; column++) {
      const crossings = crossingsOfSquare(row, column, above);
      for (let n = 0; n < crossings.length; n += 2) path += `M${written(crossings[n])}L${written(crossings[n + 1])}`;
    }
  }
  return path;
}

/**
 * Where the level crosses the sides of the square between four samples: at 0, 2 or 4 points.
 * @param {number} row @param {number} column
 * @param {(corner: [number, number]) => number} above
 */
function crossingsOfSquare(row, column, above) {
  /** @type {[number, number][]} */
  const corners = [
    [row, column],
    [row, column + 1],
    [row + 1, column + 1],
    [row + 1, column],
  ];
  /** @type {Point[]} */
  const crossings = [];
  corners.forEach((from, n) => {
    const to = corners[(n + 1) % corners.length];
    if (above(from) > 0 === above(to) > 0) return;
    const share = above(from) / (above(from) - above(to));
    crossings.push([from[1] + share * (to[1] - from[1]), from[0] + share * (to[0] - from[0])]);
  });
  return crossings;
}
