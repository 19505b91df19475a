// The Errors tab: a run's ranked cases, the playground, and runs of the visitor's own files.

import { figureExports } from "../demo/explorer.js";
import { downloadButtons, FIGURE_FORMATS, figureLayout, figureOptions, saveFile } from "../downloads.js";
import { fileButton, statusOf, taskStatus, waiting } from "../parts.js";
import { ask, perform } from "../server.js";
import { state } from "../state.js";
import { button, field, row, segments, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { counted } from "../viewer/wording.js";
import { openCase } from "./case.js";
import { followFindings } from "./findings.js";
import { caseList, filterBar } from "./list.js";
import { allNotes, exportAllNotes, importNotes, synchronize } from "./notes.js";
import { overview, runChoices } from "./overview.js";
import { followOwnRun, ownRunView } from "./own_run.js";
import { followPlayground, playgroundView } from "./playground.js";
import { followRanking, shownRun } from "./ranking.js";

/**
 * @import { Section } from "../state.js"
 * @import { OpenedRun } from "../viewer/api.js"
 */

/** @type {[Section, string][]} */
const SECTIONS = [
  ["cases", "Ranked cases"],
  ["playground", "Playground"],
  ["own", "Run your own files"],
];
/** @type {[string, string][]} */
const TABLE_FORMATS = [
  ["csv", "CSV"],
  ["html", "HTML report"],
];

const OF_MODELS = "models-";
/** @type {[string, string][]} */
const PAPER_FORMATS = [
  [`${OF_MODELS}latex`, "LaTeX"],
  [`${OF_MODELS}markdown`, "Markdown"],
  [`${OF_MODELS}csv`, "Spreadsheet"],
  [`${OF_MODELS}methods`, "Methods text"],
];

export function followErrors() {
  const follows = { cases: followCases, playground: followPlayground, own: followOwnRun };
  follows[state.errors.section]();
}

function followCases() {
  followRanking();
  followFindings();
}

export function errorsTab() {
  const { errors } = state;
  const views = { cases: rankedCases, playground: playgroundView, own: ownRunView };
  const top = h(
    "div.row.sections",
    null,
    segments("Section", SECTIONS, errors.section, setter(errors, "section")),
    h("span.spacer"),
    errors.section === "cases" && runChoices(shownRun()),
  );
  return h("div.stack", null, top, h("div.stack", { key: errors.section }, views[errors.section]()));
}

function rankedCases() {
  const { opened, ranking, caseId } = state.errors;
  const run = shownRun();
  if (!run) {
    const hasFailed = opened.status === "failed";
    const rescue = hasFailed && state.setup.public && button("Export this browser's notes", rescueNotes);
    return h("div.card.blank", null, hasFailed ? statusOf(opened, "") : waiting("Opening the run…"), rescue);
  }
  const { reply } = ranking;
  // What is shown answers an earlier filter, until the new reply is here.
  const isStale = ranking.status === "waiting";
  const status = statusOf(ranking, "Ranking the cases…");
  return [
    h(
      "section.card.stack.summary",
      { "aria-label": "Summary", class: reply ? isStale && "stale" : "blank" },
      reply ? [overview(run, reply), h("div.floating", null, status)] : status,
    ),
    h(
      "div.ranking",
      { class: caseId && "with-case" },
      filterBar(reply),
      h("div.listing", { class: isStale && "stale" }, reply && caseList(reply)),
      caseId && openCase(),
    ),
  ];
}

/** A run on a public host expires, but the notes on its pictures do not. */
async function rescueNotes() {
  await synchronize();
  exportAllNotes();
}

export function errorsExports() {
  const { section } = state.errors;
  if (section === "playground") return () => figureExports(state.playground.explorer);
  const run = section === "cases" && shownRun();
  return run ? () => runExports(run) : null;
}

/** @param {OpenedRun} run */
function runExports(run) {
  const { errors } = state;
  const { filter, ticked, importing, names } = errors;
  const request = { run: errors.run, filter, ticked, look: { ...figureOptions(errors.explorer.viewing), names } };
  /** @param {string} format */
  async function fetchFile(format) {
    await synchronize();
    if (!state.setup.public && errors.notebook.unsaved.length && errors.notebook.problem) {
      throw new Error(errors.notebook.problem);
    }
    const notes = state.setup.public ? allNotes() : {};
    const ofModels = format.startsWith(OF_MODELS) && format.slice(OF_MODELS.length);
    if (ofModels)
      return ask("export_table", { run: errors.run, against: filter.against, names, format: ofModels, notes });
    return ask("export_run", { ...request, format, notes });
  }
  function exportNotes() {
    perform(importing, "Exporting the notes…", async () => {
      const { name, base64 } = await fetchFile("notes");
      saveFile(name, atob(base64)); // the JSON is all ASCII
      return "";
    });
  }
  /** @param {File[]} files */
  function readNotes([file]) {
    perform(importing, "Reading the notes…", () => importNotes(file));
  }
  return [
    h("h3", null, ticked.length ? counted(ticked.length, "ticked case") : "The cases that pass the filter"),
    small(
      ticked.length
        ? "In the order of ticking, whatever the filter."
        : "A figure takes the top three. Tick cases to choose.",
    ),
    downloadButtons([...FIGURE_FORMATS, ...TABLE_FORMATS], fetchFile),
    figureLayout(!run.pairs),
    h("h3", null, "All models, as a table for a paper"),
    downloadButtons(PAPER_FORMATS, fetchFile),
    run.models.map(displayName),
    h("h3", null, "Notes"),
    row(button("Export notes", exportNotes), fileButton("Import notes", readNotes)),
    taskStatus(importing),
  ];
}

/** @param {OpenedRun["models"][number]} model */
function displayName({ name, title }) {
  const { errors } = state;
  const input = h("input", {
    type: "text",
    maxlength: 80,
    placeholder: title,
    value: Object.hasOwn(errors.names, name) ? errors.names[name] : "",
    oninput: (event) => setter(errors, "names")({ ...errors.names, [name]: event.currentTarget.value }),
  });
  return field(`Call ${title}`, input);
}
