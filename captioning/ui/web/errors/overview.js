// The top of the Errors tab: which run and models, and the main finding about them.

import { bars, button, field, menu, notice, row, small } from "../../../views/web/controls.js";
import { h } from "../../../views/web/dom.js";
import { setter } from "../../../views/web/store.js";
import { comparisonFinding, finding, measures, mistakeKinds, wrongCases } from "../../../views/web/summary.js";
import { perform } from "../fetched.js";
import { fileButton, taskStatus } from "../parts.js";
import { ask, upload } from "../server.js";
import { state } from "../state.js";
import { changeFilter, openNewRun, openRun, rememberRun, titleIn } from "./bench.js";
import { narrowing, slicePanels } from "./slices.js";

/** @import { OpenedRun, Ranking, Summary } from "../../../views/web/api.js" */

const LEADING_KINDS = 5;
const OUTCOMES = /** @type {const} */ (["fixed", "broken", "unchanged"]);

/** @param {OpenedRun | undefined} run */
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

/**
 * They go into a copy of the run, which opens with them set against its first model.
 * @param {File[]} files COCO results, and any .npy files that they name.
 */
function addPredictions(files) {
  const { errors } = state;
  const { run, adding } = errors;
  if (adding.isRunning) return;
  perform(adding, "Adding the predictions…", async () => {
    const most = state.setup.limits.files;
    if (files.length > most) throw new Error(`Choose up to ${most} files, not ${files.length}.`);
    const uploads = [];
    for (const file of files) uploads.push(...(await upload([file])));
    const made = await ask("add_predictions", { run, uploads }, { job: adding.job });
    rememberRun(made.run, made.title);
    if (errors.run !== run) return "";
    openNewRun(made);
    Object.assign(errors.filter, { model: made.models.at(-1), against: made.models[0] });
    return "";
  });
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
    h(
      "div.overview",
      null,
      h(
        "div.stack",
        null,
        small(scope),
        h("h2.finding", null, finding(summary, titleIn(run, filter.model))),
        summary.comparison && comparison(summary.comparison, titleIn(run, filter.against)),
        measures(summary, run.chairProtocol),
        run.notices.map(notice),
      ),
      h(
        "div.stack",
        null,
        leadingKinds(summary),
        button([errors.showsSlices ? "Hide the slices" : "All slices", h("span.icon.down")], toggle, {
          class: "quiet",
          "aria-expanded": errors.showsSlices,
        }),
      ),
    ),
    errors.showsSlices && slicePanels(ranking.summary),
  ];
}

/** @param {NonNullable<Summary["comparison"]>} counts @param {string} other */
function comparison(counts, other) {
  const buttons = OUTCOMES.map((outcome) =>
    h("button.button.chip", narrowing({ outcome }), `${counts[outcome]} ${outcome}`),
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
