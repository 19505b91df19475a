// The first two tabs: an explorer, the ways to put pictures into it, and the ways onward.

import { button, row, small } from "../../../views/web/controls.js";
import { h } from "../../../views/web/dom.js";
import { overlay } from "../../../views/web/overlay.js";
import { nameTag, SIDES } from "../../../views/web/stage.js";
import { setter } from "../../../views/web/store.js";
import { problemAt } from "../explorer/messages.js";
import { showQuestion } from "../explorer/questions.js";
import { canTestMap, explorerView, followExplorer, mapTest } from "../explorer/view.js";
import { dropTarget, fileButton, problem, waiting } from "../parts.js";
import { state } from "../state.js";
import { bring, showNewScene, swap } from "./bringing.js";
import { exampleStrip } from "./examples.js";
import { openWebcam } from "./webcam.js";

/**
 * @import { Attributes, Child } from "../../../views/web/dom.js"
 * @import { Chapter, Demo, Slot } from "../state.js"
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
    { key: demo.pictures, ...dropTarget("tab", (files) => bring(demo, files)) },
    demo.slots ? pairInTheMaking(demo, demo.slots) : explorerView(explorer, extras),
    exampleStrip(demo, { first: ownPictures(demo), last: isPair && newScene, onPick: scrollToTheAnswer }),
    waysOnward(demo),
    mapTest(explorer),
  );
}

/** Only a phone has the examples so far below. */
function scrollToTheAnswer() {
  if (window.scrollY > window.innerHeight / 3) window.scrollTo({ top: 0, behavior: "smooth" });
}

/** @param {Demo} demo @param {number} side */
function nameOfPicture(demo, side) {
  return demo.pictures === 2 ? `the ${SIDES[side].toLowerCase()} picture` : "the photo";
}

/** @param {Demo} demo @param {Child} picture @param {number} side @param {number} index */
function uploadTarget(demo, picture, side, index) {
  /** @param {File[]} files */
  const use = (files) => bring(demo, files, side);
  const options = { label: `Replace ${nameOfPicture(demo, side)}`, multiple: demo.pictures === 2, class: "corner" };
  return h(
    "div.target",
    dropTarget(`${index} ${side}`, use),
    picture,
    index === 0 && fileButton(h("span", null, "Replace"), use, options),
  );
}

/** @param {Demo} demo */
function ownPictures(demo) {
  const isPair = demo.pictures === 2;
  /** @param {File[]} files */
  function use(files) {
    bring(demo, files);
    scrollToTheAnswer();
  }
  const title = isPair ? "Your own pictures" : "Your own photo";
  const text = [h("b", null, title), h("span", null, "choose, drop or paste")];
  return h(
    "div.own-pictures",
    null,
    fileButton(text, use, { label: title, multiple: isPair }),
    button("Camera", () => openWebcam((file) => use([file])), { class: "quiet" }),
  );
}

/** @param {Demo} demo @param {(Slot | null)[]} slots */
function pairInTheMaking(demo, slots) {
  const missing = slots.findIndex((slot) => !slot || slot.problem);
  const title = missing < 0 ? "Reading your pictures…" : `Now add ${nameOfPicture(demo, missing)}.`;
  const cancel = button("Cancel", () => setter(demo, "slots")(null));
  return h(
    "section.card.stack",
    { "aria-label": "Your own pair" },
    row(h("h2", { "aria-live": "polite" }, title), h("span.spacer"), cancel),
    problemAt(demo.explorer, "pictures"),
    h(
      "div.slots",
      null,
      slots.map((slot, side) => slotView(demo, slot, side)),
    ),
    small("Two shots of one place. The camera may move a little between them."),
  );
}

/** @param {Demo} demo @param {Slot | null} slot @param {number} side */
function slotView(demo, slot, side) {
  const name = nameOfPicture(demo, side);
  if (slot?.picture) {
    const picture = overlay(slot.picture, `Your ${SIDES[side].toLowerCase()} picture.`, null);
    const style = `--aspect:${slot.picture.aspect}`;
    return h("div.slot", null, h("div.filled", { style }, uploadTarget(demo, picture, side, 0), nameTag(SIDES[side])));
  }
  /** @param {File[]} files */
  const use = (files) => bring(demo, files, side);
  return h(
    "div.slot.empty",
    dropTarget(`slot ${side}`, use),
    h("b", null, SIDES[side]),
    slot && (problem(slot.problem) ?? waiting(`Uploading ${slot.name}…`)),
    row(
      fileButton("Choose a file", use, { label: `Choose a file for ${name}`, multiple: true }),
      button("Camera", () => openWebcam((file) => use([file])), { "aria-label": `Camera for ${name}` }),
    ),
    small("or drop or paste it"),
  );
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
      Object.assign(state.how.raf, { mistake: null, hasFallenBack: false, mayFallBack: true });
      window.scrollTo({ top: 0 });
    },
  });
  const test = {
    "aria-expanded": explorer.isTestingMap,
    onclick: () => setter(explorer, "isTestingMap")(!explorer.isTestingMap),
  };
  const lessons =
    pictures === 2
      ? [
          card("Follow this pair through the model", "Cells, matches, maps, words", leadingTo("mvam")),
          card("Watch RAF learn", "Noise, a reward, and a map that moves", leadingTo("raf")),
        ]
      : card("Follow this photo through the model", "Concepts, then what and where for each word", leadingTo("wwt"));
  // Only M-VAM and WWT can be followed step by step.
  const isOurs = explorer.view?.records.some(({ matches, concepts }) => matches || concepts) ?? true;
  return h(
    "div.ways",
    null,
    isOurs && lessons,
    canTestMap(explorer) && card("Test the map", "Does the caption depend on it?", test),
  );
}
