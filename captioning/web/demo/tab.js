// The first two tabs: an explorer, the ways to put pictures into it, and the ways onward.

import { dropTarget } from "../parts.js";
import { state } from "../state.js";
import { button, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { canTestMap, explorerView, followExplorer, mapTest } from "./explorer.js";
import { addPictures, exampleStrip, pairInTheMaking, showNewScene, swap, uploadTarget } from "./pictures.js";
import { problemAt, showQuestion } from "./questions.js";

/**
 * @import { Attributes, Child } from "../viewer/dom.js"
 * @import { Chapter, Demo } from "../state.js"
 */

/** @param {Demo} demo */
export function followDemo({ explorer }) {
  if (!(explorer.view || explorer.pending.length || explorer.problem)) showQuestion(explorer, explorer.question);
  followExplorer(explorer);
}

/** @param {Demo} demo */
export function demoTab(demo) {
  const { explorer } = demo;
  const isPair = demo.pictures === 2;
  const credit = state.setup.examples.find(({ id }) => id === explorer.question.subject.example)?.credit;
  const extras = {
    framed: (/** @type {Child} */ picture, /** @type {number} */ side, /** @type {number} */ index) =>
      uploadTarget(demo, picture, side, index),
    tools: isPair && button("⇄ Swap", () => swap(demo), { "aria-label": "Swap the pictures" }),
    activity: demo.upload?.message,
    credit: credit && small(credit),
  };
  const newScene = h(
    "button.example",
    { type: "button", onclick: () => showNewScene(demo) },
    h("span.blank-tile", { "aria-hidden": true }, "↻"),
    "New scene",
  );
  return h(
    "div.stack.demo",
    { key: demo.pictures, ...dropTarget("tab", (files) => addPictures(demo, files)) },
    problemAt(explorer, "files"),
    demo.slots ? pairInTheMaking(demo, demo.slots) : explorerView(explorer, extras),
    exampleStrip(demo, { last: isPair && newScene, onPick: scrollToTheAnswer }),
    waysOnward(demo),
    mapTest(explorer),
  );
}

/** Only a phone has the examples so far below. */
function scrollToTheAnswer() {
  if (scroller().scrollTop > window.innerHeight / 3) scroller().scrollTo({ top: 0, behavior: "smooth" });
}

/** In a frame it is the body; see gradio.css. */
function scroller() {
  return window.parent === window ? document.documentElement : document.body;
}

/** @param {Demo} demo */
function waysOnward({ pictures, explorer }) {
  /** @param {string} title @param {string} text @param {Attributes} attributes */
  const card = (title, text, attributes) =>
    h("button.card.way", { type: "button", ...attributes }, h("b", null, `${title} →`), h("span.small", null, text));
  /** @param {Chapter} chapter @returns {Attributes} */
  const leadingTo = (chapter) => ({
    onclick() {
      state.tab = "how";
      state.how.chapter = chapter;
      state.how.raf.watched = "auto";
      scroller().scrollTo({ top: 0 });
    },
  });
  const test = {
    "aria-expanded": explorer.isTestingMap,
    onclick: () => setter(explorer, "isTestingMap")(!explorer.isTestingMap),
  };
  // Only M-VAM and WWT can be followed step by step.
  const isOurs = explorer.view?.records.some(({ matches, concepts }) => matches || concepts) ?? true;
  const model = isOurs ? "the model" : "our model";
  const lessons =
    pictures === 2
      ? [
          card(`Follow this pair through ${model}`, "Cells, matches, maps, words", leadingTo("mvam")),
          card("Watch RAF learn", "Noise, a reward, and a map that moves", leadingTo("raf")),
        ]
      : card(`Follow this photo through ${model}`, "Concepts, then what and where for each word", leadingTo("wwt"));
  return h(
    "div.ways",
    null,
    lessons,
    canTestMap(explorer) && card("Test the map", "Does the caption depend on it?", test),
  );
}
