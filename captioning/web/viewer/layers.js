// What can be laid over a picture. Every layer is stretched over exactly the whole of it.

import { h, remembered } from "./dom.js";
import { blended, boxOf, centreOf, clamp, contourPath, indexOfHighest } from "./grid.js";

/**
 * @import { BrowserScale, Look as DescribedLook, MarkedCells, TrueBox } from "./api.js"
 * @import { Child, Paint } from "./dom.js"
 * @import { Box, Field, Grid, Point } from "./grid.js"
 * @typedef {"spotlight" | "heat" | "cells" | "off"} Style
 * @typedef {{style: Style, opacity: number}} Look
 * @typedef {(cell: number) => number[]} Colouring Red, green, blue and alpha, from 0 to 255.
 *
 * @typedef {object} Painting How the maps of one view are painted.
 * @property {Grid} grid
 * @property {BrowserScale} scale
 * @property {DescribedLook["paint"]} paint
 * @property {(string | undefined)[]} [colours] For each layer, in place of the scale's.
 * @property {number} [tint] How far those cover the picture.
 */

/**
 * 0 at the scale's low end, and 1 at its high end.
 * @param {number} value @param {BrowserScale} scale
 */
function positionOn(value, { low, high, logarithmic }) {
  const within = clamp(value, low, high);
  return logarithmic ? Math.log(within / low) / Math.log(high / low) : (within - low) / (high - low);
}

/** @param {number} position @param {BrowserScale} scale */
function colourAt(position, { colors }) {
  return colors[Math.round(clamp(position, 0, 1) * (colors.length - 1))];
}

/**
 * A map that singles out nothing leaves the picture bare.
 * @param {number} position @param {number} peak The map's highest position. @param {BrowserScale} scale
 */
function shadeAt(position, peak, { level, shade }) {
  return [0, 0, 0, 255 * shade * clamp((Math.min(peak, level) - position) / level, 0, 1)];
}

/** @param {string} colour As in "#ffc83d". */
function channelsOf(colour) {
  return [1, 3, 5].map((start) => Number.parseInt(colour.slice(start, start + 2), 16));
}

/** @param {number[]} values @param {Grid} grid @param {BrowserScale} scale @param {Look} look */
export function mapLayer(values, grid, scale, look) {
  return sideLayer([values], 0, grid, scale, look);
}

/**
 * One picture's part of a single map.
 * @param {number[][]} maps @param {number} side @param {Grid} grid @param {BrowserScale} scale @param {Look} look
 */
export function sideLayer(maps, side, grid, scale, { style, opacity }) {
  return paintedLayers([maps], side, { grid, scale, paint: style, opacity });
}

/**
 * One picture's part of some maps. Where several are high, the highest shows. Both pictures of a pair are dimmed alike.
 * @param {number[][][]} layers Each has values for each picture.
 * @param {number} side @param {Painting & {opacity: number}} painting
 * @returns {Child}
 */
export function paintedLayers(layers, side, { opacity, ...painting }) {
  if (painting.paint === "off") return null;
  const peak = positionOn(Math.max(...layers.flat().map((values) => Math.max(...values))), painting.scale);
  // What is rendered is remembered by the numbers themselves, since the lists around them may be new.
  const source = layers.length === 1 ? layers[0][side] : layers;
  const { paint, rings } = rendering(source, side, painting, peak);
  return [
    paint && h("canvas", { paint, class: painting.paint === "cells" && "blocky", style: `opacity:${opacity}` }),
    rings.some(Boolean) &&
      drawingLayer(
        "lines",
        rings.map((ring, n) => ring && outline(ring, painting.colours?.[n])),
      ),
  ];
}

const rendering = remembered(
  /** @param {number[] | number[][][]} source @param {number} side @param {Painting} painting @param {number} peak */
  (source, side, painting, peak) => {
    const { grid, scale, paint } = painting;
    const maps = isOneMap(source) ? [source] : source.map((ofEachPicture) => ofEachPicture[side]);
    // Values are blended before they are coloured, so that every colour shown is on the colour bar.
    const coarse = maps.map((values) => ({ values: values.map((value) => positionOn(value, scale)), grid }));
    const fields = paint === "cells" ? coarse : coarse.map(blended);
    const hasRings = paint === "spotlight" || paint === "line";
    return {
      paint: paint !== "line" && painter(fields[0].grid, colouring(fields, painting, peak)),
      rings: hasRings ? fields.map((field) => contourPath(field, scale.level)) : [],
    };
  },
);

/** @param {number[] | number[][][]} source @returns {source is number[]} */
function isOneMap(source) {
  return typeof source[0] === "number";
}

/** @param {Field[]} fields @param {Painting} painting @param {number} peak @returns {Colouring} */
function colouring(fields, { scale, paint, colours = [], tint = 1 }, peak) {
  const ownColours = colours.map((colour) => colour && channelsOf(colour));
  return (cell) => {
    const highest = fields.length > 1 ? indexOfHighest(fields.map(({ values }) => values[cell])) : 0;
    const position = clamp(fields[highest].values[cell], 0, 1);
    const own = ownColours[highest];
    if (paint !== "spotlight") return own ? [...own, 255 * tint * position] : colourAt(position, scale);
    return own && position > scale.level ? [...own, 255 * tint] : shadeAt(position, peak, scale);
  };
}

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
  return boxes.map(({ box, label, colour }) =>
    h(
      "span.mark.truth",
      { style: placedAt(box) + (colour ? `;--colour:${colour}` : "") },
      label && h("span", null, label),
    ),
  );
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
