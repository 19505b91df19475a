// What a run shows, in words and numbers. The Errors tab and the report share it.

import { notice, small } from "./controls.js";
import { h } from "./dom.js";
import { counted, decimal, interval, quoted, withInterval } from "./wording.js";

/**
 * @import { Comparison, Findings, FindingView, Summary } from "./api.js"
 * @import { Estimate } from "./wording.js"
 */

/** @type {Record<string, string | undefined>} Each kind of mistake, as the end of a sentence. */
const MISTAKES = {
  "empty caption": "it says nothing",
  "broken caption": "the sentence breaks off",
  repeat: "it says a thing twice",
  hallucination: "it names a thing that is not there",
  "wrong thing": "it names the wrong thing",
  "wrong count": "it miscounts",
  "wrong color": "it gives the wrong colour",
  "wrong gender": "it gives the wrong gender",
  "missed change": "it misses a change",
  "false alarm": "it reports a change where there is none",
  "wrong type": "it reports the wrong kind of change",
  "wrong attribute": "it gives the wrong colour, size, shape or material",
  "wrong place": "it gives the wrong place",
  "wrong direction": "it gives the wrong direction",
  "wrong relation": "it places the thing by a neighbour that is not there",
  overruled: "you found a mistake that the judge had missed",
  ambiguous: "its words are true but fit another thing too",
};

/**
 * The kinds of mistake with their numbers of cases, commonest first.
 * @param {Summary} summary
 * @returns {[string, number][]}
 */
export function mistakeKinds(summary) {
  return Object.entries(summary.slices.mistake ?? {})
    .filter(([kind]) => kind !== "none")
    .map(([kind, { cases }]) => /** @type {[string, number]} */ ([kind, cases]))
    .sort((first, second) => second[1] - first[1]);
}

/** @param {Summary} summary */
export function wrongCases(summary) {
  return summary.slices.verdict?.wrong?.cases ?? 0;
}

/**
 * The main finding, in a sentence or two.
 * @param {Summary} summary @param {string} model
 */
export function finding(summary, model) {
  const [judged] = summary.wrong;
  const wrong = wrongCases(summary);
  if (!summary.cases) return "No case passes the filter.";
  if (!judged) return `${model} captioned ${counted(summary.cases, "case")}, and none could be judged.`;
  if (!wrong) return `No mistake was found in ${counted(judged, "judged caption")} by ${model}.`;

  const share = `${wrong} of ${counted(judged, "caption")}`;
  const rate = summary["looked at"]
    ? `The judge finds a mistake in ${share} by ${model}.`
    : `${model} gets ${share} wrong.`;
  const [first, second] = mistakeKinds(summary);
  if (!first || first[1] === second?.[1]) return rate;
  const [kind, cases] = first;
  return `${rate} ${wrong === 1 ? "There" : `In ${cases === wrong ? "each" : cases} of them`}, ${MISTAKES[kind] ?? `the mistake is ${quoted(kind)}`}.`;
}

/** @param {Comparison} comparison @param {string} other */
export function comparisonFinding({ fixed, broken, right }, other) {
  const counts = `Against ${other}: ${fixed} fixed and ${broken} broken.`;
  const [judged, gain, low, high] = right;
  if (!judged) return `${counts} No case was judged for both.`;
  const verdict = low > 0 ? "is better" : high < 0 ? "is worse" : "is no measurable difference";
  const inMistakes = withInterval([judged, -gain, -high, -low], " points", true);
  return `${counts} That ${verdict}: the share with a mistake differs by ${inMistakes}.`;
}

/** @param {Summary["positions"]} positions */
function byPosition(positions) {
  return positions.map(({ first, last, wrong }) => [
    h(
      "span.stretch",
      { title: `${interval(wrong)}, n = ${wrong[0]}` },
      `${first}–${last} `,
      h("b", null, `${Math.round(wrong[1])}%`),
    ),
    " ",
  ]);
}

/**
 * A finding's pictures and its sentence.
 * @param {FindingView} found
 */
export function findingContent({ thumbnails, sentence }) {
  const pictures = thumbnails.map(({ url }) => h("img", { src: url, alt: "" }));
  return [pictures.length > 0 && h("span.samples", null, pictures), h("span.sentence", null, sentence)];
}

/** @param {Findings} findings */
export function aboutTheSearch({ findings, isSearched }) {
  if (findings.length) return "The whole run was searched, allowing for chance. Brackets hold 95% intervals.";
  if (!isSearched) return "There are too few captions or mistakes to search.";
  return "No group of cases has more mistakes than a search would turn up by chance.";
}

/** @param {Summary} summary @param {string} chairProtocol */
export function measures(summary, chairProtocol) {
  const { wrong, length, positions, habit, CIDEr, pointing, CHAIRs, CHAIRi, recall, support, comparison } = summary;
  /** @param {string} name @param {string} term @param {Estimate | null | undefined} estimate @param {string} unit */
  function measure(name, term, estimate, unit, isSigned = false) {
    if (!estimate?.[0]) return null;
    return h(
      "div.measure",
      null,
      h("dt", null, name, term && h("span.symbol", null, term)),
      h(
        "dd",
        null,
        h("b", null, decimal(estimate[1], { isSigned }) + unit),
        h("span.small", null, `${interval(estimate, isSigned)}, n = ${estimate[0]}`),
      ),
    );
  }
  const smallPrint = [
    [wrong, CIDEr, pointing, CHAIRs].some((estimate) => estimate?.[0]) && "Ranges are 95% intervals.",
    comparison && "Those of differences are paired.",
    summary["not judged"] > 0 && `Not judged: ${summary["not judged"]}.`,
    summary["looked at"] > 0 &&
      `The judge looked at ${counted(summary["looked at"], "case")}, and misses some mistakes.`,
    summary.slices["cut off"] && `Cut off at a length limit: ${summary.slices["cut off"].yes.cases}.`,
    summary["too long for CIDEr"] && "CIDEr is left out, as the captions are far longer than their references.",
    CHAIRs && chairProtocol,
    CHAIRs && summary.slices.overruled && "Your own verdicts do not change CHAIR.",
  ];
  return [
    h(
      "dl.measures",
      null,
      measure("With a mistake", "", wrong, "%"),
      measure("Words in a caption", "", length, ""),
      measure("Like the references", "CIDEr, higher is better", CIDEr, ""),
      measure("Map peaks on the thing", "pointing", pointing, "%"),
      measure("Captions with an absent thing", "CHAIRs", CHAIRs, "%"),
      measure("Named things that are absent", "CHAIRi", CHAIRi, "%"),
      measure("Things that get named", "object recall", recall, "%"),
      measure("Mean support from the picture", "", support, "%"),
      measure("Difference in CIDEr", "", comparison?.CIDEr, "", true),
      measure("Difference in pointing", "points", comparison?.pointing, "", true),
    ),
    positions.length > 0 &&
      h("p.by-position", null, "Checked words that are wrong, by their place: ", byPosition(positions)),
    habit && h("p", null, habit.sentence),
    small(smallPrint.filter(Boolean).join(" ")),
    summary.slices.warned &&
      notice(`The model warned of its input in ${counted(summary.slices.warned.yes.cases, "case")}.`),
    summary["not run"] > 0 && notice(`Cases without a result: ${summary["not run"]}. ${summary.errors.join(" ")}`),
  ];
}
