// What a run shows, in words and numbers. The Errors tab and the report share it.

import { notice, small } from "./controls.js";
import { h } from "./dom.js";
import { counted, decimal, interval, quoted, withInterval } from "./wording.js";

/**
 * @import { Comparison, Summary } from "./api.js"
 * @import { Estimate } from "./wording.js"
 */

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

  const rate = `${model} gets ${wrong} of ${counted(judged, "caption")} wrong.`;
  const [first, second] = mistakeKinds(summary);
  if (!first || first[1] === second?.[1]) return rate;
  return `${rate} The commonest mistake is ${quoted(first[0])}, in ${first[1]} of them.`;
}

/** @param {Comparison} comparison @param {string} other */
export function comparisonFinding({ fixed, broken, right }, other) {
  const counts = `Against ${other}: ${fixed} fixed and ${broken} broken.`;
  const [judged, , low, high] = right;
  if (!judged) return `${counts} No case was judged for both.`;
  const verdict = low > 0 ? "is better" : high < 0 ? "is worse" : "is no measurable difference";
  return `${counts} That ${verdict}: ${withInterval(right, " points", true)}.`;
}

/** @param {Summary} summary @param {string} chairProtocol */
export function measures(summary, chairProtocol) {
  const { wrong, CIDEr, pointing, CHAIRs, CHAIRi, comparison } = summary;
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
    "Ranges are 95% intervals; those of differences are paired.",
    summary["not judged"] > 0 && `Not judged: ${summary["not judged"]}.`,
    CHAIRs && chairProtocol,
    CHAIRs && summary.slices.overruled && "Your own verdicts do not change CHAIR.",
  ];
  return [
    h(
      "dl.measures",
      null,
      measure("With a mistake", "", wrong, "%"),
      measure("Like the references", "CIDEr", CIDEr, ""),
      measure("Map peaks on the thing", "pointing", pointing, "%"),
      measure("Captions with an absent thing", "CHAIRs", CHAIRs, "%"),
      measure("Named things that are absent", "CHAIRi", CHAIRi, "%"),
      measure("Difference in CIDEr", "", comparison?.CIDEr, "", true),
      measure("Difference in pointing", "points", comparison?.pointing, "", true),
    ),
    small(smallPrint.filter(Boolean).join(" ")),
    summary["not run"] > 0 && notice(`Cases without a result: ${summary["not run"]}. ${summary.errors.join(" ")}`),
  ];
}
