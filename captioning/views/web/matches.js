// The Matches view: which cells found each other across the two viewpoints.

import { contourPath } from "./contour.js";
import { h } from "./dom.js";
import { blended, centreOf } from "./grid.js";
import { landmarksAmong } from "./landmarks.js";
import { drawingLayer, LEVEL, outline } from "./layers.js";
import { remembered } from "./store.js";

/**
 * @import { PictureView, RecordView } from "./api.js"
 * @import { Box, Grid, Point } from "./grid.js"
 * @import { Arrangement } from "./stage.js"
 * @typedef {{cells: [number, number], colour: string}} Match
 */

const THREADS = 9; // one for every match would hide the pictures
const BOW = 0.16; // how far a thread is bent, so that those along one row do not hide each other

/** The unchanged cells that are each other's best match. */
export const mutualMatches = remembered((/** @type {RecordView} */ { matches, changed, grid }) => {
  if (!matches || !changed || !grid) return [];
  /** @type {Match[]} */
  const found = [];
  matches[0].forEach((after, before) => {
    if (matches[1][after] !== before || changed[0][before] > LEVEL || changed[1][after] > LEVEL) return;

    found.push({ cells: [before, after], colour: colourOfPlace(centreOf(before, grid)) });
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
  const dots = mutualMatches(record).map(({ cells, colour }) => {
    const [x, y] = centreOf(cells[side], grid);
    return h("path.dot", { d: `M${x} ${y}h0`, style: `stroke:${colour}` });
  });
  return drawingLayer("matches", [dots, outline(lineAroundChange(changed, grid))]);
}

/**
 * Threads from one picture to the other. While a cell is pointed at, only its own is bright.
 * @param {RecordView} record @param {PictureView} before @param {Grid} grid @param {Arrangement} arrangement
 * @param {[number, number] | null} pointed A cell of before, and one of after.
 */
export function threadLayer(record, before, grid, { boxes }, pointed) {
  const isStacked = boxes[1][1] > 0;
  /** @param {[number, number]} cells */
  const endsOf = (cells) => cells.map((cell, side) => within(boxes[side], centreOf(cell, grid)));
  /** @param {[number, number]} cells */
  function path(cells) {
    const [from, to] = endsOf(cells);
    const [x, y] = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2];
    const bend = isStacked ? [Math.max(x - BOW, 0), y] : [x, Math.max(y - BOW, 0)];
    return `M${from.join(" ")}Q${bend.join(" ")} ${to.join(" ")}`;
  }

  const matches = mutualMatches(record);
  const landmarks = landmarksAmong(
    before,
    grid,
    matches.map(({ cells }) => cells[0]),
    THREADS,
  );
  const threads = matches
    .filter(({ cells }) => landmarks.includes(cells[0]))
    .map(({ cells, colour }) => [
      outline(path(cells), colour),
      endsOf(cells).map((end) => h("path.dot.large", { d: `M${end.join(" ")}h0`, style: `stroke:${colour}` })),
    ]);
  return drawingLayer("threads", [
    h("g", { class: pointed && "faded" }, threads),
    pointed && outline(path(pointed), "white"),
  ]);
}

/** @param {Box} box @param {Point} point */
function within([left, top, right, bottom], [x, y]) {
  return [left + x * (right - left), top + y * (bottom - top)];
}
