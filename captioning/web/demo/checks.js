// Checking the shown captions against their pictures. The check follows the answer, and never holds it up.

import { statusOf } from "../parts.js";
import { follow, fresh } from "../server.js";
import { keyOf, newFetched, state } from "../state.js";
import { button } from "../viewer/controls.js";
import { h, remembered } from "../viewer/dom.js";
import { percent } from "../viewer/wording.js";
import { isChangingPictures, requestFor } from "./questions.js";

/**
 * @import { CaseView, Checked, Judged, RecordView } from "../viewer/api.js"
 * @import { Explorer } from "../state.js"
 */

const LITTLE_SUPPORT = 0.15;

const checkFor = remembered((/** @type {Explorer} */ _) => newFetched("check"));

/**
 * Once asked for, it goes on by itself. A run's verdicts are its stored ones, so there it is asked for case by case.
 * @param {Explorer} explorer
 */
function wantsCheck({ question: { subject }, checkedCase }) {
  return subject.run ? checkedCase === keyOf(subject) : state.checksByItself;
}

/** @param {Explorer} explorer */
function toggleCheck(explorer) {
  const { subject } = explorer.question;
  if (subject.run) explorer.checkedCase = wantsCheck(explorer) ? "" : keyOf(subject);
  else state.checksByItself = !state.checksByItself;
}

/** @param {Explorer} explorer */
export function followCheck(explorer) {
  const records = explorer.view?.records.filter(({ mayBeChecked }) => mayBeChecked) ?? [];
  const captions = records.map(({ name, words, cutOff, probabilities, prior, edits }) => ({
    name,
    words,
    cutOff,
    ...(edits.length ? {} : { probabilities, prior }), // a forced word is no habit of the model's
  }));
  const isWanted = wantsCheck(explorer) && captions.length > 0 && !isChangingPictures(explorer);
  follow(checkFor(explorer), isWanted ? { ...requestFor(explorer.question), captions } : null);
}

/** @param {Explorer} explorer */
export function isChecked(explorer) {
  return fresh(checkFor(explorer)) !== null;
}

/**
 * The explorer's answer, with the verdicts of its check once that is here.
 * @param {Explorer} explorer
 */
export function checkedView(explorer) {
  const reply = fresh(checkFor(explorer));
  return explorer.view && reply ? withChecks(explorer.view)(reply) : explorer.view;
}

// The same object at each drawing, since what is drawn from a record is remembered by that record.
const withChecks = remembered((/** @type {CaseView} */ view) =>
  remembered((/** @type {Checked} */ { verdicts, remarks, causes }) => {
    const records = view.records.map((record) => ({
      ...record,
      ...verdicts[record.name],
      causes: causes[record.name]?.map((cause, position) => cause || record.causes[position]) ?? record.causes,
      remarks: [...record.remarks, ...(remarks[record.name] ?? [])],
    }));
    return { ...view, records };
  }),
);

/**
 * @param {Explorer} explorer
 * @param {RecordView} record As it was before any check.
 * @param {boolean} isFirst Only one of several captions tells how the check is going.
 */
export function checkButton(explorer, record, isFirst) {
  const { canLook, gigabytes } = state.setup.looking;
  if (!(canLook && record.mayBeChecked && record.words.length)) return null;
  const isOn = wantsCheck(explorer);
  const download = gigabytes > 0 && `The first check of your own downloads two models, of ${gigabytes} GB.`;
  const verdict = fresh(checkFor(explorer))?.verdicts[record.name];
  const hint = isOn ? verdict && inBrief(verdict, Boolean(explorer.question.subject.run)) : isFirst && download;
  return h(
    "div.row.check",
    null,
    button("Check against the picture", () => toggleCheck(explorer), { class: "chip", "aria-pressed": isOn }),
    (isFirst && statusOf(checkFor(explorer), "Looking…")) || (hint && h("span.small", null, hint)),
  );
}

/** @param {Judged} verdict @param {boolean} isOfARun */
function inBrief({ outcome, reason, support }, isOfARun) {
  const isWeak = outcome !== "wrong" && support !== null && support < LITTLE_SUPPORT;
  const weak = isWeak && `But the picture gives the whole caption little support: ${percent(support)}.`;
  return [reason, weak, isOfARun && "The run keeps its own verdict."].filter(Boolean).join(" ");
}
