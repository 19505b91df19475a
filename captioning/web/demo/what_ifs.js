// What-ifs: each as an edit of the question, the brushes, the panel that offers them, and what is said of them.

import { textForm } from "../parts.js";
import { button, panel, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { cellAt, centreOf } from "../viewer/grid.js";
import { markedLayer } from "../viewer/layers.js";
import { END } from "../viewer/word_panels.js";
import { percent, quoted } from "../viewer/wording.js";
import { edit, intended, isChangingPictures, isEmpty, problemAt, uneditedRecords } from "./questions.js";

/**
 * @import { RecordView, WhatIf } from "../viewer/api.js"
 * @import { BrushName, Explorer, Place, Stroke } from "../state.js"
 * @import { Brush } from "../viewer/stage.js"
 */

const TYPED_FIELDS = "textarea, input:is([type=text], [type=search], [type=number])";
/** @type {Record<BrushName, {label: string, needs: string, hint: string}>} */
export const BRUSHES = {
  paint: { label: "Paint the map", needs: "changed", hint: "Draw over cells to mark them as changed." },
  erase: { label: "Erase", needs: "changed", hint: "Draw over cells to mark them as unchanged." },
  hide: { label: "Hide cells", needs: "hidden", hint: "Draw over cells to hide them from the model." },
  show: { label: "Show again", needs: "hidden", hint: "Draw over hidden cells to give them back." },
};
const SHOWN_CONCEPTS = 7;
const QUARREL = 2; // a rival must be so many times likelier than a forced word
const ORDER = "It expects changes in its own order: added, gone, moved, changed in place, and the larger first.";
const LEAST_PROBABILITY = 1e-4; // replies are rounded to this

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
function tryWhatIf(explorer, place, change, stroke) {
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
function canUndo(explorer) {
  return intended(explorer).past.length > 0 && !isChangingPictures(explorer);
}

/** @param {Explorer} explorer */
function undo(explorer) {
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
function canReset(explorer) {
  return !isEmpty(intended(explorer).whatIf);
}

/** @param {Explorer} explorer */
function reset(explorer) {
  tryWhatIf(explorer, "history", () => ({}));
}

/** @param {Explorer} explorer @param {string[]} words Those before the rival. @param {string} rival */
export function goOnFrom(explorer, words, rival) {
  const forced =
    rival === END ? { caption: words.join(" "), prefix: null } : { caption: null, prefix: [...words, rival].join(" ") };
  tryWhatIf(explorer, "rival", (whatIf) => ({ ...whatIf, ...forced }));
}

/** @param {Explorer} explorer @param {string} caption */
function forceCaption(explorer, caption) {
  tryWhatIf(explorer, "typed", (whatIf) => ({ ...whatIf, caption, prefix: null }));
}

/** @param {Explorer} explorer @param {"empty" | "true"} base */
function replaceMap(explorer, base) {
  tryWhatIf(explorer, "brush", (whatIf) => ({ ...whatIf, base, paint: {} }));
}

/** @param {Explorer} explorer @param {string} name @param {number | null} value Null gives it back to the detector. */
function switchConcept(explorer, name, value) {
  tryWhatIf(explorer, "concepts", (whatIf) => {
    // It goes last, since of two words for one concept the later stands.
    const others = Object.entries(whatIf.concepts ?? {}).filter(([other]) => other !== name);
    return { ...whatIf, concepts: Object.fromEntries(value === null ? others : [...others, [name, value]]) };
  });
}

// Drawing on the pictures. Strokes are kept on one grid, whichever model's picture they were made on.

/** @param {Explorer} explorer */
function offeredBrushes(explorer) {
  const names = /** @type {BrushName[]} */ (Object.keys(BRUSHES));
  const hasGrid = explorer.view?.records.some((record) => record.grid);
  return hasGrid ? names.filter((name) => can(explorer, BRUSHES[name].needs)) : [];
}

/**
 * The changed map comes to the front, so that the paint can be seen.
 * @param {Explorer} explorer @param {BrushName | null} name
 */
export function takeBrush(explorer, name) {
  explorer.brush = name;
  if (!name || BRUSHES[name].needs !== "changed") return;
  explorer.viewing.map = "changed";
  if (explorer.viewing.style === "off") explorer.viewing.style = "spotlight";
}

/** @param {Explorer} explorer @param {RecordView} record @param {number} side @returns {Brush | undefined} */
export function brushOn(explorer, record, side) {
  const { brush } = explorer;
  const shownGrid = record.grid;
  if (!brush || !shownGrid || !record.accepts.includes(BRUSHES[brush].needs)) return undefined;
  const grid = intended(explorer).whatIf.grid ?? shownGrid;
  return {
    extend(cells) {
      const first = side * grid[0] * grid[1];
      const reached = cells.map((cell) => first + cellAt(centreOf(cell, shownGrid), grid));
      explorer.stroke = { brush, grid, cells: [...new Set([...(explorer.stroke?.cells ?? []), ...reached])] };
    },
    finish() {
      const { stroke } = explorer;
      explorer.stroke = null;
      if (stroke) tryWhatIf(explorer, "brush", (whatIf) => withStroke(whatIf, stroke), stroke);
    },
    cancel() {
      explorer.stroke = null;
    },
  };
}

/** @param {WhatIf} whatIf @param {Stroke} stroke @returns {WhatIf} */
function withStroke(whatIf, { brush, grid, cells }) {
  if (BRUSHES[brush].needs === "changed") {
    const painted = Object.fromEntries(cells.map((cell) => [cell, brush === "paint" ? 1 : 0]));
    return { ...whatIf, grid, paint: { ...whatIf.paint, ...painted } };
  }
  const others = (whatIf.hidden ?? []).filter((cell) => !cells.includes(cell));
  return { ...whatIf, grid, hidden: brush === "hide" ? [...others, ...cells] : others };
}

/**
 * The stroke under way, and those that the model has yet to answer.
 * @param {Explorer} explorer @param {RecordView} record @param {number} side
 */
export function strokeLayers({ pending, stroke: current }, record, side) {
  return [...pending.map(({ stroke }) => stroke), current].map((stroke) => {
    if (!stroke || !record.accepts.includes(BRUSHES[stroke.brush].needs)) return null;
    const count = stroke.grid[0] * stroke.grid[1];
    const cells = stroke.cells.filter((cell) => Math.floor(cell / count) === side).map((cell) => cell % count);
    return markedLayer(`stroke.${stroke.brush}`, { grid: stroke.grid, cells: [cells] }, 0);
  });
}

// The controls for the what-ifs that the shown models accept.

/** @param {Explorer} explorer */
export function whatIfPanel(explorer) {
  const brushes = offeredBrushes(explorer);
  if (!(brushes.length || can(explorer, "concepts") || can(explorer, "caption"))) return null;
  const brushButtons = brushes.map((name) => {
    const isInHand = explorer.brush === name;
    return button(BRUSHES[name].label, () => takeBrush(explorer, isInHand ? null : name), { "aria-pressed": isInHand });
  });
  const wholeMaps = can(explorer, "changed") && [
    button("Empty the map", () => replaceMap(explorer, "empty")),
    explorer.view?.change && button("True map", () => replaceMap(explorer, "true")),
  ];
  const caption = {
    label: "Type a caption",
    action: "Force it",
    value: explorer.typed.caption,
    type: setter(explorer.typed, "caption"),
    send: (/** @type {string} */ text) => forceCaption(explorer, text),
  };
  return h(
    "div.what-if",
    null,
    panel(
      "What if…",
      "",
      brushes.length > 0 && h("div.two-columns", null, brushButtons, wholeMaps),
      problemAt(explorer, "brush"),

      can(explorer, "concepts") && conceptSwitches(explorer),
      can(explorer, "caption") && textForm(caption),
      problemAt(explorer, "typed"),
    ),
  );
}

/** @param {Explorer} explorer */
function conceptSwitches(explorer) {
  const switched = new Map(Object.entries(explorer.question.whatIf.concepts ?? {}));
  const detected = explorer.view?.records.find((record) => record.detected)?.detected ?? [];
  const chips = [...new Map([...switched, ...detected.slice(0, SHOWN_CONCEPTS)])].map(([name, share]) => {
    const value = switched.get(name);
    const isSwitched = value !== undefined;
    const setting = isSwitched ? (value ? "on" : "off") : percent(share);
    return button(
      [name, " ", h("span.small", null, setting)],
      () => switchConcept(explorer, name, isSwitched ? null : 0),
      {
        key: name,
        class: "chip",
        "aria-pressed": isSwitched,
        title: isSwitched ? "Give it back to the detector" : "Switch it off",
      },
    );
  });
  const another = {
    label: "Another concept",
    action: "Switch on",
    value: explorer.typed.concept,
    type: setter(explorer.typed, "concept"),
    send: (/** @type {string} */ name) => switchConcept(explorer, name, 1),
  };
  return [
    small("Switch off a concept that it detected:"),
    h("div.chips", { role: "group", "aria-label": "Detected concepts" }, chips),
    textForm(another),
    problemAt(explorer, "concepts"),
  ];
}

// What an explorer has to say about its edits, each where its cause is.

/**
 * It quotes the edits that the shown records hold, so it cannot disagree with them or with a figure.
 * @param {Explorer} explorer
 */
export function whatIfBanner(explorer) {
  const { question, view } = explorer;
  if (isEmpty(question.whatIf) && !question.past.length) return null;
  const edits = [...new Set(view?.records.flatMap((record) => record.edits))];
  const text = edits.length ? [h("b", null, "What if: "), edits.join(" ")] : "This is the model's own answer.";
  const replaced = uneditedRecords(explorer).filter(({ caption }, n) => caption !== view?.records[n]?.caption);
  const before = replaced.map(({ title, caption }) =>
    h("span.small", null, ` By itself, ${title} says ${quoted(caption)}.`),
  );
  return [
    h(
      "div.banner",
      null,
      h("span", null, h("span", { role: "status", "aria-label": "What-if in force" }, text), before),
      button("Undo", () => undo(explorer), { enabled: canUndo(explorer), title: "Ctrl+Z" }),
      button("Reset", () => reset(explorer), { enabled: canReset(explorer) }),
    ),
    problemAt(explorer, "history"),
  ];
}

/**
 * Where a model parts ways with a forced caption.
 * @param {RecordView} record
 */
export function disagreement({ words, probabilities, rivals, clauses }) {
  if (!probabilities || !rivals.some((ofAWord) => ofAWord.length)) return null;
  const odds = words.map((_, n) => (rivals[n][0]?.[1] ?? 0) / Math.max(probabilities[n], LEAST_PROBABILITY));
  const worst = odds.indexOf(Math.max(...odds));
  if (odds[worst] < QUARREL) return h("p.footing", null, "The model has no quarrel with any word.");
  const [rival, chance] = rivals[worst][0];
  const instead = rival === END ? "stop" : `say ${quoted(rival)}`;
  const word = `${quoted(words[worst])} (${percent(probabilities[worst])})`;
  const quarrel = `The model disagrees most at ${word}: it would rather ${instead} (${percent(chance)}).`;
  return h("p.footing", null, clauses ? `${quarrel} ${ORDER}` : quarrel);
}
