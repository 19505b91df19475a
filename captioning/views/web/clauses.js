// Where a map shows several changes: which cells each clause of the caption was read from.

import { centreOf, indexOfHighest, placeInWords } from "./grid.js";
import { label } from "./layers.js";
import { remembered } from "./store.js";
import { chosenWord } from "./viewing.js";
import { choiceAt } from "./word_panels.js";
import { listed, quoted } from "./wording.js";

/**
 * @import { Clause, RecordView } from "./api.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 */

const ARTICLES = ["a", "an", "the"];
const HIGH = 0.15; // of the picture's height; a label above this would leave the picture

/**
 * That of the word which is pointed at or pinned.
 * @param {Viewer} viewer @param {number} index
 */
export function pointedClause({ view, viewing }, index) {
  const word = chosenWord(viewing, view.records);
  if (word.record !== index || !(viewing.isPinned || viewing.isOnWord)) return undefined;
  return view.records[index].clauses?.find(({ positions }) => positions.includes(word.position));
}

/** The changed maps, without the cells of other changes. */
export const throughClause = remembered((/** @type {number[][]} */ changed, /** @type {Clause} */ { cells }) =>
  changed.map((values, side) => values.map((value, cell) => (cells[side].includes(cell) ? value : 0))),
);

/**
 * A clause opens with its thing.
 * @param {RecordView} record @param {Clause} clause
 */
function nameIn(record, { positions }) {
  const position = positions.find((n) => !ARTICLES.includes(record.words[n]));
  return choiceAt(record, position ?? positions[0]).name;
}

/**
 * Each clause's name, over the cells that it was read from in one picture.
 * @param {RecordView} record @param {Clause[]} clauses @param {Grid} grid @param {number} side
 */
export function clauseLabels(record, clauses, grid, side) {
  return clauses.map((clause) => {
    const name = nameIn(record, clause);
    const centres = clause.cells[side].map((cell) => centreOf(cell, grid));
    if (!centres.length) return null;
    const middle = centres.reduce((sum, [x]) => sum + x, 0) / centres.length;
    const heights = centres.map(([, y]) => y);
    const halfACell = 0.5 / grid[0];
    const top = Math.min(...heights) - halfACell;
    if (top > HIGH) return label("above", [middle, top], name);
    return label("below", [middle, Math.min(Math.max(...heights) + halfACell, 1 - HIGH)], name);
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
    return cells.length ? `${quoted(nameIn(record, clause))} at the ${placeInWords(peak, grid)}` : [];
  });
  return places.length ? ` It read ${listed(places)}.` : "";
}

/** @param {RecordView} record @param {Clause} clause */
export function wordsOf({ words }, { positions }) {
  return positions.map((position) => words[position]).join(" ");
}
