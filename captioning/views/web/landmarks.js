// The cells of a picture that catch the eye. They decide only which matches get a thread, never what matches what.

import { rowAndColumn } from "./grid.js";
import { redraw, remembered } from "./store.js";

/**
 * @import { PictureView } from "./api.js"
 * @import { Grid } from "./grid.js"
 */

const SPACING = 2; // cells, along a row or a column
const CHANNELS = [0, 1, 2];

/** How far each cell's colour is from the picture's usual one. Empty for a moment, until the picture is decoded. */
const contrastsOf = remembered((/** @type {PictureView} */ { url }, /** @type {Grid} */ grid) => {
  /** @type {number[]} */
  const contrasts = [];
  const image = Object.assign(new Image(), { src: url });
  image.onload = () => {
    const colours = meanColours(image, grid);
    const usual = CHANNELS.map((channel) => median(colours.map((colour) => colour[channel])));
    contrasts.push(...colours.map((colour) => Math.hypot(...CHANNELS.map((n) => colour[n] - usual[n]))));
    redraw();
  };
  return contrasts;
});

/** @param {HTMLImageElement} image @param {Grid} grid */
function meanColours(image, [rows, columns]) {
  const context = new OffscreenCanvas(columns, rows).getContext("2d");
  if (!context) return [];
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, columns, rows);
  const { data } = context.getImageData(0, 0, columns, rows);
  return Array.from({ length: rows * columns }, (_, cell) => CHANNELS.map((channel) => data[4 * cell + channel]));
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((first, second) => first - second)[values.length >> 1];
}

/**
 * Up to `count` of the candidates, the most striking first, and no two of them neighbours.
 * @param {PictureView} picture @param {Grid} grid @param {number[]} candidates @param {number} count
 */
export function landmarksAmong(picture, grid, candidates, count) {
  const contrasts = contrastsOf(picture, grid);
  if (!contrasts.length) return [];
  /** @param {number} first @param {number} second */
  function areApart(first, second) {
    const [from, to] = [rowAndColumn(first, grid), rowAndColumn(second, grid)];
    return Math.max(Math.abs(from[0] - to[0]), Math.abs(from[1] - to[1])) >= SPACING;
  }
  /** @type {number[]} */
  const chosen = [];
  for (const cell of candidates.toSorted((first, second) => contrasts[second] - contrasts[first])) {
    if (chosen.length < count && chosen.every((other) => areApart(cell, other))) chosen.push(cell);
  }
  return chosen;
}
