// The what-ifs that a visitor can try, each as an edit of the question.

import { END } from "../viewer/word_panels.js";
import { edit, intended, isChangingPictures, isEmpty } from "./questions.js";

/**
 * @import { WhatIf } from "../viewer/api.js"
 * @import { Explorer, Place, Stroke } from "../state.js"
 */

const TYPED_FIELDS = "textarea, input:is([type=text], [type=search], [type=number])";

/**
 * Whether any of the shown models accepts it.
 * @param {Explorer} explorer @param {string} ability
 */
export function can({ view }, ability) {
  return Boolean(view?.records.some((record) => record.accepts.includes(ability)));
}

/**
 * A change that changes nothing is no step of the history.
 * @param {Explorer} explorer @param {Place} place @param {(whatIf: WhatIf) => WhatIf} change @param {Stroke} [stroke]
 */
export function tryWhatIf(explorer, place, change, stroke) {
  if (isChangingPictures(explorer)) return;
  edit(explorer, {
    place,
    stroke,
    apply(question) {
      const whatIf = change(question.whatIf);
      if (JSON.stringify(whatIf) === JSON.stringify(question.whatIf)) return question;
      return { ...question, whatIf, past: [...question.past, question.whatIf] };
    },
  });
}

/** @param {Explorer} explorer */
export function canUndo(explorer) {
  return intended(explorer).past.length > 0 && !isChangingPictures(explorer);
}

/** @param {Explorer} explorer */
export function undo(explorer) {
  edit(explorer, {
    place: "history",
    apply: (question) => ({
      ...question,
      whatIf: question.past.at(-1) ?? question.whatIf,
      past: question.past.slice(0, -1),
    }),
  });
}

/**
 * Ctrl+Z, or ⌘Z. In a field, the browser undoes the typing instead.
 * @param {KeyboardEvent} event @param {Explorer | null} explorer
 */
export function useUndoKey(event, explorer) {
  const [target] = event.composedPath();
  const isTyping = target instanceof Element && target.matches(TYPED_FIELDS);
  const isUndoKey = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "z";
  if (!isUndoKey || isTyping || !explorer || !canUndo(explorer)) return;
  event.preventDefault();
  undo(explorer);
}

/** @param {Explorer} explorer */
export function canReset(explorer) {
  return !isEmpty(intended(explorer).whatIf);
}

/** @param {Explorer} explorer */
export function reset(explorer) {
  tryWhatIf(explorer, "history", () => ({}));
}

/** @param {Explorer} explorer @param {string[]} words Those before the rival. @param {string} rival */
export function goOnFrom(explorer, words, rival) {
  const forced =
    rival === END ? { caption: words.join(" "), prefix: null } : { caption: null, prefix: [...words, rival].join(" ") };
  tryWhatIf(explorer, "rival", (whatIf) => ({ ...whatIf, ...forced }));
}

/** @param {Explorer} explorer @param {string} caption */
export function forceCaption(explorer, caption) {
  tryWhatIf(explorer, "typed", (whatIf) => ({ ...whatIf, caption, prefix: null }));
}

/** @param {Explorer} explorer @param {"empty" | "true"} base */
export function replaceMap(explorer, base) {
  tryWhatIf(explorer, "brush", (whatIf) => ({ ...whatIf, base, paint: {} }));
}

/** @param {Explorer} explorer @param {string} name @param {number | null} value Null gives it back to the detector. */
export function switchConcept(explorer, name, value) {
  tryWhatIf(explorer, "concepts", (whatIf) => {
    // It goes last, since of two words for one concept the later stands.
    const others = Object.entries(whatIf.concepts ?? {}).filter(([other]) => other !== name);
    return { ...whatIf, concepts: Object.fromEntries(value === null ? others : [...others, [name, value]]) };
  });
}
