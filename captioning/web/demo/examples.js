// The strip of pictures to choose from: the visitor's own, and then the examples.

import { intended } from "../explorer/questions.js";
import { examplesOf } from "../state.js";
import { h } from "../viewer/dom.js";
import { isOf, show } from "./bringing.js";
import { ownPicturesButton } from "./own_pictures.js";

/**
 * @import { Subject } from "../viewer/api.js"
 * @import { Child } from "../viewer/dom.js"
 * @import { Demo } from "../state.js"
 */

/** @param {Demo} demo @param {{last?: Child, onPick?: () => void}} [options] */
export function exampleStrip(demo, { last, onPick = () => {} } = {}) {
  const current = intended(demo.explorer).subject;

  /** @param {{title: string, thumbnail: string}} face @param {Subject} subject @param {boolean} isCurrent */
  function tile({ title, thumbnail }, subject, isCurrent) {
    function onclick() {
      show(demo, isCurrent ? current : subject); // a pair that was swapped stays so
      onPick();
    }
    return h(
      "button.example",
      { type: "button", class: subject.uploads && "own", "aria-pressed": isCurrent && !demo.slots, onclick },
      h("img", { src: thumbnail, alt: "" }),
      h("span", null, title),
    );
  }

  const own = demo.own.map((each) => tile(each, { uploads: each.uploads }, isOf(each, current)));
  const examples = examplesOf(demo).map((each) => tile(each, { example: each.id }, each.id === current.example));
  return h(
    "div.examples",
    { role: "group", "aria-label": "Examples" },
    ownPicturesButton(demo, onPick),
    // A new tile starts the strip afresh, which scrolls it into view.
    h("div.strip", { key: own.length }, own, examples, last),
  );
}
