// The open case, with the visitor's notes on it, and the keys that step through the cases.

import { explorerView, figureExports, mapTest, mapTestButton } from "../demo/explorer.js";
import { isEmpty, problemAt } from "../demo/questions.js";
import { popUp, problem, statusOf } from "../parts.js";
import { state } from "../state.js";
import { button, field, menu, row } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { listed } from "../viewer/wording.js";
import { editNote, exportAllNotes, noteOn, synchronize } from "./notes.js";
import { neighbour, openNoteKey, placeOf, stepToCase } from "./ranking.js";

/**
 * @import { CaseView, Note } from "../viewer/api.js"
 * @typedef {NonNullable<Note["verdicts"]>[string] | ""} Verdict Empty leaves it to the judge.
 */

const TAG_CHARACTERS = 500;
const MOST_NOTE_ROWS = 4;
/** @type {Record<string, -1 | 1 | undefined>} */
const STEPS = { j: 1, ArrowRight: 1, k: -1, ArrowLeft: -1 };
/** @type {[Verdict, string][]} */
const VERDICTS = [
  ["", "the judge's"],
  ["right", "right"],
  ["wrong", "wrong"],
  ["not judged", "not judged"],
];

/** @param {KeyboardEvent} event @param {HTMLElement} root */
export function useCaseKey(event, root) {
  const { tab, errors } = state;
  const [target] = event.composedPath();
  // In a menu these keys would change the choice, so they step through the cases there too.
  const isTyping = target instanceof Element && target.matches("textarea, input:not([type=checkbox])");
  const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
  if (tab !== "errors" || errors.section !== "cases" || isTyping || isTaken) return;
  const step = STEPS[event.key];
  if (step && (errors.caseId || event.key === "j")) {
    event.preventDefault();
    stepToCase(step);
  } else if (event.key === "Escape" && errors.caseId) {
    closeCase(root);
  }
}

/** @param {ParentNode} root */
function closeCase(root) {
  const opener = /** @type {HTMLElement | null} */ (root.querySelector(".opener[aria-current=true]"));
  Object.assign(state.errors, { caseId: "", seeksCase: false });
  requestAnimationFrame(() => opener?.focus());
}

export function openCase() {
  const { explorer, caseId, run, ranking } = state.errors;
  const { subject } = explorer.question;
  const isShown = subject.run === run && subject.case === caseId;
  const place = placeOf(caseId);
  /** @param {HTMLElement} element */
  function created(element) {
    element.focus({ preventScroll: true });
    element.closest(".ranking")?.scrollIntoView({ block: "start" });
  }
  const close = h(
    "button.button",
    { type: "button", onclick: (event) => closeCase(/** @type {ShadowRoot} */ (event.currentTarget.getRootNode())) },
    "Close",
  );
  const heading = row(
    h("h2", { key: caseId, created: (title) => title.scrollIntoView({ block: "nearest" }) }, caseId),
    ranking.status === "fresh" &&
      h(
        "span.small",
        null,
        place === null ? "not on this page of the list" : `${place + 1} of ${ranking.reply?.summary.cases}`,
      ),
    h("span.spacer"),
    button(["Previous", h("kbd", { "aria-hidden": true }, "K")], () => stepToCase(-1), {
      enabled: neighbour(-1) !== undefined,
    }),
    button(["Next", h("kbd", { "aria-hidden": true }, "J")], () => stepToCase(1), {
      enabled: neighbour(1) !== undefined,
    }),
    mapTestButton(explorer),
    popUp("Figure of this case", "Figure", caseFigure, { enabled: isShown }),
    close,
  );
  // The last case may stay, dimmed, while this one is on its way; but never in its place.
  const hasFailed = !isShown && !explorer.pending.length;
  return h(
    "section.stack.case",
    { "aria-label": "The open case", tabindex: -1, created },
    heading,
    !hasFailed && noteEditor(openNoteKey(), isShown ? explorer.view : null),
    hasFailed ? problemAt(explorer, "pictures") : explorerView(explorer),
    isShown && mapTest(explorer),
  );
}

function caseFigure() {
  const { explorer } = state.errors;
  const hasOthers = (explorer.view?.records.length ?? 0) > 2;
  const advice = "For a figure of just the chosen and the compared model, tick this case and use Export.";
  return [hasOthers && h("p.small", null, advice), figureExports(explorer)];
}

/**
 * It stands above the pictures, so that it is in view however long the case is.
 * @param {string} key @param {CaseView | null} view Null while the case is on its way.
 */
function noteEditor(key, view) {
  const { errors, setup } = state;
  if (!key) return statusOf(errors.noteKey, "Reading your notes…");
  const note = noteOn(key);
  const shownTags = errors.typedTags?.key === key ? errors.typedTags.text : note.tags.join(", ");
  const tags = h("input", {
    type: "text",
    maxlength: TAG_CHARACTERS,
    placeholder: "one, two",
    value: shownTags,
    oninput({ currentTarget: { value } }) {
      const before = errors.typedTags?.key === key ? tagsIn(errors.typedTags.text) : note.tags;
      changeTags(key, before, tagsIn(value));
      errors.typedTags = { key, text: value };
    },
    onfocus: synchronize,
    onblur() {
      errors.typedTags = null;
    },
  });
  let shownText = note.text;
  const text = h("textarea", {
    rows: Math.min(note.text.split("\n").length, MOST_NOTE_ROWS),
    maxlength: setup.limits.note - TAG_CHARACTERS,
    value: shownText,
    oninput({ currentTarget: { value } }) {
      editNote(key, { field: "text", before: shownText, after: value });
      shownText = value; // the next key may come before the next drawing
    },
  });
  return h(
    "div.card.stack.notes",
    { key, role: "group", "aria-label": "Your notes" },
    row(view && verdictMenus(key, view), field("Tags", tags), field("Note", text)),
    savedSign(key),
    errors.notebook.problem &&
      row(problem(errors.notebook.problem, synchronize), button("Export the notes", exportAllNotes)),
  );
}

/** @param {string} text */
function tagsIn(text) {
  return text
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
}

/**
 * Only those that the visitor added or took away, so that another's stay.
 * @param {string} key @param {string[]} before @param {string[]} after
 */
function changeTags(key, before, after) {
  for (const tag of before) {
    if (!after.includes(tag)) editNote(key, { field: "tag", tag, present: false });
  }
  for (const tag of after) {
    if (!before.includes(tag)) editNote(key, { field: "tag", tag, present: true });
  }
}

/** @param {string} key */
function savedSign(key) {
  const { saved, unsaved, problem: failure } = state.errors.notebook;
  let text = "";
  if (unsaved.some(({ edit }) => edit.key === key)) text = failure ? "Not saved" : "Saving…";
  else if (key in saved) text = state.setup.public ? "Saved in this browser" : "Saved on this computer";
  return h("span.small.saved", { role: "status" }, text);
}

/**
 * A verdict belongs to a stored caption, so there is none to give while a what-if's is shown.
 * @param {string} key @param {CaseView} view
 */
function verdictMenus(key, { records }) {
  if (!isEmpty(state.errors.explorer.question.whatIf))
    return h("span.small", null, "Reset the what-if to give a verdict.");
  const verdicts = new Map(Object.entries(noteOn(key).verdicts ?? {}));
  return [...new Set(records.map(({ caption }) => caption))].map((caption) => {
    const label = `Verdict on ${listed(records.filter((record) => record.caption === caption).map(({ title }) => title))}`;
    /** @param {Verdict} verdict */
    const give = (verdict) => editNote(key, { field: "verdict", caption, verdict: verdict || null });
    return field(label, menu(label, VERDICTS, verdicts.get(caption) ?? "", give));
  });
}
