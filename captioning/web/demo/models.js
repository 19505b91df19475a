// Choosing and comparing models: the line above each caption, and the one that says whether they agree.

import { AUTOMATIC, state } from "../state.js";
import { isProse } from "../viewer/caption.js";
import { button, menu } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { decimal, listed, quoted } from "../viewer/wording.js";
import { changeSettings, intended, isCached } from "./questions.js";

/**
 * @import { OfferedModel, RecordView } from "../viewer/api.js"
 * @import { Explorer } from "../state.js"
 */

const MOST_QUOTED_WORDS = 8; // a longer difference is quicker to read in the captions themselves

/** @param {Explorer} explorer @param {RecordView[]} records @param {number} index */
export function modelHeading(explorer, records, index) {
  const record = records[index];
  const isPair = explorer.pictures.length === 2;
  const isAlone = records.length === 1;
  const offered = state.setup.models.filter(({ pictures }) => pictures.includes(explorer.pictures.length));
  const shown = records.map(({ name }) => name);
  const wanted = intended(explorer).models;
  // The first may stay automatic, and a companion with it, so that other pictures get the models that suit them.
  const names = wanted.length === shown.length ? wanted : [wanted[0], ...shown.slice(1)];
  /** @param {string[]} models */
  const use = (models) => changeSettings(explorer, { models });

  /** @type {[string, string][]} */
  const options = offered
    .filter(({ name }) => name === record.name || !shown.includes(name))
    .map(({ name, title }) => [name, title]);
  const isAutomatic = index === 0 && names[0] === AUTOMATIC;
  if (index === 0 && isPair) options.unshift([AUTOMATIC, "Automatic: whichever suits the pictures"]);
  const chosen = names[index] === AUTOMATIC && !(isAutomatic && isPair) ? record.name : names[index];
  const picker = menu(index ? `Compared model ${index}` : "Model", options, chosen, (name) =>
    use(names.with(index, name)),
  );

  const next = nextToCompare(shown, offered);
  const canAdd = index === records.length - 1 && records.length < state.setup.limits.models;
  return [
    h("span.model-picker", null, h("b", { "aria-hidden": true }, record.title, h("span.icon.down")), picker),
    record.description && h("span.spelt-out", null, record.description),
    isCached(explorer) &&
      h("span.badge", { title: "The same model gave it earlier. Its backbone is not loaded yet." }, "stored answer"),
    h("span.spacer"),
    canAdd &&
      next &&
      button(isAlone ? "+ Compare a model" : "+ Another", () => use([...names, next]), { class: "quiet" }),
    !isAlone &&
      button("✕", () => use((index ? names : shown).toSpliced(index, 1)), {
        class: "quiet",
        "aria-label": `Stop comparing ${record.title}`,
      }),
  ];
}

/**
 * A model that fits the pictures, if one is left. Ours are each for one kind of picture, so none for another is offered.
 * @param {string[]} shown @param {OfferedModel[]} offered
 */
function nextToCompare(shown, offered) {
  const oursByKind = Object.values(state.setup.suited).map((names) => [
    ...names,
    ...state.setup.asPrinted.filter(([, ours]) => names.includes(ours)).map(([printed]) => printed),
  ]);
  const fitting = oursByKind.find((names) => names.some((name) => shown.includes(name)));
  const hasCompanion = shown.length === 1 && offered.find(({ name }) => name === shown[0])?.companion;
  if (!fitting || hasCompanion) return AUTOMATIC;
  const theirs = offered.map(({ name }) => name).filter((name) => !oursByKind.flat().includes(name));
  return [...fitting, ...theirs].find((name) => !shown.includes(name));
}

// Says whether compared models agree, and if not, in which words they differ.

/** @param {RecordView[]} records Each is held against the first. */
export function comparison([first, ...others]) {
  if (!others.length) return null;
  const agreeing = others.filter(({ caption }) => caption === first.caption);
  const differing = others.filter(({ caption }) => caption !== first.caption);
  const titles = [first, ...agreeing].map(({ title }) => title);
  const sentences = [
    agreeing.length ? `${listed(titles)} agree, word for word.` : "",
    agreeing.length === 1 ? differenceOfMaps(first, agreeing[0]) : "",
    ...differing.map((other) => difference(first, other)),
  ].filter(Boolean);
  return sentences.length > 0 && h("p.comparison", { role: "status", "aria-label": "Comparison" }, sentences.join(" "));
}

/** @param {RecordView} first @param {RecordView} second */
function difference(first, second) {
  const start = sharedStart(first.words, second.words);
  const end = sharedStart(first.words.slice(start).reverse(), second.words.slice(start).reverse());
  const [ofFirst, ofSecond] = [first, second].map(({ words }) => words.slice(start, words.length - end));
  if (Math.max(ofFirst.length, ofSecond.length) > MOST_QUOTED_WORDS) {
    if (isProse(first) || isProse(second)) return ""; // where two paragraphs part tells nothing
    const from = start ? `after ${quoted(first.words.slice(0, start).join(" "))}` : "from the first word on";
    return `${first.title} and ${second.title} differ ${from}.`;
  }
  const [firstSays, secondSays] = [ofFirst, ofSecond].map((words) => quoted(words.join(" ")));
  if (!ofFirst.length) return `${second.title} adds ${secondSays} to what ${first.title} says.`;
  if (!ofSecond.length) return `${first.title} adds ${firstSays} to what ${second.title} says.`;
  return `Where ${first.title} says ${firstSays}, ${second.title} says ${secondSays}.`;
}

/**
 * Two models may read the same words from other maps. Empty unless both have a changed map on one grid.
 * @param {RecordView} first @param {RecordView} second
 */
function differenceOfMaps(first, second) {
  if (!first.changed || !second.changed || String(first.grid) !== String(second.grid)) return "";
  const ofSecond = second.changed.flat();
  const largest = Math.max(...first.changed.flat().map((value, cell) => Math.abs(value - ofSecond[cell])));
  if (largest === 0) return "So do their changed maps.";
  return `Their changed maps, which run from 0 to 1, differ by up to ${decimal(largest, { digits: 3 })} in a cell.`;
}

/**
 * The number of words with which both begin.
 * @param {string[]} first @param {string[]} second
 */
function sharedStart(first, second) {
  const parting = first.findIndex((word, position) => word !== second[position]);
  return parting < 0 ? first.length : parting;
}
