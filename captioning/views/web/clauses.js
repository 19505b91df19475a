// Where a map shows several changes: which cells each clause of the caption was read from.

import { indexOfHighest, placeInWords } from "./grid.js";
import { label } from "./layers.js";
import { remembered } from "./store.js";
import { chosenWord } from "./viewing.js";
import { listed, quoted } from "./wording.js";

/**
 * @import { Clause, RecordView } from "./api.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 */

/**
 * That of the word which is pointed at or pinned. None under a brush, which needs the whole map.
 * @param {Viewer} viewer @param {number} index
 */
export function pointedClause({ view, viewing, tools }, index) {
  if (tools?.brush(view.records[index], 0)) return undefined;
  const word = chosenWord(viewing, view.records);
  if (word.record !== index || !(viewing.isPinned || viewing.isOnWord)) return undefined;
  return view.records[index].clauses?.find(({ positions }) => positions.includes(word.position));
}

/** The changed maps, without the cells of other changes. */
export const throughClause = remembered((/** @type {number[][]} */ changed, /** @type {Clause} */ { cells }) =>
  changed.map((values, side) => values.map((value, cell) => (cells[side].includes(cell) ? value : 0))),
);

/** @param {Clause[]} clauses @param {number} side */
export function clauseLabels(clauses, side) {
  return clauses.map(({ name, anchors }) => {
    const anchor = anchors[side];
    return anchor && label(`clause.${anchor.isAbove ? "above" : "below"}`, [anchor.x, anchor.y], name);
  });
}

/**
 * The labels, for those who cannot see them.
 * @param {RecordView} record @param {Clause[]} clauses @param {Grid} grid @param {number} side
 */
export function describeClauses(record, clauses, grid, side) {
  const places = clauses.flatMap((clause) => {
    const cells = clause.cells[side];
    const peak = cells[indexOfHighest(cells.map((cell) => record.changed?.[side][cell] ?? 0))];
    return cells.length ? `${quoted(clause.name)} at the ${placeInWords(peak, grid)}` : [];
  });
  return places.length ? ` It read ${listed(places)}.` : "";
}

/** @param {RecordView} record @param {Clause} clause */
export function wordsOf({ words }, { positions }) {
  return positions.map((position) => words[position]).join(" ");
}
