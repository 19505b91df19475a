// Draws the static report, or one explanation in a notebook, from the JSON that report.py puts in the page.

import { notice, small } from "./controls.js";
import { draw, h } from "./dom.js";
import { legend, viewTools } from "./legend.js";
import { startDrawing } from "./store.js";
import { comparisonFinding, finding, measures } from "./summary.js";
import { answers, remarks, truth } from "./viewer.js";
import { chosenWord, newViewing } from "./viewing.js";
import { wordPanels } from "./word_panels.js";
import { listed } from "./wording.js";

/** @import { Heading, Report } from "./api.js" */

/** @type {Report} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const viewings = report.cases.map(() => newViewing({ showsBoxes: true }));
const main = document.body.appendChild(document.createElement("main"));

/** @param {Heading} heading */
function opening({ model, data, against, others, filter, notices, summary, chairProtocol }) {
  const narrowed = filter.length ? ` (${filter.join("; ")})` : "";
  const shown = report.cases.length < summary.cases ? `The worst ${report.cases.length} are shown.` : "All are shown.";
  return h(
    "header.card",
    null,
    h("h1", null, `${model} on ${data}`),
    h("p", null, `${summary.cases} of ${summary.of} cases${narrowed}. ${shown}`),
    h("p.finding", null, finding(summary, model)),
    summary.comparison && h("p", null, comparisonFinding(summary.comparison, against)),
    measures(summary, chairProtocol),
    others.length > 0 && h("p", null, `Also shown, and not counted: ${listed(others)}.`),
    notices.map(notice),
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
    view.records.length > 0 && h("div.card.side", null, wordPanels(view.records[word.record], word.position, {})),
  );
}

startDrawing(() =>
  draw(main, [report.heading && opening(report.heading), report.cases.map((_, n) => reportedCase(n))]),
);

if (!report.heading) {
  // A notebook's frame follows the height of what it holds.
  document.body.classList.add("inline");
  const frame = /** @type {HTMLElement | null} */ (window.frameElement);
  new ResizeObserver(() => frame?.style.setProperty("height", `${document.body.offsetHeight}px`)).observe(
    document.body,
  );
}
