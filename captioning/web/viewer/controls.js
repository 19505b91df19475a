// The small parts that every view is built from.

import { h } from "./dom.js";
import { clamp } from "./grid.js";
import { percent } from "./wording.js";

/**
 * @import { BrowserScale } from "./api.js"
 * @import { Attributes, Child, Children } from "./dom.js"
 */

/**
 * One that is not `enabled` can still be focused, so that using it for the last time does not lose the keyboard's place.
 * @param {Child} content
 * @param {() => void} onclick
 * @param {Attributes & {enabled?: boolean}} [options]
 */
export function button(content, onclick, { enabled = true, ...attributes } = {}) {
  const use = () => enabled && onclick();
  return h("button.button", { type: "button", "aria-disabled": !enabled, onclick: use, ...attributes }, content);
}

/**
 * @template Value
 * @param {string} label
 * @param {[Value, string][]} options Each value with its name.
 * @param {Value} chosen
 * @param {(value: Value) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const buttons = options.map(([value, name]) =>
    h("button", { type: "button", "aria-pressed": value === chosen, onclick: () => choose(value) }, name),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/**
 * @template {string} Value
 * @param {string} label
 * @param {[Value, string][]} options
 * @param {Value} chosen
 * @param {(value: Value) => void} choose
 */
export function menu(label, options, chosen, choose) {
  return h(
    "select",
    { "aria-label": label, value: chosen, onchange: (event) => choose(options[selectedIn(event.currentTarget)][0]) },
    options.map(([value, name]) => h("option", { value }, name)),
  );
}

/** @param {Element} select */
function selectedIn(select) {
  return /** @type {HTMLSelectElement} */ (select).selectedIndex;
}

/** @param {string} label @param {Children} control */
export function field(label, ...control) {
  return h("label.field", null, h("span", null, label), control);
}

/**
 * @param {string} label
 * @param {[number, number, number]} range The least, the most, and the step.
 * @param {number} value
 * @param {(value: number) => void} set
 */
export function slider(label, [min, max, step], value, set) {
  /** @type {Attributes} */
  const attributes = {
    type: "range",
    min,
    max,
    step,
    value,
    oninput: (event) => set(event.currentTarget.valueAsNumber),
  };
  const shown = h("span.number", { "aria-hidden": true }, String(value).replace("-", "−"));
  return h("label.field.slider", null, h("span", null, label), h("input", attributes), shown);
}

/** @param {string} label @param {[number, number]} range @param {number} value @param {(value: number) => void} set */
export function wholeNumber(label, [min, max], value, set) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  function onchange({ currentTarget: input }) {
    const typed = clamp(Math.round(input.valueAsNumber) || 0, min, max);
    input.value = String(typed);
    set(typed);
  }
  return field(label, h("input", { type: "number", min, max, value, onchange }));
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} set */
export function tick(label, checked, set) {
  const box = h("input", { type: "checkbox", checked, onchange: (event) => set(event.currentTarget.checked) });
  return h("label.field.tick", null, box, h("span", null, label));
}

/**
 * @typedef {object} Bar
 * @property {string} name
 * @property {number} share
 * @property {string} [number] Stands in for the share's per cent.
 * @property {Child} [note] Stands after the number.
 * @property {number} [ghost] A second, paler share behind the first.
 * @property {boolean} [isChosen]
 * @property {Attributes} [action] Makes the row a button with these attributes.
 */

/** @param {Bar[]} rows */
export function bars(rows) {
  /** @param {string} kind @param {number} share */
  const filled = (kind, share) => h(`span.${kind}`, { style: `width:${100 * share}%` });
  return h(
    "div.bars",
    { class: rows.some(({ note }) => note) && "noted" },
    rows.map(({ name, share, number, note, ghost, isChosen, action }) =>
      h(
        action ? "button.bar" : "div.bar",
        { class: isChosen && "chosen", ...action },
        h("span.name", null, name),
        " ", // or the name and the number would be read out as one word
        h("span.track", null, ghost !== undefined && filled("ghost", ghost), filled("fill", share)),
        h("span.number", null, number ?? percent(share)),
        note && h("span.note", null, note),
      ),
    ),
  );
}

/** @param {BrowserScale} scale */
export function colourBar({ label, colors, ticks }) {
  const stops = colors.map(([red, green, blue, alpha]) => `rgb(${red} ${green} ${blue} / ${alpha / 255})`);
  return h(
    "span.colour-bar",
    { role: "img", "aria-label": `Colour scale: ${label}, from ${ticks[0]} to ${ticks.at(-1)}` },
    h("span.ramp", { style: `background-image:linear-gradient(90deg,${stops})` }),
    h(
      "span.ticks",
      null,
      ticks.map((text) => h("span", null, text)),
    ),
  );
}

/**
 * A titled part of a side column.
 * @param {string} title
 * @param {string} smallPrint The paper's name for it.
 * @param {Children} content
 */
export function panel(title, smallPrint, ...content) {
  const heading = h("h3", null, title, smallPrint && h("span.symbol", null, smallPrint));
  return h("div.panel", { key: title.split(" ")[0], role: "group", "aria-label": title }, heading, content);
}

/** @param {Children} content */
export function row(...content) {
  return h("div.row", null, content);
}

/** @param {Children} content */
export function small(...content) {
  return h("p.small", null, content);
}

/** @param {string} text */
export function notice(text) {
  return h("p.notice", null, text);
}
