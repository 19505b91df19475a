// What can be laid over a picture. Every layer is stretched over exactly the whole of it.

import { contourPath } from "./contour.js";
import { h } from "./dom.js";
import { blended, boxOf, centreOf, clamp } from "./grid.js";
import { remembered } from "./store.js";

/**
 * @import { BrowserScale, MarkedCells, TrueBox } from "./api.js"
 * @import { Child, Paint } from "./dom.js"
 * @import { Box, Grid, Point } from "./grid.js"
 * @typedef {"spotlight" | "heat" | "cells" | "off"} Style
 * @typedef {{style: Style, opacity: number}} Look
 * @typedef {(cell: number) => number[]} Colouring Red, green, blue and alpha, from 0 to 255.
 */

// The same two as in scales.py and the figures' spotlight.py.
export const LEVEL = 0.5; // the middle of a scale: the line is drawn there, and above it nothing is dimmed
const DIM = 0.75;

/**
 * 0 at the scale's low end, and 1 at its high end.
 * @param {number} value @param {BrowserScale} scale
 */
export function positionOn(value, { low, high, logarithmic }) {
  const within = clamp(value, low, high);
  return logarithmic ? Math.log(within / low) / Math.log(high / low) : (within - low) / (high - low);
}

/** @param {number} position @param {BrowserScale} scale */
export function colourAt(position, { colors }) {
  return colors[Math.round(clamp(position, 0, 1) * (colors.length - 1))];
}

/**
 * A map that singles out nothing leaves the picture bare.
 * @param {number} position @param {number} peak The map's highest position.
 */
export function shadeAt(position, peak) {
  return [0, 0, 0, 255 * DIM * clamp((Math.min(peak, LEVEL) - position) / LEVEL, 0, 1)];
}

/**
 * A signed map has no "more" and "less" to light up, so it is always drawn in colours.
 * @param {Look} look @param {BrowserScale} scale
 * @returns {Style}
 */
export function styleFor({ style }, scale) {
  return style === "spotlight" && scale.low < 0 ? "cells" : style;
}

/** @param {number[]} values @param {Grid} grid @param {BrowserScale} scale @param {Look} look */
export function mapLayer(values, grid, scale, look) {
  return sideLayer([values], 0, grid, scale, look);
}

/**
 * One picture's map. Both pictures of a pair are dimmed alike.
 * @param {number[][]} maps @param {number} side @param {Grid} grid @param {BrowserScale} scale @param {Look} look
 * @returns {Child}
 */
export function sideLayer(maps, side, grid, scale, look) {
  const style = styleFor(look, scale);
  if (style === "off") return null;
  const peak = positionOn(Math.max(...maps.flat()), scale);
  const { paint, line } = rendering(maps[side], grid, scale, style, peak);
  return [
    h("canvas", { paint, class: style === "cells" && "blocky", style: `opacity:${look.opacity}` }),
    line && drawingLayer("lines", outline(line)),
  ];
}

const rendering = remembered(
  /** @param {number[]} values @param {Grid} grid @param {BrowserScale} scale @param {Style} style @param {number} peak */
  (values, grid, scale, style, peak) => {
    // Values are blended before they are coloured, so that every colour shown is on the colour bar.
    const positions = { values: values.map((value) => positionOn(value, scale)), grid };
    const field = style === "cells" ? positions : blended(positions);
    if (style !== "spotlight") {
      return { paint: painter(field.grid, (cell) => colourAt(field.values[cell], scale)), line: "" };
    }
    const paint = painter(field.grid, (cell) => shadeAt(field.values[cell], peak));
    return { paint, line: contourPath(field, LEVEL) };
  },
);

/**
 * Paints a pixel for each cell.
 * @param {Grid} grid @param {Colouring} colouring
 * @returns {Paint}
 */
export function painter([rows, columns], colouring) {
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < rows * columns; cell++) image.data.set(colouring(cell), 4 * cell);
  return (canvas) => {
    canvas.width = columns;
    canvas.height = rows;
    canvas.getContext("2d")?.putImageData(image, 0, 0);
  };
}

/**
 * Its shapes are given on a picture of width and height 1.
 * @param {string} kind @param {Child} shapes
 */
export function drawingLayer(kind, shapes) {
  return h(`svg.drawing.${kind}`, { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true }, shapes);
}

/**
 * On a dark rim, so that it shows on any picture.
 * @param {string} path @param {string} [colour]
 */
export function outline(path, colour) {
  return [h("path.rim", { d: path }), h("path.outline", { d: path, style: colour && `stroke:${colour}` })];
}

/** @param {Grid} grid */
export function gridLayer([rows, columns]) {
  const across = Array.from({ length: rows - 1 }, (_, row) => `M0 ${(row + 1) / rows}H1`);
  const down = Array.from({ length: columns - 1 }, (_, column) => `M${(column + 1) / columns} 0V1`);
  return drawingLayer("grid", h("path", { d: [...across, ...down].join("") }));
}

/** @param {Box} box */
export function placedAt([left, top, right, bottom]) {
  return `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
}

/** @param {string} kind @param {MarkedCells | undefined} marked @param {number} side */
export function markedLayer(kind, marked, side) {
  return marked?.cells[side]?.map((cell) => h(`span.mark.${kind}`, { style: placedAt(boxOf(cell, marked.grid)) }));
}

/** @param {TrueBox[]} boxes */
export function boxLayer(boxes) {
  return boxes.map(({ box, label }) => h("span.mark.truth", { style: placedAt(box) }, label && h("span", null, label)));
}

/** @param {number} cell @param {Grid} grid @param {string} [text] */
export function cursorLayer(cell, grid, text) {
  const box = boxOf(cell, grid);
  const [x, y] = centreOf(cell, grid);
  const isHigh = y < 0.25;
  return [
    h("span.mark.cursor", { style: placedAt(box) }),
    text && label(`readout.${isHigh ? "below" : "above"}`, [x, isHigh ? box[3] : box[1]], text),
  ];
}

/**
 * It is shifted by as much of its own width as it lies across the picture, so it never pokes out.
 * @param {string} kind @param {Point} point @param {string} text @param {string} [colour]
 */
export function label(kind, [x, y], text, colour) {
  const style = `left:${100 * x}%;--down:${100 * y}%;--across:${-100 * x}%;${colour ? `--colour:${colour}` : ""}`;
  return h(`span.label.${kind}`, { style }, text);
}
