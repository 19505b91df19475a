// Why a model said one word: its rivals, and what it attended to.

import { bars, panel, small } from "./controls.js";
import { percent, quoted } from "./wording.js";

/**
 * @import { RecordView } from "./api.js"
 * @import { Bar } from "./controls.js"
 * @typedef {(words: string[], rival: string) => void} GoOn Is given the words before the rival.
 */

export const END = "<end>";
export const VECTOR_NAMES = ["the change", "rest of before", "rest of after"];
const RIVALS = 3;
const CONCEPTS = 4;
const SPENT = 0.5; // a concept that has under this share of its pull left has been said

/** @param {RecordView} record @param {number} position @param {GoOn} [goOn] */
export function rivalBars(record, position, goOn) {
  if (!record.probabilities) return null;
  /** @type {Bar[]} */
  const rivals = (record.rivals[position] ?? []).slice(0, RIVALS).map(([rival, share]) => ({
    name: rival === END ? "(stop)" : rival,
    share,
    action: goOn && {
      "aria-label": `${rival === END ? "Here, stop" : `Go on from ${quoted(rival)}`}, ${percent(share)}`,
      onclick: () => goOn(record.words.slice(0, position), rival),
    },
  }));
  return bars([{ name: record.words[position], share: record.probabilities[position], isChosen: true }, ...rivals]);
}

/** @param {RecordView} record @param {number} position */
export function conceptBars(record, position) {
  const concepts = record.concepts?.[position].slice(0, CONCEPTS);
  if (!concepts) return null;
  return bars(
    concepts.map(({ name, attention, detected, pull }) => {
      const isSpent = pull !== null && detected !== null && pull < SPENT * detected;
      const note = pull !== null && `${isSpent ? "said: " : ""}pull ${percent(pull)}`;
      return { name, share: attention, note };
    }),
  );
}

/** @param {RecordView} record @param {number} position */
export function vectorBars(record, position) {
  const weights = record.attention?.[position];
  return weights && bars(weights.map((share, n) => ({ name: VECTOR_NAMES[n], share })));
}

/** @param {RecordView} record @param {number} position @param {{goOn?: GoOn, after?: import("./dom.js").Child}} options */
export function wordPanels(record, position, { goOn, after }) {
  if (position >= record.words.length) return null;
  const canGoOn = record.accepts.includes("prefix") && (record.rivals[position] ?? []).length > 0;
  const rivals = rivalBars(record, position, canGoOn ? goOn : undefined);
  const concepts = conceptBars(record, position);
  const vectors = vectorBars(record, position);
  const reason = record.reasons[position];
  return [
    panel(
      `Why ${quoted(record.words[position])}?`,
      record.title,
      rivals ?? small("This model gives no probabilities."),
      record.marks[position] === false && reason && small(reason),
      goOn && canGoOn && small("Click a rival to go on from it."),
      after,
    ),
    concepts &&
      panel(
        "Concept in mind",
        "α, Eq. 2",
        concepts,
        record.pull && small("Pull is how surely it was detected, and is lost once it has been said."),
      ),
    vectors && panel("What it drew on", "Eq. 13", vectors, small("All three are pooled through the map.")),
  ];
}
