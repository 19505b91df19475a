// A run's summary: its slices, its confusion matrix and its comparison. Clicking any part filters the table.

const FACET_NAMES = { verdict: "Verdict", mistake: "Mistake", hallucinated: "Not in the photo", overruled: "Overruled", tag: "Tag", things: "Things named", change: "True change", shift: "Viewpoint shift", confidence: "Confidence", looked: "Where it looked", map: "Map", outcome: "Outcome", said: "Said" };
// Every case of these slices is wrong, or every one right, so a share would say nothing.
const COUNTED_ONLY = ["verdict", "mistake", "looked", "outcome"];

function sliceName(summary, facet, value) {
  const [edges, n] = [summary.quarters[facet], ["lowest", "low", "high", "highest"].indexOf(value)];
  if (!edges) return value;
  const range = edges.slice(n, n + 2).map((edge) => edge.toFixed(facet === "shift" ? 0 : 2)).join("–");
  return `${value} (${range}${facet === "shift" ? " px" : ""})`;
}

function sliceTable(summary, facet, narrow) {
  const hasShares = !COUNTED_ONLY.includes(facet) && summary.wrong[0] > 0;
  const rows = Object.entries(summary.slices[facet]).map(([value, { cases, wrong }]) =>
    el("tr", null, el("td", null, el("button.link", { onclick: () => narrow({ [facet]: value }) }, sliceName(summary, facet, value))), el("td.number", null, String(cases)), hasShares && el("td.number", null, wrong[0] > 0 && [estimate(wrong), wrong[0] < cases && el("div.small", null, `of ${wrong[0]} judged`)])),
  );
  return el("table", null, el("tr", null, el("th", null, FACET_NAMES[facet]), el("th.number", null, "n"), hasShares && el("th.number", null, "wrong")), rows);
}

/** @param {{hallucinated: Record<string, number>}} summary @param {(facets: object) => void} narrow */
function hallucinatedWords({ hallucinated }, narrow) {
  const rows = Object.entries(hallucinated).map(([word, count]) =>
    el("tr", null, el("td", null, el("button.link", { onclick: () => narrow({ hallucinated: word }) }, word)), el("td.number", null, String(count))),
  );
  return rows.length > 0 && el("table", null, el("tr", null, el("th", null, "Most hallucinated"), el("th.number", null, "n")), rows);
}

function confusionMatrix({ confusion }, narrow) {
  const truths = Object.keys(confusion);
  if (!truths.length) return null;
  const kinds = Object.keys(confusion[truths[0]]).filter((kind) => truths.includes(kind) || truths.some((truth) => confusion[truth][kind]));
  const cell = (truth, said) => {
    const count = confusion[truth][said];
    const attributes = { onclick: () => narrow({ change: truth, said }), "aria-label": `${count} true ${truth}, said ${said}` };
    return el("td", null, count > 0 && el(`button.${truth === said ? "agrees" : "confused"}`, attributes, String(count)));
  };
  return el(
    "table.confusion",
    null,
    el("caption.small", null, "What the model said →"),
    el("tr", null, el("th", null, "true ↓"), kinds.map((kind) => el("th", null, kind))),
    truths.map((truth) => el("tr", null, el("th", null, truth), kinds.map((said) => cell(truth, said)))),
  );
}

function headline(summary, narrow, run) {
  const { cases, of, CIDEr, pointing, comparison, errors } = summary;
  const outcomes = comparison && ["fixed", "broken", "unchanged"].map((outcome) => button(`${comparison[outcome]} ${outcome}`, () => narrow({ outcome })));
  return [
    el("p", { role: "status" }, el("b", null, `${cases} of ${of} cases. `), mistakeRate(summary), CIDEr && `CIDEr: ${estimate(CIDEr, "")}. `, pointing && `The map peaks on the thing: ${estimate(pointing)}. `, el("span.small", null, "Brackets hold 95% intervals.")),
    chairRates(summary, run.chairProtocol),
    run.notices.map((text) => el("p.notice", null, text)),
    summary["not run"] > 0 && el("p.notice", null, `Cases without a result: ${summary["not run"]}. ${errors.join(" ")}`),
    comparison && row(outcomes, comparison.right[0] > 0 && el("span", null, `Captions right: ${estimate(comparison.right, " points", true)}.`), comparison.CIDEr && el("span", null, `CIDEr: ${estimate(comparison.CIDEr, "", true)}.`), comparison.pointing && el("span", null, `Pointing: ${estimate(comparison.pointing, " points", true)}.`), el("span.small", null, "Paired intervals.")),
  ];
}

function slicePanels(summary, narrow) {
  const facets = Object.keys(FACET_NAMES).filter((facet) => summary.slices[facet] && !["said", "outcome"].includes(facet));
  return [confusionMatrix(summary, narrow), facets.map((facet) => [sliceTable(summary, facet, narrow), facet === "mistake" && hallucinatedWords(summary, narrow)]), summary.deletion && deletionChart(summary.cases < summary.of ? "Doubt the maps of these cases" : "Doubt the maps of the whole run", summary.deletion)];
}
