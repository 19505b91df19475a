// A caption, word by word, with what the judge made of it. Words go by position, since one can occur twice.

import { notice } from "./controls.js";
import { h } from "./dom.js";
import { pin, pointAtWord, togglePin, unpin } from "./viewing.js";
import { percent } from "./wording.js";

/**
 * @import { CaseView, Judged, RecordView } from "./api.js"
 * @import { Attributes } from "./dom.js"
 * @import { Viewing } from "./viewing.js"
 */

// In characters. A long caption gets smaller type, and prose is set like running text.
const LONG_CAPTION = 48;
const PROSE = 170;

/** @param {RecordView} record */
export function isProse({ caption }) {
  return caption.length > PROSE;
}

/**
 * A model's warnings, and what else must stand wherever its caption does.
 * @param {RecordView} record
 */
export function noticesOf({ remarks, raw }) {
  const written =
    raw && h("details.small.raw", null, h("summary", null, "All that the model wrote"), h("p", null, raw));
  return [remarks.map(notice), written];
}

/** @param {boolean | null | undefined} mark */
function classOfMark(mark) {
  return mark === true ? "right" : mark === false ? "wrong" : "";
}

/** @param {{words: string[], marks: (boolean | null)[], reasons?: string[], shownWords?: (number | null)[]}} said */
export function markedWords({ words, marks, reasons, shownWords = [...words.keys()] }) {
  return shownWords.map((position) => [
    position === null
      ? "…"
      : h("span.said", { class: classOfMark(marks[position]), title: reasons?.[position] || null }, words[position]),
    " ",
  ]);
}

/**
 * @param {RecordView} record
 * @param {number} index The record's place in its case.
 * @param {Viewing} viewing
 * @param {{chosen: number | null, colours?: Map<number, string>, lit?: number[]}} options Each names positions.
 */
export function captionLine(record, index, viewing, { chosen, colours, lit }) {
  if (!record.words.length) return h("p.caption.empty", null, "The caption is empty.");
  const words = record.words.map((word, position) => {
    const probability = record.probabilities?.[position];
    const colour = colours?.get(position);
    const classes = [
      classOfMark(record.marks[position]),
      position === chosen && "chosen",
      colour && "noun",
      lit?.includes(position) && "lit",
    ];
    return h(
      "button.word",
      {
        ...wordListeners(viewing, index, position),
        class: classes.filter(Boolean).join(" "),
        style: colour && `--colour:${colour}`,
        title: record.reasons[position] || null,
        tabindex: position === (chosen ?? 0) ? 0 : -1,
        "aria-pressed": viewing.isPinned && position === chosen,
        "aria-description": probability === undefined ? null : `${percent(probability)} probable`,
      },
      h("span.said", null, word),
      probability !== undefined && h("span.sureness", { style: `--share:${100 * probability}%` }),
    );
  });
  return h(
    "div.caption",
    {
      role: "toolbar",
      "aria-label": `Caption by ${record.title}`,
      class: isProse(record) ? "long prose" : record.caption.length > LONG_CAPTION && "long",
    },
    words.map((word) => [word, " "]),
  );
}

/** @param {Viewing} viewing @param {number} record @param {number} position @returns {Attributes} */
export function wordListeners(viewing, record, position) {
  function leave() {
    viewing.isOnWord = false;
  }
  return {
    type: "button",
    "data-position": position,
    // Not on entering: a word that slides under a resting pointer has not been pointed at.
    onpointermove: (event) => event.pointerType !== "touch" && pointAtWord(viewing, record, position),
    onfocus: (event) => event.currentTarget.matches(":focus-visible") && pointAtWord(viewing, record, position),
    onpointerleave: leave,
    onblur: leave,
    onclick: () => togglePin(viewing, record, position),
    onkeydown(event) {
      if (event.key === "Escape" && viewing.isPinned) {
        event.preventDefault();
        unpin(viewing);
      }
      if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
      event.preventDefault();
      const isForward = event.key === "ArrowRight";
      const neighbour = isForward ? event.currentTarget.nextElementSibling : event.currentTarget.previousElementSibling;
      if (!(neighbour instanceof HTMLElement)) return;
      const next = Number(neighbour.dataset.position); // a long caption's tiles pass over words
      neighbour.focus();
      if (viewing.isPinned) pin(viewing, record, next);
      else pointAtWord(viewing, record, next);
    },
  };
}

/**
 * Where nothing is known to be true, a caption that is not judged needs no remark.
 * @param {CaseView} view @param {RecordView} record
 */
export function hasVerdict(view, record) {
  const hasTruth = view.references.length > 0 || view.change !== "" || view.boxes.some((boxes) => boxes.length > 0);
  return hasTruth || record.wasLookedAt || record.cutOff || record.outcome !== "not judged";
}

/** @param {Judged} judged */
export function verdictBadge({ outcome, label, mistakes, reason }) {
  const mistake = mistakes[0] === "overruled" ? "wrong, by your verdict" : (mistakes[0] ?? "wrong");
  const text = label === "right" ? "✓ right" : outcome === "wrong" ? `✗ ${mistake}` : label;
  return h("span.badge", { class: label.replaceAll(" ", "-"), title: reason }, text);
}

/**
 * What is known of a mistake, beyond the badge.
 * @param {Judged & {looked: string, causes: string[], flat: boolean}} judged
 */
export function flags({ mistakes, cutOff, looked, causes, flat }) {
  const hints = [...new Set(causes.some(Boolean) ? causes : [looked])].filter(Boolean).map((cause) => `${cause}?`);
  const texts = [...mistakes.slice(1), cutOff && "cut off", ...hints, flat && "flat map"];
  return texts.map((text) => text && h("span.badge", null, text));
}
