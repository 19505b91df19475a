// The cells of a picture that catch the eye. They decide only which matches get a thread, never what matches what.

import { rowAndColumn } from "./grid.js";
import { redraw, remembered } from "./store.js";

/**
 * @import { PictureView } from "./api.js"
 * @import { Grid } from "./grid.js"
 */

const SPACING = 2; // cells, along a row or a column
const FAINTEST = 0.2; // of the strongest contrast; anything fainter is bare floor or sky
const CHANNELS = [0, 1, 2];

/** How far each cell's colour is from that of the cells around it. Empty for a moment, until the picture is decoded. */
const contrastsOf = remembered((/** @type {PictureView} */ { url }, /** @type {Grid} */ grid) => {
  /** @type {number[]} */
  const contrasts = [];
  const image = Object.assign(new Image(), { src: url });
  image.onload = () => {
    const colours = meanColours(image, grid);
    colours.forEach((colour, cell) => {
      const around = colours.filter((_, other) => distance(cell, other, grid) <= SPACING);
      const usual = CHANNELS.map((channel) => median(around.map((each) => each[channel])));
      contrasts.push(Math.hypot(...CHANNELS.map((channel) => colour[channel] - usual[channel])));
    });
    redraw();
  };
  return contrasts;
});

/** In cells, along a row or a column. @param {number} first @param {number} second @param {Grid} grid */
function distance(first, second, grid) {
  const [from, to] = [rowAndColumn(first, grid), rowAndColumn(second, grid)];
  return Math.max(Math.abs(from[0] - to[0]), Math.abs(from[1] - to[1]));
}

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
  const least = FAINTEST * Math.max(...candidates.map((cell) => contrasts[cell]));
  const striking = candidates.filter((cell) => contrasts[cell] >= least);
  /** @type {number[]} */
  const chosen = [];
  for (const cell of striking.toSorted((first, second) => contrasts[second] - contrasts[first])) {
    const isApart = chosen.every((other) => distance(cell, other, grid) >= SPACING);
    if (chosen.length < count && isApart) chosen.push(cell);
  }
  return chosen;
}
