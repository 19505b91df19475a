// The top of the Errors tab: which run and models, and the main finding about them.

import { fileButton, popUp, problem, taskStatus } from "../parts.js";
import { addressOf, ask, perform, upload } from "../server.js";
import { state } from "../state.js";
import { bars, button, field, menu, notice, row, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { comparisonFinding, finding, measures, mistakeKinds, wrongCases } from "../viewer/summary.js";
import { counted } from "../viewer/wording.js";
import { findingsPanel } from "./findings.js";
import { changeFilter, forgetRun, openNewRun, openRun, rememberRun, shownRun, titleIn } from "./ranking.js";
import { narrowing, slicePanels } from "./slices.js";

/**
 * @import { NewRun, OpenedRun, Ranking, Summary } from "../viewer/api.js"
 * @import { Filter } from "../state.js"
 */

const LEADING_KINDS = 5;
const OUTCOMES = /** @type {const} */ (["fixed", "broken", "unchanged"]);

/** @param {OpenedRun | null} run */
export function runChoices(run) {
  const { errors, setup } = state;
  /** @type {Map<string, string>} */
  const runs = new Map([...setup.runs.map((name) => /** @type {const} */ ([name, name])), ...errors.ownRuns]);
  if (!runs.has(errors.run)) runs.set(errors.run, "from the link");
  return [field("Run", menu("Run", [...runs], errors.run, openRun)), run && modelChoices(run)];
}

/** @param {OpenedRun} run */
function modelChoices(run) {
  const { filter } = state.errors;
  const model = filter.model || run.models[0].name;
  /** @type {[string, string][]} */
  const models = run.models.map(({ name, title }) => [name, title]);
  /** @type {[string, string][]} */
  const others = [["", "nothing"], ...models.filter(([name]) => name !== model)];
  return [
    field(
      "Model",
      menu("Model", models, model, (name) => changeFilter({ model: name })),
    ),
    models.length > 1 &&
      field(
        "Compare with",
        menu("Compare with", others, filter.against, (against) => changeFilter({ against })),
      ),
    fileButton("Add predictions", addPredictions, { multiple: true }),
  ];
}

/** @param {File[]} files COCO results, and any .npy files that they name. */
function addPredictions(files) {
  openCopy("Adding the predictions…", async (run, job) => {
    const most = state.setup.limits.files;
    if (files.length > most) throw new Error(`Choose up to ${most} files, not ${files.length}.`);
    const uploads = [];
    for (const file of files) uploads.push(...(await upload([file])));
    const isComparable = !shownRun()?.mayBeJudgedAgain;
    const made = await ask("add_predictions", { run, uploads }, { job });
    return { made, filter: { model: made.models.at(-1), against: isComparable ? made.models[0] : "" } };
  });
}

function judgeAgain() {
  openCopy("Judging it again…", async (run, job) => ({ made: await ask("judge_again", { run }, { job }), filter: {} }));
}

/**
 * The page never changes a run: it makes a copy, and opens that.
 * @param {string} message
 * @param {(run: string, job: string) => Promise<{made: NewRun, filter: Partial<Filter>}>} make
 */
function openCopy(message, make) {
  const { errors } = state;
  const { run, adding } = errors;
  if (adding.isRunning) return;
  perform(adding, message, async () => {
    const { made, filter } = await make(run, adding.job);
    rememberRun(made.run, made.title);
    if (errors.run !== run) return "";
    openNewRun(made);
    Object.assign(errors.filter, filter);
    return "";
  });
}

function deleteRun() {
  const { run, adding } = state.errors;
  state.popUp = "";
  perform(adding, "Deleting the run…", async () => {
    await ask("delete_run", { run });
    forgetRun(run);
    if (state.errors.run === run) openRun(state.setup.runs[0]);
    return "";
  });
}

/**
 * How long a run that was made on the page is kept, and the ways to keep it or be rid of it.
 * @param {OpenedRun} run
 */
function keeping({ isDownloadable, minutesLeft }) {
  const href = addressOf(`runs/${state.errors.run}`);
  return row(
    small(
      minutesLeft === null
        ? "This run is kept on this computer."
        : `This host deletes the run in about ${counted(minutesLeft, "minute")}. Your notes stay in this browser.`,
    ),
    isDownloadable && h("a.button", { href, download: "" }, "Download the run"),
    popUp("Delete the run", "Delete", () => [
      small("The run and its copies of your files are deleted. Your notes are kept."),
      button("Delete it", deleteRun),
    ]),
  );
}

/** @param {OpenedRun} run @param {Ranking} ranking */
export function overview(run, ranking) {
  const { errors } = state;
  const { filter } = errors;
  const summary = ranking.overview;
  const scope =
    summary.cases < summary.of
      ? `${summary.cases} of the ${summary.of} cases of ${run.data}`
      : `All ${summary.of} cases of ${run.data}`;
  const toggle = () => setter(errors, "showsSlices")(!errors.showsSlices);
  return [
    taskStatus(errors.adding),
    state.popUp === "" && problem(errors.importing.problem),
    h(
      "div.overview",
      null,
      h(
        "div.stack",
        null,
        small(scope),
        h("h2.finding", null, finding(summary, titleIn(run, filter.model))),
        summary.comparison && comparison(summary.comparison, ranking.breakdown, titleIn(run, filter.against)),
        measures(summary, ranking.chairProtocol),
        run.notices.map(notice),
        run.mayBeJudgedAgain && row(button("Judge a copy again", judgeAgain)),
        run.isOwn && keeping(run),
      ),
      h(
        "div.stack",
        null,
        leadingKinds(ranking.breakdown),
        button([errors.showsSlices ? "Hide the slices" : "All slices", h("span.icon.down")], toggle, {
          class: "quiet",
          "aria-expanded": errors.showsSlices,
        }),
      ),
    ),
    findingsPanel(),
    errors.showsSlices && slicePanels(ranking),
  ];
}

/** @param {NonNullable<Summary["comparison"]>} counts @param {Summary} breakdown @param {string} other */
function comparison(counts, breakdown, other) {
  const buttons = OUTCOMES.map((outcome) =>
    h("button.button.chip", narrowing({ outcome }), `${breakdown.comparison?.[outcome]} ${outcome}`),
  );
  return row(h("p", null, comparisonFinding(counts, other)), buttons);
}

/** @param {Summary} summary */
function leadingKinds(summary) {
  const kinds = mistakeKinds(summary).slice(0, LEADING_KINDS);
  if (!kinds.length) return null;
  const rows = kinds.map(([kind, cases]) => ({
    name: kind,
    share: cases / wrongCases(summary),
    number: String(cases),
    action: narrowing({ mistake: kind }),
  }));
  return h(
    "div.kinds",
    { role: "group", "aria-label": "Kinds of mistake" },
    h("h3", null, "Kinds of mistake"),
    bars(rows),
  );
}
