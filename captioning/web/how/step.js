// What the chapters are made of. A step is a plain sentence and its equation, beside the model's own values.

import { intended } from "../demo/questions.js";
import { statusOf } from "../parts.js";
import { state } from "../state.js";
import { small } from "../viewer/controls.js";
import { h, remembered } from "../viewer/dom.js";
import { painter } from "../viewer/layers.js";

/**
 * @import { CaseView } from "../viewer/api.js"
 * @import { Child } from "../viewer/dom.js"
 * @import { Demo } from "../state.js"
 * @typedef {object} Step
 * @property {string} title
 * @property {Child} text
 * @property {[string, string][]} [equations] Each with its number in the paper.
 * @property {string} [symbols] What they stand for. As in an equation, _{…} and ^{…} lower and raise.
 * @property {string} [departure] How our model differs from the paper here.
 */

const BELOW_ZERO = [84, 48, 200];
const ABOVE_ZERO = [235, 130, 20];

/** @param {string} written */
function formula(written) {
  return written.split(/([_^]\{[^}]*\})/).map((part) => {
    if (!/^[_^]\{/.test(part)) return part;
    return h(part.startsWith("_") ? "sub" : "sup", null, part.slice(2, -1));
  });
}

/** @param {number} number @param {Step} words @param {Child} figure */
export function step(number, { title, text, equations = [], symbols, departure }, figure) {
  const lines = equations.map(([written, name]) =>
    h("p.equation", null, h("span", null, formula(written)), h("span.small", null, name)),
  );
  return h(
    "section.card.step",
    { "aria-label": title },
    h(
      "div.stack.prose",
      null,
      h("h3.step-title", null, h("span.count", null, String(number)), title),
      h("p", null, text),
      lines.length > 0 && h("div.equations", null, lines),
      symbols && h("p.small", null, formula(symbols)),
      departure && h("p.small.departure", null, h("b", null, "In our model: "), departure),
    ),
    h("div.stack.evidence", null, figure),
  );
}

/** @param {string} title @param {string} spelt What the title stands for. @param {string} text */
export function introduction(title, spelt, text) {
  return h("div.introduction", null, h("h2", null, title, h("span", null, spelt)), h("p", null, text));
}

/**
 * A reply, drawn. The last one stays, dimmed, while the next is on its way.
 * @template Reply
 * @param {{reply: Reply | null, status: string, problem: string, job: string, key: string}} fetched
 * @param {string} message @param {(reply: Reply) => Child} draw
 */
export function awaited(fetched, message, draw) {
  const sign = statusOf(fetched, message);
  if (!fetched.reply) return h("div.card.blank", null, sign);
  const isStale = fetched.status === "waiting";
  return h("div.stack.followed", { class: isStale && "stale" }, draw(fetched.reply), h("div.floating", null, sign));
}

/**
 * Names the model that is followed, and says why if it is not the one that the visitor chose.
 * @param {Demo} demo @param {{status: string}} fetched @param {CaseView} view
 * @param {string} lack What a model lacks that cannot be followed.
 */
export function whichModel(demo, { status }, { records: [followed] }, lack) {
  const { subject, models } = intended(demo.explorer);
  const chosen = state.setup.models.find(({ name }) => name === models[0]);
  const isPassedOver = status === "fresh" && chosen && chosen.name !== followed.name;
  const whose = subject.uploads ? "your own pictures" : "the chosen pictures";
  return small(
    isPassedOver && h("b", null, `${chosen.title} ${lack}, so ${followed.title} is followed instead. `),
    `${followed.title} computed these values for ${whose}, without any what-if.`,
  );
}

const stripes = remembered((/** @type {number[]} */ values, /** @type {number} */ reach) =>
  painter([1, values.length], (n) => [
    ...(values[n] < 0 ? BELOW_ZERO : ABOVE_ZERO),
    (255 * Math.abs(values[n])) / reach,
  ]),
);

/**
 * A stripe for each number: purple below zero, orange above, and full at ±`reach`.
 * @param {number[]} values @param {number} reach @param {string} description
 */
export function vectorStrip(values, reach, description) {
  return h("canvas.vector", { role: "img", "aria-label": description, paint: stripes(values, reach) });
}
