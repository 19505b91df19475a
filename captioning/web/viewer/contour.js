// The line along which a map crosses a level, found by marching squares.

import { cellIn } from "./grid.js";

/** @import { Field, Point } from "./grid.js" */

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
