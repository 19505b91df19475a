// One model's maps on a pair of pictures.

import { clauseLabels, describeClauses, pointedClause, throughClause } from "./clauses.js";
import { indexOfHighest, placeInWords } from "./grid.js";
import { boxLayer, cursorLayer, gridLayer, LEVEL, markedLayer, sideLayer } from "./layers.js";
import { matchLayer, mutualMatches, threadLayer } from "./matches.js";
import { overlay } from "./overlay.js";
import { arranged, nameTag, SIDES, stage } from "./stage.js";
import { remembered } from "./store.js";
import { pointingAt } from "./viewing.js";
import { counted, decimal } from "./wording.js";

/**
 * @import { Noisy, RecordView } from "./api.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 * @import { PairMap } from "./viewing.js"
 */

/** @type {Record<PairMap, string>} */
const MAP_NAMES = {
  changed: "changed map",
  unchanged: "unchanged map",
  perturbed: "changed map after the noise",
  difference: "noise",
  matches: "matches",
};

export const complement = remembered((/** @type {number[]} */ values) => values.map((value) => 1 - value));

/**
 * The chosen map, or the changed one where no model has that.
 * @param {Viewer} viewer
 * @returns {PairMap}
 */
export function shownMap({ view, viewing: { map }, tools }) {
  const takesNoise = tools?.noise !== undefined;
  if (isNoisy(map) && !takesNoise) return "changed";
  if (map === "matches" && !view.records.some((record) => record.matches)) return "changed";
  return map;
}

/** @param {PairMap} map */
export function isNoisy(map) {
  return map === "perturbed" || map === "difference";
}

/**
 * Null while its noise is on the way, or if the model takes none.
 * @param {PairMap} map @param {number[][]} changed @param {Noisy | null | undefined} noisy
 */
function valuesOf(map, changed, noisy) {
  if (map === "unchanged") return changed.map((values) => complement(values));
  if (map === "perturbed") return noisy?.record.changed ?? null;
  if (map === "difference") return noisy?.difference ?? null;
  return changed;
}

/** @param {Viewer} viewer @param {number} index @param {number[][]} changed @param {Grid} grid @param {boolean} isStacked */
export function pairStage(viewer, index, changed, grid, isStacked) {
  const { view, pictures, viewing, scales, tools } = viewer;
  const record = view.records[index];
  const chosen = shownMap(viewer);
  const map = chosen === "matches" && !record.matches ? "changed" : chosen;
  const noisy = tools?.noise?.[index];
  const clause = map === "changed" ? pointedClause(viewer, index) : undefined;
  const values = clause ? throughClause(changed, clause) : valuesOf(map, changed, noisy);
  const isLabelled = map === "changed" && viewing.style !== "off";
  const labelled = isLabelled ? (clause ? [clause] : (record.clauses ?? [])) : [];
  const pointings = SIDES.map((_, side) => pointingAt(viewing, index, side, grid));
  const pointedSide = pointings.findIndex(({ cell }) => cell !== null);
  const pointedCell = pointings[pointedSide]?.cell ?? null;
  const match = pointedCell === null ? undefined : record.matches?.[pointedSide][pointedCell];

  /** @param {number} side */
  function cursor(side) {
    if (pointedCell === null) return null;
    if (side !== pointedSide) return match !== undefined && cursorLayer(match, grid, "best match");
    const value = (clause ? changed : values)?.[side][pointedCell];
    const text = value === undefined ? "" : decimal(value, { digits: 2, isSigned: map === "difference" });
    return cursorLayer(pointedCell, grid, map === "matches" ? `changed ${text}` : text);
  }

  /** @param {number} side */
  function pictureAt(side) {
    const brush = tools?.brush(record, side);
    const layers = [
      map === "matches"
        ? matchLayer(record, changed[side], grid, side)
        : values && sideLayer(values, side, grid, scales[map], viewing),
      brush && gridLayer(grid),
      markedLayer("drawn", isNoisy(map) ? noisy?.record.drawn : record.drawn, side),
      markedLayer("painted", record.painted, side),
      markedLayer("hidden", record.hidden, side),
      tools?.strokes(record, side),
      viewing.showsBoxes && boxLayer(view.boxes[side]),
      clauseLabels(labelled, side),
      cursor(side),
    ];
    const ofTheMap = values ? describe(record, map, values[side], grid) : ".";
    const description = `${SIDES[side]} picture${ofTheMap}${describeClauses(record, labelled, grid, side)}`;
    const shown = overlay(pictures[side], description, layers, { ...pointings[side], brush });
    return [tools?.framed?.(shown, side, index) ?? shown, nameTag(SIDES[side])];
  }

  const arrangement = arranged(pictures, isStacked);
  /** @type {[number, number] | null} */
  let pointed = null;
  if (pointedCell !== null && match !== undefined) pointed = pointedSide ? [match, pointedCell] : [pointedCell, match];
  return stage(
    arrangement,
    pictureAt,
    map === "matches" && threadLayer(record, pictures[0], grid, arrangement, pointed),
  );
}

/** @param {RecordView} record @param {PairMap} map @param {number[]} values @param {Grid} grid */
function describe(record, map, values, grid) {
  const opening = `, with the ${MAP_NAMES[map]} of ${record.title}: `;
  if (map === "matches") return `${opening}${counted(mutualMatches(record).length, "cell")} found each other.`;
  if (map === "difference") return `${opening}it moved ${counted(values.filter(Boolean).length, "cell")}.`;
  return opening + describeShares(values, grid);
}

/**
 * Of a map from 0 to 1.
 * @param {number[]} values @param {Grid} grid
 */
export function describeShares(values, grid) {
  const high = values.filter((value) => value > LEVEL).length;
  if (!high) return `no cell is above ${LEVEL}.`;
  return `${high} of ${values.length} cells above ${LEVEL}, highest at the ${placeInWords(indexOfHighest(values), grid)}.`;
}
