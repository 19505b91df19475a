// The open case, with the visitor's notes on it, and the keys that step through the cases.

import { button, field, menu, row } from "../../../views/web/controls.js";
import { h } from "../../../views/web/dom.js";
import { listed } from "../../../views/web/wording.js";
import { problemAt } from "../explorer/messages.js";
import { isEmpty } from "../explorer/questions.js";
import { explorerView, figureExports, mapTest, mapTestButton } from "../explorer/view.js";
import { popUp, problem } from "../parts.js";
import { state } from "../state.js";
import { neighbour, placeOf, stepToCase } from "./bench.js";
import { noteOn, save, writeNote } from "./notes.js";

/**
 * @import { CaseView, Note } from "../../../views/web/api.js"
 * @import { Notebook } from "./state.js"
 * @typedef {NonNullable<Note["verdicts"]>[string] | ""} Verdict Empty leaves it to the judge.
 */

const TAG_CHARACTERS = 500;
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
  const isTyping = target instanceof Element && target.matches("textarea, select, input:not([type=checkbox])");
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

/** @param {Notebook} notebook */
export function openCase(notebook) {
  const { explorer, caseId, run, ranking } = state.errors;
  const { subject } = explorer.question;
  const isShown = subject.run === run && subject.case === caseId;
  const place = placeOf(caseId);
  /** @param {HTMLElement} element */
  function created(element) {
    element.focus({ preventScroll: true });
    element.closest(".bench")?.scrollIntoView({ block: "start" });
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
      enabled: neighbour(-1) !== null,
    }),
    button(["Next", h("kbd", { "aria-hidden": true }, "J")], () => stepToCase(1), { enabled: neighbour(1) !== null }),
    mapTestButton(explorer),
    popUp("Figure of this case", "Figure", () => figureExports(explorer), { enabled: isShown }),
    close,
  );
  // The last case may stay, dimmed, while this one is on its way; but never in its place.
  const hasFailed = !isShown && !explorer.pending.length;
  return h(
    "section.stack.case",
    { "aria-label": "The open case", tabindex: -1, created },
    heading,
    hasFailed ? problemAt(explorer, "pictures") : explorerView(explorer),
    isShown && [explorer.view && noteEditor(notebook, explorer.view), mapTest(explorer)],
  );
}

/** @param {Notebook} notebook @param {CaseView} view */
function noteEditor(notebook, view) {
  const { errors, setup } = state;
  const caseId = view.id;
  const note = noteOn(notebook, caseId);
  const tags = h("input", {
    type: "text",
    maxlength: TAG_CHARACTERS,
    placeholder: "separated by commas",
    value: errors.typedTags?.caseId === caseId ? errors.typedTags.text : note.tags.join(", "),
    oninput({ currentTarget: { value: text } }) {
      errors.typedTags = { caseId, text };
      const typed = text.split(",").map((tag) => tag.trim());
      writeNote(notebook, caseId, { tags: [...new Set(typed)].filter(Boolean) });
    },
    onblur() {
      errors.typedTags = null;
    },
  });
  const text = h("textarea", {
    rows: 2,
    maxlength: setup.limits.note - TAG_CHARACTERS,
    value: note.text,
    oninput: (event) => writeNote(notebook, caseId, { text: event.currentTarget.value }),
  });
  return h(
    "div.card.stack.notes",
    { key: caseId, role: "group", "aria-label": "Your notes" },
    row(verdictMenus(notebook, view), field("Tags", tags), h("span.spacer"), savedSign(notebook, caseId)),
    field("Note", text),
    problem(notebook.problem, () => save(notebook)),
  );
}

/** @param {Notebook} notebook @param {string} caseId */
function savedSign({ saved, unsaved, problem: failure }, caseId) {
  let text = "";
  if (Object.hasOwn(unsaved, caseId)) text = failure ? "Not saved" : "Saving…";
  else if (Object.hasOwn(saved, caseId)) text = state.setup.public ? "Saved in this browser" : "Saved on this computer";
  return h("span.small", { role: "status" }, text);
}

/**
 * A verdict belongs to a stored caption, so there is none to give while a what-if's is shown.
 * @param {Notebook} notebook @param {CaseView} view
 */
function verdictMenus(notebook, { id, records }) {
  if (!isEmpty(state.errors.explorer.question.whatIf))
    return h("span.small", null, "Reset the what-if to give a verdict.");
  const verdicts = new Map(Object.entries(noteOn(notebook, id).verdicts ?? {}));
  return [...new Set(records.map(({ caption }) => caption))].map((caption) => {
    const label = `Verdict on ${listed(records.filter((record) => record.caption === caption).map(({ title }) => title))}`;
    /** @param {Verdict} verdict */
    function give(verdict) {
      if (verdict) verdicts.set(caption, verdict);
      else verdicts.delete(caption);
      writeNote(notebook, id, { verdicts: Object.fromEntries(verdicts) });
    }
    return field(label, menu(label, VERDICTS, verdicts.get(caption) ?? "", give));
  });
}
