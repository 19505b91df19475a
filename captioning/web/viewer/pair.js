// One model's maps on a pair of pictures.

import { labelsInWords, layerValues, viewLayers } from "./described.js";
import { indexOfHighest, placeInWords } from "./grid.js";
import { cursorLayer, gridLayer } from "./layers.js";
import { dotLayer, threadLayer } from "./matches.js";
import { overlay } from "./overlay.js";
import { arranged, nameTag, SIDES, stage } from "./stage.js";
import { pointingAt } from "./viewing.js";
import { counted, decimal } from "./wording.js";

/**
 * @import { Shown } from "./described.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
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
