// The Matches view: which cells found each other across the two viewpoints.

import { h } from "./dom.js";
import { centreOf } from "./grid.js";
import { drawingLayer, outline } from "./layers.js";

/**
 * @import { Box, Grid, Point } from "./grid.js"
 * @import { Arrangement } from "./stage.js"
 * @typedef {[number, number, string]} Match A cell of before, one of after, and their colour.
 */

const BOW = 0.16; // how far a thread is bent, so that those along one row do not hide each other

/** @param {Match[]} matches @param {Grid} grid @param {number} side */
export function dotLayer(matches, grid, side) {
  const dots = matches.map(([before, after, colour]) => {
    const [x, y] = centreOf(side ? after : before, grid);
    return h("path.dot", { d: `M${x} ${y}h0`, style: `stroke:${colour}` });
  });
  return drawingLayer("matches", dots);
}

/**
 * Threads from one picture to the other. While a cell is pointed at, only its own is bright.
 * @param {Match[]} matches @param {Grid} grid @param {Arrangement} arrangement
 * @param {[number, number] | null} pointed A cell of before, and one of after.
 */
export function threadLayer(matches, grid, { boxes }, pointed) {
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

  const threads = matches.map(([before, after, colour]) => [
    outline(path([before, after]), colour),
    endsOf([before, after]).map((end) => h("path.dot.large", { d: `M${end.join(" ")}h0`, style: `stroke:${colour}` })),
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
