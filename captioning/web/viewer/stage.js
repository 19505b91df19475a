// Sets a photo or a pair in a frame of known shape, as large as its place allows.

import { h } from "./dom.js";
import { placedAt } from "./layers.js";
import { isNarrow } from "./store.js";

/**
 * @import { PictureView } from "./api.js"
 * @import { Child } from "./dom.js"
 * @import { Box } from "./grid.js"
 * @typedef {{aspect: number, boxes: Box[]}} Arrangement Each picture's box is given in shares of the frame.
 */

export const SIDES = ["Before", "After"];
const GAP = 0.025; // between two pictures, as a share of the side that they have in common
const GAP_FOR_A_NAME = 0.1; // on a phone, a name stands over its picture

/** @param {PictureView[]} pictures @param {boolean} isStacked @returns {Arrangement} */
export function arranged(pictures, isStacked) {
  const gap = isStacked && isNarrow() ? GAP_FOR_A_NAME : GAP;
  const lengths = pictures.map(({ aspect }) => (isStacked ? 1 / aspect : aspect));
  const total = lengths.reduce((sum, length) => sum + gap + length);
  /** @type {Box[]} */
  const boxes = lengths.map((length, side) => {
    const start = side === 0 ? 0 : 1 - length / total;
    const end = start + length / total;
    return isStacked ? [0, start, 1, end] : [start, 0, end, 1];
  });
  return { aspect: isStacked ? 1 / total : total, boxes };
}

/**
 * Upright pictures stay side by side even where room is short: stacked, they would be smaller still.
 * @param {PictureView[]} pictures
 */
export function areWide(pictures) {
  return pictures.every(({ aspect }) => aspect >= 1);
}

/**
 * @param {Arrangement} arrangement
 * @param {(side: number) => Child} pictureAt
 * @param {Child} [across] Is laid over the whole frame.
 */
export function stage({ aspect, boxes }, pictureAt, across) {
  const places = boxes.map((box, side) => h("div.place", { style: placedAt(box) }, pictureAt(side)));
  return h("div.stage", { style: `--aspect:${aspect}` }, h("div.frame", null, places, across));
}

/** @param {string} text */
export function nameTag(text) {
  return h("span.name-tag", { "aria-hidden": true }, text);
}
