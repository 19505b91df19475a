// Why a model said one word: its rivals, and what it attended to.

import { bars, panel, small } from "./controls.js";
import { h } from "./dom.js";
import { boxLayer } from "./layers.js";
import { overlay } from "./stage.js";
import { percent, quoted } from "./wording.js";

/**
 * @import { PictureView, RecordView } from "./api.js"
 * @import { Bar } from "./controls.js"
 * @typedef {(words: string[], rival: string) => void} GoOn Is given the words before the rival.
 */

export const END = "<end>";
export const VECTOR_NAMES = ["the change", "context, before", "context, after"];
/** @type {Record<string, string | undefined>} */
const CAUSES = {
  "said from habit": "it may be said from habit, as the word keeps over half of its probability without the picture.",
  "looked in the wrong place": "it seems to have looked elsewhere, as its map does not peak on the thing.",
  "looked right and misnamed": "it seems to have looked right and misnamed, as its map peaks on a real thing.",
};
const RIVALS = 3;
const CONCEPTS = 4;
const SPENT = 0.5; // a concept that has under this share of its pull left has been said
const SPENT_CONCEPTS = 3;

/**
 * A change model fits "a" or "an" to its own name for a thing, so a rival name needs its own.
 * @param {RecordView} record @param {number} start @param {string} rival
 */
function wordsBefore(record, start, rival) {
  const words = record.words.slice(0, start);
  if (!record.matches || !["a", "an"].includes(words[start - 1])) return words;
  return [...words.slice(0, -1), /^[aeiou]/.test(rival) ? "an" : "a"];
}

/** @param {RecordView} record @param {number} position @param {GoOn} [goOn] */
export function rivalBars(record, position, goOn) {
  if (!record.probabilities) return null;
  const [start, name] = record.choices[position];
  /** @type {Bar[]} */
  const rivals = (record.rivals[start] ?? []).slice(0, RIVALS).map(([rival, share]) => ({
    name: rival === END ? "(stop)" : rival,
    share,
    action: goOn && {
      "aria-label": `${rival === END ? "Here, stop" : `Go on from ${quoted(rival)}`}, ${percent(share)}`,
      onclick: () => goOn(wordsBefore(record, start, rival), rival),
    },
  }));
  return bars([{ name, share: record.probabilities[start], isChosen: true }, ...rivals]);
}

/** @param {RecordView} record @param {number} start */
function beatALikelierWord({ concepts, edits, probabilities, rivals }, start) {
  return Boolean(concepts && probabilities && !edits.length && rivals[start]?.[0]?.[1] > probabilities[start]);
}

/** @param {RecordView} record @param {number} position */
function aboutPull({ pull, detected }, position) {
  if (!pull || !detected) return null;
  const spent = detected
    .map(([name], n) => ({ name, share: pull[0][n], left: pull[position][n] }))
    .filter(({ share, left }) => left < SPENT * share)
    .slice(0, SPENT_CONCEPTS)
    .map(({ name, share, left }) => `${name} ${percent(share)} → ${percent(left)}`);
  if (!spent.length) return small("Pull follows from how surely it was detected, and is lost once it has been said.");
  return small(`Pull lost by being said: ${spent.join(", ")}.`);
}

/** @param {RecordView} record @param {number} position */
export function conceptBars(record, position) {
  const concepts = record.concepts?.[position].slice(0, CONCEPTS);
  if (!concepts) return null;
  return bars(
    concepts.map(({ name, attention, firstPull, pull }) => {
      const isSpent = pull !== null && firstPull !== null && pull < SPENT * firstPull;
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

/**
 * The word's probability with the picture and without.
 * @param {RecordView} record @param {number} position
 */
function habitPanel({ probabilities, prior }, position) {
  if (!probabilities || !prior) return null;
  const both = [
    { name: "with picture", share: probabilities[position], isChosen: true },
    { name: "without", share: prior[position] },
  ];
  return panel("Picture, or habit?", "grey in its place", bars(both));
}

/**
 * What the judge made of a word, and where a look found its thing.
 * @param {RecordView} record @param {number} position @param {PictureView[]} pictures
 */
function verdictPanel({ marks, reasons, sources, sightings, causes, wasLookedAt }, position, pictures) {
  if (!reasons[position] || !(wasLookedAt || marks[position] === false)) return null;
  const found = pictures.map((picture, side) => {
    const boxes = sightings.filter(([word, within]) => word === position && within === side);
    const layer = boxLayer(boxes.map(([, , box]) => ({ box, label: "" })));
    const description = "Where the judge's detector found it.";
    return boxes.length > 0 && h("div", { style: `--aspect:${picture.aspect}` }, overlay(picture, description, layer));
  });
  const title = marks[position] === null ? "Not judged" : marks[position] ? "Borne out" : "Wrong";
  const source = sources[position] && `by the ${sources[position]}`;
  const cause = CAUSES[causes[position]];
  return panel(
    title,
    source,
    small(reasons[position]),
    cause && small(`A hint at the cause: ${cause}`),
    found.some(Boolean) && h("div.sightings", null, found),
  );
}

/**
 * @param {RecordView} record @param {number} position
 * @param {{pictures: PictureView[], goOn?: GoOn, after?: import("./dom.js").Child}} options
 */
export function wordPanels(record, position, { pictures, goOn, after }) {
  if (position >= record.words.length) return null;
  const [start, name] = record.choices[position];
  const canGoOn = record.accepts.includes("prefix") && (record.rivals[start] ?? []).length > 0;
  const rivals = rivalBars(record, position, canGoOn ? goOn : undefined);
  const concepts = conceptBars(record, position);
  const vectors = vectorBars(record, position);
  return [
    panel(
      `Why ${quoted(name)}?`,
      record.title,
      rivals ?? small("This model gives no probabilities."),
      beatALikelierWord(record, start) && small("The search weighs whole captions, so the likeliest word can lose."),
      goOn && canGoOn && small("Click a rival to go on from it."),
      after,
    ),
    verdictPanel(record, position, pictures),
    concepts && panel("Concept in mind", "α, Eq. 2", concepts, aboutPull(record, position)),
    vectors && panel("What it drew on", "Eq. 13", vectors, small("Each is pooled over the pictures' cells.")),
    habitPanel(record, start),
  ];
}
