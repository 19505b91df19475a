// A run made from the visitor's own files. What it would hold is shown before any model runs.

import { dropTarget, fileButton, statusOf, taskStatus } from "../parts.js";
import { ask, follow, fresh, perform, upload } from "../server.js";
import { newFetched, state } from "../state.js";
import { button, field, menu, row, segments, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { counted, listed } from "../viewer/wording.js";
import { openNewRun, rememberRun } from "./ranking.js";

/**
 * @import { PlannedCase, RunPlan } from "../viewer/api.js"
 * @typedef {{label: string, pairs: boolean, models: string[]}} Kind
 */

/** @type {["neighbours" | "halves", string][]} */
const PAIRINGS = [
  ["neighbours", "1a with 1b"],
  ["halves", "First half with second"],
];

const runPlan = newFetched("plan_run");

/** @returns {Record<string, Kind>} */
function kinds() {
  const { suited, models, asPrinted } = state.setup;
  const ours = [...suited.photos, ...suited.photoPairs, ...suited.scenePairs, ...asPrinted.flat()];
  const theirs = models
    .filter(({ name }) => !ours.includes(name))
    .flatMap(({ name, pictures }) =>
      pictures.map((count) => {
        const label = count === pictures[0] ? `For ${name}` : `Pairs for ${name}`;
        return [label, { label, pairs: count === 2, models: [name] }];
      }),
    );
  return {
    photos: { label: "Single photos", pairs: false, models: suited.photos },
    photoPairs: { label: "Pairs of photos", pairs: true, models: suited.photoPairs },
    scenePairs: { label: "Pairs of rendered scenes", pairs: true, models: suited.scenePairs },
    ...Object.fromEntries(theirs),
    predictedPhotos: { label: "Single photos, with my predictions alone", pairs: false, models: [] },
    predictedPairs: { label: "Pairs, with my predictions alone", pairs: true, models: [] },
  };
}

function planRequest() {
  const { files, kind, pairing } = state.ownRun;
  return { uploads: files.map(({ path }) => path), pairs: kinds()[kind].pairs, pairing };
}

export function followOwnRun() {
  follow(runPlan, state.ownRun.files.length ? planRequest() : null);
}

/**
 * A file takes the place of an earlier one of its name. One that is refused does not cost the others their upload.
 * @param {File[]} files
 */
function addFiles(files) {
  const { ownRun } = state;
  const most = state.setup.limits.files;
  perform(ownRun.uploading, "Uploading…", async () => {
    const total = new Set([...ownRun.files, ...files].map(({ name }) => name)).size;
    if (total > most) throw new Error(`A run here takes up to ${most} files, not ${total}.`);
    const namesake = files.find((file, n) => files.findIndex(({ name }) => name === file.name) < n);
    if (namesake) throw new Error(`Two files are called ${namesake.name}. Rename one.`);
    const added = [];
    const refusals = [];
    for (const [n, file] of files.entries()) {
      ownRun.uploading.message = `Uploading ${n + 1} of ${files.length}…`;
      try {
        const [path] = await upload([file]);
        added.push({ name: file.name, path });
      } catch (error) {
        refusals.push(/** @type {Error} */ (error).message);
      }
    }
    keepFiles([...new Map([...ownRun.files, ...added].map((file) => [file.name, file])).values()]);
    if (refusals.length) throw new Error(refusals.join(" "));
    return "";
  });
}

/** @param {typeof state.ownRun.files} files */
function keepFiles(files) {
  const { ownRun } = state;
  ownRun.files = files;
  for (const task of [ownRun.uploading, ownRun.running]) {
    if (!task.isRunning) Object.assign(task, { problem: "", message: "" }); // it was about the files as they were
  }
}

function run() {
  const { ownRun } = state;
  const request = { ...planRequest(), models: kinds()[ownRun.kind].models };
  perform(ownRun.running, "Running the models…", async () => {
    const made = await ask("upload_run", request, { job: ownRun.running.job });
    rememberRun(made.run, made.title);
    // A visitor who has gone elsewhere meanwhile is not pulled away.
    if (state.errors.section !== "own") return `Done. “${made.title}” is in the Run menu of Ranked cases.`;
    openNewRun(made);
    return "";
  });
}

export function ownRunView() {
  const { ownRun } = state;
  const all = kinds();
  /** @type {[string, string][]} */
  const options = Object.entries(all).map(([key, { label }]) => [key, label]);
  const plan = fresh(runPlan);
  const fileChips = ownRun.files.map(({ name }) => {
    const remove = () => keepFiles(ownRun.files.filter((file) => file.name !== name));
    return button(`${name} ✕`, remove, { key: name, class: "chip", "aria-label": `Remove ${name}` });
  });
  return h(
    "div.card.stack.own-run",
    dropTarget("own run", addFiles),
    h("h2", null, "Rank the captions of your own pictures"),
    h(
      "ul.help",
      null,
      h(
        "li",
        null,
        "For references, add a CSV with the columns image and caption (or before, after and caption), COCO's JSON, or a .txt named like each photo.",
      ),
      h(
        "li",
        null,
        "To rank another model too, add its COCO results file. With words, probabilities and maps, it gets the same viewer as ours.",
      ),
    ),
    small(
      state.setup.public
        ? `This host deletes your files and their run after ${state.setup.limits.minutes} minutes. You can download the run before then.`
        : "The run is kept on this computer, with copies of your files, until you delete it.",
    ),
    row(
      field("They are", menu("They are", options, ownRun.kind, setter(ownRun, "kind"))),
      all[ownRun.kind].pairs && [
        h("span.small", null, "Names with “before” and “after” pair up. Others, in name order:"),
        segments("Pairing", PAIRINGS, ownRun.pairing, setter(ownRun, "pairing")),
      ],
    ),
    h(
      "div.slot.empty",
      null,
      fileButton("Choose files", addFiles, { multiple: true }),
      small(`or drop up to ${state.setup.limits.files} here`),
    ),
    taskStatus(ownRun.uploading),
    fileChips.length > 0 &&
      h(
        "div.chips",
        null,
        fileChips,
        button("Remove all", () => keepFiles([]), { class: "quiet" }),
      ),
    statusOf(runPlan, "Reading the files…"),
    plan && planView(plan, all[ownRun.kind]),
    taskStatus(ownRun.running),
  );
}

/** @param {RunPlan} plan @param {Kind} kind */
function planView({ cases, predictions, notices }, { pairs }) {
  const { running, uploading } = state.ownRun;
  const withReferences = cases.filter(({ references }) => references).length;
  const facts = [
    withReferences > 0 && `${withReferences} with references.`,
    withReferences < cases.length && withoutReferences(),
    predictions.length > 0 && `Predictions: ${listed(predictions)}.`,
  ];
  const enabled = !running.isRunning && !uploading.isRunning;
  return [
    h("ul.planned", { "aria-label": "What will be run" }, cases.map(plannedCase)),
    notices.map((notice) => h("p.notice", null, notice)),
    row(
      button(`Run ${counted(cases.length, pairs ? "pair" : "photo")}`, run, { class: "primary", enabled }),
      small(facts.filter(Boolean).join(" ")),
    ),
  ];
}

function withoutReferences() {
  const { canLook, gigabytes } = state.setup.looking;
  if (!canLook) return "Without references, little can be judged.";
  const download = gigabytes ? ` Its two models, of ${gigabytes} GB, are downloaded first.` : "";
  return `Where there are no references, the judge looks at the picture, which takes some seconds for each.${download}`;
}

/** @param {PlannedCase} planned */
function plannedCase({ pictures, thumbnails, problem }) {
  const images = thumbnails.map(({ url }) => h("img", { src: url, alt: "" }));
  return h(
    "li",
    null,
    h("div", null, images),
    h("span.small", null, pictures.join(" → ")),
    problem && h("span.notice", null, problem),
  );
}
