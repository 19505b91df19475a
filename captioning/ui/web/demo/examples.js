// The strip of examples.

import { h } from "../../../views/web/dom.js";
import { intended } from "../explorer/questions.js";
import { examplesOf } from "../state.js";
import { show } from "./bringing.js";

/**
 * @import { Child } from "../../../views/web/dom.js"
 * @import { Demo } from "../state.js"
 */

/** @param {Demo} demo @param {{first?: Child, last?: Child, onPick?: () => void, isInUse?: boolean}} [options] */
export function exampleStrip(demo, { first, last, onPick, isInUse = true } = {}) {
  const current = isInUse && !demo.slots && intended(demo.explorer).subject.example;
  const tiles = examplesOf(demo).map(({ id, title, thumbnail }) => {
    function onclick() {
      show(demo, { example: id });
      onPick?.();
    }
    return h(
      "button.example",
      { type: "button", "aria-pressed": id === current, onclick },
      h("img", { src: thumbnail, alt: "" }),
      title,
    );
  });
  return h("div.examples", { role: "group", "aria-label": "Examples" }, first, h("div.strip", null, tiles, last));
}
