// One model's maps on a pair of pictures.

import { labelsInWords, layerValues, viewLayers } from "./described.js";
import { h } from "./dom.js";
import { centreOf, indexOfHighest, placeInWords } from "./grid.js";
import { cursorLayer, drawingLayer, gridLayer, outline } from "./layers.js";
import { arranged, nameTag, overlay, SIDES, stage } from "./stage.js";
import { pointingAt } from "./viewing.js";
import { counted, decimal } from "./wording.js";

/**
 * @import { Shown } from "./described.js"
 * @import { Box, Grid, Point } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 * @import { Arrangement } from "./stage.js"
 * @typedef {[number, number, string]} Match A cell of before, one of after, and their colour.
 */

const EVEN_CHANCE = 0.5;
/** @type {Record<string, string>} */
const MAP_NAMES = {
  changed: "changed map",
  unchanged: "unchanged map",
  perturbed: "changed map after the noise",
  difference: "noise",
  matches: "matches",
};
const BOW = 0.16; // how far a thread is bent, so that those along one row do not hide each other

/** @param {Viewer} viewer @param {number} index @param {Shown} shown @param {Grid} grid @param {boolean} isStacked */
export function pairStage(viewer, index, shown, grid, isStacked) {
  const { view, pictures, viewing, tools } = viewer;
  const record = view.records[index];
  const { layers, dots, threads } = shown.view;
  const pointings = SIDES.map((_, side) => pointingAt(viewing, index, side, grid));
  const pointedSide = pointings.findIndex(({ cell }) => cell !== null);
  const pointedCell = pointings[pointedSide]?.cell ?? null;
  const match = pointedCell === null ? undefined : record.matches?.[pointedSide][pointedCell];

  /** @param {number} side */
  function cursor(side) {
    if (pointedCell === null) return null;
    if (side !== pointedSide) return match !== undefined && cursorLayer(match, grid, "best match");
    const map = layers[0]?.map;
    const value = shown.record[map]?.[side][pointedCell];
    const text = value === undefined ? "" : decimal(value, { digits: 2, isSigned: map === "difference" });
    return cursorLayer(pointedCell, grid, dots ? `changed ${text}` : text);
  }

  /** @param {number} side */
  function pictureAt(side) {
    const brush = tools?.brush(record, side);
    const over = [
      dots && dotLayer(dots, grid, side),
      viewLayers(viewer, shown, side),
      brush && gridLayer(grid),
      tools?.strokes(record, side),
      cursor(side),
    ];
    const picture = overlay(pictures[side], describe(shown, side, grid), over, { ...pointings[side], brush });
    return [tools?.framed?.(picture, side, index) ?? picture, nameTag(SIDES[side])];
  }

  const arrangement = arranged(pictures, isStacked);
  /** @type {[number, number] | null} */
  let pointed = null;
  if (pointedCell !== null && match !== undefined) pointed = pointedSide ? [match, pointedCell] : [pointedCell, match];
  return stage(arrangement, pictureAt, threads && threadLayer(threads, grid, arrangement, pointed));
}

/** For those who cannot see it. @param {Shown} shown @param {number} side @param {Grid} grid */
function describe(shown, side, grid) {
  const { record, view } = shown;
  if (!view.layers.length) return `${SIDES[side]} picture.`;
  const opening = `${SIDES[side]} picture, with the ${MAP_NAMES[view.looks]} of ${record.title}: `;
  const values = layerValues(record, view.layers)[0][side];
  if (view.dots) return opening + view.remark;
  if (view.looks === "difference") return `${opening}it moved ${counted(values.filter(Boolean).length, "cell")}.`;
  const named = labelsInWords(shown, side);
  return opening + describeShares(values, grid) + (named && ` It read ${named}.`);
}

/**
 * Of a map from 0 to 1.
 * @param {number[]} values @param {Grid} grid
 */
export function describeShares(values, grid) {
  const high = values.filter((value) => value > EVEN_CHANCE).length;
  if (!high) return `no cell is above ${EVEN_CHANCE}.`;
  return `${high} of ${values.length} cells above ${EVEN_CHANCE}, highest at the ${placeInWords(indexOfHighest(values), grid)}.`;
}

// The Matches view: which cells found each other across the two viewpoints.

/** @param {Match[]} matches @param {Grid} grid @param {number} side */
function dotLayer(matches, grid, side) {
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
function threadLayer(matches, grid, { boxes }, pointed) {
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
