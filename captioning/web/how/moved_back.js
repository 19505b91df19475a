// Eq. 2 applied to pixels: each cell is filled with the other picture's cells, in the shares that the model chose.

import { boxOf } from "../viewer/grid.js";
import { remembered } from "../viewer/store.js";

/**
 * @import { Paint } from "../viewer/dom.js"
 * @import { Grid } from "../viewer/grid.js"
 * @typedef {[number, number][][]} Sources For each cell: cells of the other picture, with their weights.
 */

const CELL_PIXELS = 36;

/** @type {WeakMap<HTMLCanvasElement, Paint>} Decoding takes a moment, in which another picture may be wanted. */
const latest = new WeakMap();

/** @type {(sources: Sources, grid: Grid) => (url: string) => Paint} */
const mosaicOf = remembered((sources, grid) => {
  /** @type {Paint | undefined} */
  let paint;
  return (url) => {
    paint ??= async (canvas) => {
      latest.set(canvas, /** @type {Paint} */ (paint));
      const other = Object.assign(new Image(), { src: url });
      await other.decode();
      if (latest.get(canvas) === paint) drawMosaic(canvas, other, sources, grid);
    };
    return paint;
  };
});

/** @param {Sources} sources @param {Grid} grid @param {string} url The other picture's. */
export function movedBack(sources, grid, url) {
  return mosaicOf(sources, grid)(url);
}

/** @param {HTMLCanvasElement} canvas @param {HTMLImageElement} other @param {Sources} sources @param {Grid} grid */
function drawMosaic(canvas, other, sources, grid) {
  canvas.height = CELL_PIXELS * grid[0];
  canvas.width = CELL_PIXELS * grid[1];
  const context = canvas.getContext("2d");
  if (!context) return;
  sources.forEach((ofACell, cell) => {
    // Laying each over those before it, at its share of the weight so far, gives their weighted mean.
    let soFar = 0;
    for (const [source, weight] of ofACell.filter(([, share]) => share > 0)) {
      soFar += weight;
      context.globalAlpha = weight / soFar;
      context.drawImage(other, ...areaOf(source, grid, other), ...areaOf(cell, grid, canvas));
    }
  });
}

/**
 * @param {number} cell @param {Grid} grid @param {{width: number, height: number}} size
 * @returns {[number, number, number, number]} Left, top, width and height, in pixels.
 */
function areaOf(cell, grid, { width, height }) {
  const [left, top] = boxOf(cell, grid);
  return [left * width, top * height, width / grid[1], height / grid[0]];
}
