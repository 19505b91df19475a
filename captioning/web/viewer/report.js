// Draws the static report, or one explanation in a notebook, from the JSON that report.py puts in the page.

import { notice, small } from "./controls.js";
import { draw, h, startDrawing } from "./dom.js";
import { legend, viewTools } from "./legend.js";
import { aboutTheSearch, comparisonFinding, finding, findingContent, measures } from "./summary.js";
import { answers, remarks, truth } from "./viewer.js";
import { chosenWord, newViewing } from "./viewing.js";
import { wordPanels } from "./word_panels.js";
import { counted, listed } from "./wording.js";

/** @import { Heading, Report } from "./api.js" */

/** @type {Report} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const viewings = report.cases.map(() => newViewing({ showsBoxes: true }));
const main = document.body.appendChild(document.createElement("main"));

/** @param {Heading} heading */
function opening(heading) {
  const { model, data, against, others, filter, notices, summary, chairProtocol, findings, methods } = heading;
  /** @param {string[]} phrases */
  const bracketed = (phrases) => (phrases.length ? ` (${phrases.join("; ")})` : "");
  const scope = summary.cases < summary.of ? `${summary.cases} of its ${summary.of} cases` : `All ${summary.of} cases`;
  const some = `the ${heading.isPicked ? "first" : "worst"} ${report.cases.length} of `;
  const shown = `${report.cases.length < heading.listed ? some : ""}${counted(heading.listed, "case")}`;
  return h(
    "header.card",
    null,
    h("h1", null, `${model} on ${data}`),
    h("p", null, `${scope}${bracketed(heading.scope)}:`),
    h("p.finding", null, finding(summary, model)),
    summary.comparison && h("p", null, comparisonFinding(summary.comparison, against)),
    measures(summary, chairProtocol),
    h("h2", null, "Where does it fail?"),
    h(
      "ul.findings",
      { "aria-label": "Findings" },
      findings.findings.map((found) => h("li.found", null, findingContent(found))),
    ),
    small(
      aboutTheSearch(findings),
      findings.picturesLeftOut > 0 &&
        " The pictures themselves were not searched; run.find_slices() and the findings command do that.",
    ),
    h("details", null, h("summary", null, "Methods"), h("p", null, methods)),
    others.length > 0 && h("p", null, `Also shown, and not counted: ${listed(others)}.`),
    notices.map(notice),
    h("p", null, `Shown below: ${shown}${bracketed(filter)}.`),
    small("Point at a word or a cell to see more. Blue words agree with the truth; red ones do not."),
  );
}

/** @param {number} n */
function reportedCase(n) {
  const view = report.cases[n];
  const note = report.notes[n];
  const viewer = { view, pictures: view.pictures ?? [], viewing: viewings[n], scales: report.scales };
  const word = chosenWord(viewer.viewing, view.records);
  const edits = new Set(view.records.flatMap((record) => record.edits));
  const tags = note?.tags.map((tag) => h("span.badge", null, tag));
  return h(
    "article.explorer",
    null,
    h(
      "div.card.shown",
      null,
      report.heading && h("h2", null, view.id),
      answers(viewer),
      edits.size > 0 && notice(`What if: ${[...edits].join(" ")}`),
      remarks(view),
      viewTools(viewer),
      legend(viewer),
      truth(view),
      note && h("p.own-note", { role: "note" }, tags, note.text),
    ),
    view.records.length > 0 && h("div.card.side", null, wordPanels(view.records[word.record], word.position, viewer)),
  );
}

startDrawing(() =>
  draw(main, [report.heading && opening(report.heading), report.cases.map((_, n) => reportedCase(n))]),
);

if (!report.heading) document.body.classList.add("inline");
// A notebook's frame follows the height of what it holds.
const frame = /** @type {HTMLElement | null} */ (window.frameElement);
if (frame?.hasAttribute("srcdoc")) {
  new ResizeObserver(() => frame.style.setProperty("height", `${document.body.offsetHeight}px`)).observe(document.body);
}
