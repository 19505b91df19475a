// What an explorer has to say about its edits, each where its cause is.

import { problem } from "../parts.js";
import { button } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { END } from "../viewer/word_panels.js";
import { percent, quoted } from "../viewer/wording.js";
import { edit, isEmpty, uneditedRecords } from "./questions.js";
import { canReset, canUndo, reset, undo } from "./what_ifs.js";

/**
 * @import { RecordView } from "../viewer/api.js"
 * @import { Explorer, Place } from "../state.js"
 */

const QUARREL = 2; // a rival must be so many times likelier than a forced word
const ORDER = "It expects changes in its own order: added, gone, moved, recoloured, and the larger first.";
const LEAST_PROBABILITY = 1e-4; // replies are rounded to this

/** @param {Explorer} explorer @param {Place} place */
export function problemAt(explorer, place) {
  if (explorer.problem?.place !== place) return null;
  const { message, retry } = explorer.problem;
  return problem(message, retry && (() => edit(explorer, retry)));
}

/**
 * It quotes the edits that the shown records hold, so it cannot disagree with them or with a figure.
 * @param {Explorer} explorer
 */
export function whatIfBanner(explorer) {
  const { question, view } = explorer;
  if (isEmpty(question.whatIf) && !question.past.length) return null;
  const edits = [...new Set(view?.records.flatMap((record) => record.edits))];
  const text = edits.length ? [h("b", null, "What if: "), edits.join(" ")] : "This is the model's own answer.";
  const replaced = uneditedRecords(explorer).filter(({ caption }, n) => caption !== view?.records[n]?.caption);
  const before = replaced.map(({ title, caption }) =>
    h("span.small", null, ` By itself, ${title} says ${quoted(caption)}.`),
  );
  return [
    h(
      "div.banner",
      null,
      h("span", null, h("span", { role: "status", "aria-label": "What-if in force" }, text), before),
      button("Undo", () => undo(explorer), { enabled: canUndo(explorer), title: "Ctrl+Z" }),
      button("Reset", () => reset(explorer), { enabled: canReset(explorer) }),
    ),
    problemAt(explorer, "history"),
  ];
}

/**
 * Where a model parts ways with a forced caption.
 * @param {RecordView} record
 */
export function disagreement({ words, probabilities, rivals, clauses }) {
  if (!probabilities || !rivals.some((ofAWord) => ofAWord.length)) return null;
  const odds = words.map((_, n) => (rivals[n][0]?.[1] ?? 0) / Math.max(probabilities[n], LEAST_PROBABILITY));
  const worst = odds.indexOf(Math.max(...odds));
  if (odds[worst] < QUARREL) return h("p.footing", null, "The model has no quarrel with any word.");
  const [rival, chance] = rivals[worst][0];
  const instead = rival === END ? "stop" : `say ${quoted(rival)}`;
  const word = `${quoted(words[worst])} (${percent(probabilities[worst])})`;
  const quarrel = `It disagrees most at ${word}: it would rather ${instead} (${percent(chance)}).`;
  return h("p.footing", null, clauses ? `${quarrel} ${ORDER}` : quarrel);
}
