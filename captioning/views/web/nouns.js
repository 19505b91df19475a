// A photo's overview: each noun of the caption, and the region where its map is high, in one colour.

import { contourPath } from "./contour.js";
import { h } from "./dom.js";
import { blended, centreOf, clamp, indexOfHighest, placeInWords } from "./grid.js";
import { drawingLayer, LEVEL, label, outline, painter, positionOn, shadeAt } from "./layers.js";
import { remembered } from "./store.js";
import { listed, quoted } from "./wording.js";

/**
 * @import { BrowserScale, RecordView } from "./api.js"
 * @import { Field, Grid, Point } from "./grid.js"
 * @import { Look } from "./layers.js"
 * @typedef {{name: string, positions: number[], colour: number[], map: number[]}} Noun
 */

// Light enough for dark text to stand on. After Okabe and Ito's colours for colour-blind readers.
const COLOURS = [
  [255, 200, 61],
  [102, 204, 255],
  [255, 150, 200],
  [90, 224, 170],
  [255, 150, 90],
  [196, 170, 255],
];
const TINT = 0.45; // of a noun's colour over its region, at full opacity
const HEAT_TINT = 0.9;
const [LABEL_WIDTH, LABEL_HEIGHT] = [0.16, 0.08]; // roughly, as shares of the photo

/** @param {number[]} colour */
function written(colour) {
  return `rgb(${colour.join(" ")})`;
}

/** @type {(record: RecordView) => Noun[]} */
export const nounsOf = remembered(({ things, words, spatial }) => {
  if (!spatial) return [];
  return things.slice(0, COLOURS.length).map((positions, n) => ({
    name: positions.map((position) => words[position]).join(" "),
    positions,
    colour: COLOURS[n],
    map: spatial[positions[positions.length - 1]],
  }));
});

/**
 * By the word's position.
 * @param {RecordView} record
 */
export function nounColours(record) {
  return new Map(nounsOf(record).flatMap(({ positions, colour }) => positions.map((at) => [at, written(colour)])));
}

/** Where two nouns' maps are both high, the higher one has the place. */
const regionsOf = remembered(
  /** @param {RecordView} record @param {Grid} grid @param {BrowserScale} scale @param {Look["style"]} style */
  (record, grid, scale, style) => {
    const nouns = nounsOf(record);
    const coarse = nouns.map(({ map }) => ({ values: map.map((value) => positionOn(value, scale)), grid }));
    const fields = style === "cells" ? coarse : coarse.map(blended);
    // Past the scale's end all positions are 1, so the maps' own values decide between two nouns.
    const raw = nouns.map(({ map }) => ({ values: map.map((value) => Math.log1p(value)), grid }));
    const strengths = style === "cells" ? raw : raw.map(blended);
    const fineGrid = fields[0].grid;

    const peak = Math.max(...coarse.flatMap(({ values }) => values));
    const paint = painter(fineGrid, (cell) => {
      const winner = indexOfHighest(strengths.map(({ values }) => values[cell]));
      const position = fields[winner].values[cell];
      if (style !== "spotlight") return [...nouns[winner].colour, 255 * HEAT_TINT * position];
      if (position > LEVEL) return [...nouns[winner].colour, 255 * TINT];
      return shadeAt(position, peak);
    });
    const margins = fields.map((field, n) => marginOver(field, n, strengths));
    return {
      paint,
      regions: nouns.map((noun, n) => ({
        noun,
        line: contourPath({ values: margins[n], grid: fineGrid }, 0),
        peak: peakOf(margins[n], strengths[n]),
      })),
    };
  },
);

/**
 * Above 0 where a noun's map is high, and higher than every other noun's.
 * @param {Field} field @param {number} own @param {Field[]} strengths
 */
function marginOver(field, own, strengths) {
  const others = strengths.filter((_, n) => n !== own);
  return Array.from(field.values, (position, cell) => {
    const leads = others.map(({ values }) => strengths[own].values[cell] - values[cell]);
    return Math.min(position - LEVEL, ...leads);
  });
}

/**
 * The strongest point of a noun's region; null if it has none.
 * @param {number[]} margins @param {Field} strength
 */
function peakOf(margins, { values, grid }) {
  const inside = margins.map((margin, cell) => (margin > 0 ? values[cell] : 0));
  const best = inside.reduce((first, value, cell) => (value > inside[first] ? cell : first), 0);
  return inside[best] > 0 ? centreOf(best, grid) : null;
}

/** @param {RecordView} record @param {Grid} grid @param {BrowserScale} scale @param {Look} look */
export function overviewLayer(record, grid, scale, { style, opacity }) {
  if (style === "off") return null;
  const { paint, regions } = regionsOf(record, grid, scale, style);
  const lines = regions.map(({ noun, line }) => outline(line, written(noun.colour)));
  return [
    h("canvas", { paint, class: style === "cells" && "blocky", style: `opacity:${opacity}` }),
    style === "spotlight" && drawingLayer("lines", lines),
    labels(regions),
  ];
}

/**
 * Each stands at its region's peak, or as little above or below as keeps it clear of the others.
 * @param {{noun: Noun, peak: Point | null}[]} regions
 */
function labels(regions) {
  /** @type {Point[]} */
  const taken = [];
  /** @param {Point} place */
  const isFree = ([x, y]) =>
    taken.every((other) => Math.abs(other[0] - x) > LABEL_WIDTH || Math.abs(other[1] - y) >= LABEL_HEIGHT);
  return regions.map(({ noun, peak }) => {
    if (!peak) return null;
    /** @type {Point[]} */
    const places = [0, 1, -1, 2, -2].map((steps) => [
      peak[0],
      clamp(peak[1] + steps * LABEL_HEIGHT, LABEL_HEIGHT, 1 - LABEL_HEIGHT),
    ]);
    const place = places.find(isFree) ?? places[0];
    taken.push(place);
    return label("noun", place, noun.name, written(noun.colour));
  });
}

/**
 * The nouns that stand out nowhere, or only where another stands out more.
 * @param {RecordView} record @param {Grid} grid @param {BrowserScale} scale
 */
export function nounsWithoutRegion(record, grid, scale) {
  return regionsOf(record, grid, scale, "spotlight")
    .regions.filter(({ peak }) => !peak)
    .map(({ noun }) => noun.name);
}

/** @param {RecordView} record @param {Grid} grid */
export function describeOverview(record, grid) {
  const places = nounsOf(record).map(
    ({ name, map }) => `${quoted(name)} at the ${placeInWords(indexOfHighest(map), grid)}`,
  );
  return `The photo, with where ${record.title} looked for each noun: ${listed(places)}.`;
}
