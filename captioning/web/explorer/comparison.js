// Says whether compared models agree, and if not, in which words they differ.

import { h } from "../viewer/dom.js";
import { decimal, listed, quoted } from "../viewer/wording.js";

/** @import { RecordView } from "../viewer/api.js" */

const MOST_QUOTED_WORDS = 8; // a longer difference is quicker to read in the captions themselves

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
  ];
  return h("p.comparison", { role: "status", "aria-label": "Comparison" }, sentences.filter(Boolean).join(" "));
}

/** @param {RecordView} first @param {RecordView} second */
function difference(first, second) {
  const start = sharedStart(first.words, second.words);
  const end = sharedStart(first.words.slice(start).reverse(), second.words.slice(start).reverse());
  const [ofFirst, ofSecond] = [first, second].map(({ words }) => words.slice(start, words.length - end));
  if (Math.max(ofFirst.length, ofSecond.length) > MOST_QUOTED_WORDS) {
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
