// The Matches view: which cells found each other across the two viewpoints.

import { contourPath } from "./contour.js";
import { h } from "./dom.js";
import { blended, centreOf, rowAndColumn } from "./grid.js";
import { drawingLayer, LEVEL, outline } from "./layers.js";
import { remembered } from "./store.js";

/**
 * @import { RecordView } from "./api.js"
 * @import { Box, Grid, Point } from "./grid.js"
 * @import { Arrangement } from "./stage.js"
 * @typedef {{cells: [number, number], colour: string, hasThread: boolean}} Match
 */

// A thread for every match would hide the pictures. These pick one cell in eleven, spread over all rows and columns.
const THREAD_SPACING = 11;
const THREAD_STAGGER = 4;

/** The unchanged cells that are each other's best match. */
export const mutualMatches = remembered((/** @type {RecordView} */ { matches, changed, grid }) => {
  if (!matches || !changed || !grid) return [];
  /** @type {Match[]} */
  const found = [];
  matches[0].forEach((after, before) => {
    if (matches[1][after] !== before || changed[0][before] > LEVEL || changed[1][after] > LEVEL) return;
    const [row, column] = rowAndColumn(before, grid);
    const hasThread = (column + THREAD_STAGGER * row) % THREAD_SPACING === 0;
    found.push({ cells: [before, after], colour: colourOfPlace(centreOf(before, grid)), hasThread });
  });
  return found;
});

/**
 * A colour wheel laid over the before picture, so that a dot's colour says where it came from.
 * @param {Point} point
 */
function colourOfPlace([x, y]) {
  const hue = (180 / Math.PI) * Math.atan2(y - 0.5, x - 0.5);
  return `oklch(0.8 0.17 ${Math.round(hue)})`;
}

const lineAroundChange = remembered((/** @type {number[]} */ values, /** @type {Grid} */ grid) =>
  contourPath(blended({ values, grid }), LEVEL),
);

/** @param {RecordView} record @param {number[]} changed @param {Grid} grid @param {number} side */
export function matchLayer(record, changed, grid, side) {
  const dots = mutualMatches(record).map(({ cells, colour, hasThread }) => {
    const [x, y] = centreOf(cells[side], grid);
    return h("path.dot", { d: `M${x} ${y}h0`, class: hasThread && "large", style: `stroke:${colour}` });
  });
  return drawingLayer("matches", [dots, outline(lineAroundChange(changed, grid))]);
}

/**
 * Threads from one picture to the other. While a cell is pointed at, only its own is bright.
 * @param {RecordView} record @param {Grid} grid @param {Arrangement} arrangement
 * @param {[number, number] | null} pointed A cell of before, and one of after.
 */
export function threadLayer(record, grid, { boxes }, pointed) {
  /** @param {[number, number]} cells */
  function path(cells) {
    const [from, to] = cells.map((cell, side) => within(boxes[side], centreOf(cell, grid)));
    return `M${from.join(" ")}L${to.join(" ")}`;
  }
  const threads = mutualMatches(record)
    .filter(({ hasThread }) => hasThread)
    .map(({ cells, colour }) => h("path.thread", { d: path(cells), style: `stroke:${colour}` }));
  return drawingLayer("threads", [
    h("g", { class: pointed && "faded" }, threads),
    pointed && outline(path(pointed), "white"),
  ]);
}

/** @param {Box} box @param {Point} point */
function within([left, top, right, bottom], [x, y]) {
  return [left + x * (right - left), top + y * (bottom - top)];
}
