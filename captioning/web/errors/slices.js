// A run cut every way: the confusion matrix, and a table for each facet. Clicking any part narrows the list.

import { deletionChart } from "../charts.js";
import { h } from "../viewer/dom.js";
import { decimal, interval } from "../viewer/wording.js";
import { isNarrowedTo, toggleFacets } from "./ranking.js";

/**
 * @import { Ranking, Slice, Summary } from "../viewer/api.js"
 * @import { Attributes, Child } from "../viewer/dom.js"
 */

/** @type {Record<string, string>} */
export const FACET_NAMES = {
  verdict: "Verdict",
  mistake: "Mistake",
  hallucinated: "Not in the photo",
  source: "Mistake found by",
  "cut off": "Cut off",
  overruled: "Overruled",
  tag: "Tag",
  things: "Things named",
  change: "True change",
  shift: "Viewpoint shift",
  confidence: "Confidence",
  cause: "Likely cause",
  looked: "Where it looked",
  group: "Group",
  map: "Map",
  warned: "The model warned",
  outcome: "Outcome",
  said: "Said",
};
// Every case of these slices is wrong, or every one right, so a share would say nothing.
const COUNTED_ONLY = ["verdict", "mistake", "looked", "cause", "outcome", "source"];
const SHOWN_ELSEWHERE = ["said", "outcome"];
const QUARTERS = ["lowest", "low", "high", "highest"];

/** @param {Record<string, string>} facets @returns {Attributes} */
export function narrowing(facets) {
  return { type: "button", "aria-pressed": isNarrowedTo(facets), onclick: () => toggleFacets(facets) };
}

/** @param {Ranking} ranking */
export function slicePanels({ summary, isPickedByVerdict }) {
  const facets = Object.keys(FACET_NAMES).filter((facet) => summary.slices[facet] && !SHOWN_ELSEWHERE.includes(facet));
  const tested = summary.cases < summary.of ? "Test of these cases' maps" : "Test of the whole run's maps";
  return h(
    "section.slices",
    { "aria-label": "Slices" },
    isPickedByVerdict &&
      h("p.small", null, "Counts of the listed cases. They were picked by their verdicts, so no share is given."),
    confusionMatrix(summary),
    facets.map((facet) => [
      sliceTable(summary, facet, isPickedByVerdict),
      facet === "mistake" && hallucinatedWords(summary),
    ]),
    summary.deletion && deletionChart(tested, summary.deletion),
  );
}

/**
 * Few captions have had every claim checked.
 * @param {string} facet @param {string} value
 */
export function valueName(facet, value) {
  return facet === "verdict" && value === "right" ? "no mistake found" : value;
}

/** @param {Summary} summary @param {string} facet @param {string} value */
function sliceName({ quarters }, facet, value) {
  const edges = quarters[facet];
  if (!edges) return valueName(facet, value);
  const quarter = QUARTERS.indexOf(value);
  const isPixels = facet === "shift";
  const [low, high] = edges.slice(quarter, quarter + 2).map((edge) => edge.toFixed(isPixels ? 0 : 2));
  return `${value} (${low}–${high}${isPixels ? " px" : ""})`;
}

/** @param {string} title @param {string[]} columns @param {Child[][]} rows */
function table(title, columns, rows) {
  const heads = [h("th", null, title), columns.map((column) => h("th.number", null, column))];
  const body = rows.map(([name, ...cells]) =>
    h(
      "tr",
      null,
      h("td", null, name),
      cells.map((cell) => h("td.number", null, cell)),
    ),
  );
  return h("table", { key: title, "aria-label": title }, h("tr", null, heads), body);
}

/** @param {Slice} slice */
function wrongShare({ cases, wrong }) {
  const [judged, share] = wrong;
  if (!judged) return null;
  const note = interval(wrong) + (judged < cases ? `, of ${judged}` : "");
  return h("span.share", { style: `--share:${share}%` }, `${decimal(share)}% `, h("span.small", null, note));
}

/** @param {Summary} summary @param {string} facet @param {boolean} isPickedByVerdict */
function sliceTable(summary, facet, isPickedByVerdict) {
  const hasShares = !isPickedByVerdict && !COUNTED_ONLY.includes(facet) && summary.wrong[0] > 0;
  const rows = Object.entries(summary.slices[facet]).map(([value, slice]) => [
    h("button.link", narrowing({ [facet]: value }), sliceName(summary, facet, value)),
    String(slice.cases),
    ...(hasShares ? [wrongShare(slice)] : []),
  ]);
  return table(FACET_NAMES[facet], hasShares ? ["n", "wrong"] : ["n"], rows);
}

/** @param {Summary} summary */
function hallucinatedWords({ hallucinated }) {
  const rows = Object.entries(hallucinated).map(([word, count]) => [
    h("button.link", narrowing({ hallucinated: word }), word),
    String(count),
  ]);
  return rows.length > 0 && table("Most hallucinated", ["n"], rows);
}

/** @param {Summary} summary */
function confusionMatrix({ confusion }) {
  const truths = Object.keys(confusion);
  if (!truths.length) return null;
  const isUsed = (/** @type {string} */ kind) =>
    truths.includes(kind) || truths.some((truth) => confusion[truth][kind]);
  const kinds = Object.keys(confusion[truths[0]]).filter(isUsed);
  /** @param {string} truth @param {string} said */
  function cell(truth, said) {
    const count = confusion[truth][said];
    const attributes = {
      ...narrowing({ change: truth, said }),
      class: truth === said ? "agrees" : "confused",
      "aria-label": `${count} true ${truth}, said ${said}`,
    };
    return h("td", null, count > 0 && h("button", attributes, String(count)));
  }
  const heads = kinds.map((kind) => h("th", null, kind));
  const rows = truths.map((truth) =>
    h(
      "tr",
      null,
      h("th", null, truth),
      kinds.map((said) => cell(truth, said)),
    ),
  );
  const title = h("caption", null, "What happened ↓, and what the model said →");
  return h("div.confusion", null, h("table", null, title, h("tr", null, h("td"), heads), rows));
}
