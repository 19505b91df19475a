// The controls for the what-ifs that the shown models accept.

import { textForm } from "../parts.js";
import { button, panel, small } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { setter } from "../viewer/store.js";
import { percent } from "../viewer/wording.js";
import { BRUSHES, offeredBrushes, takeBrush } from "./brush.js";
import { problemAt } from "./messages.js";
import { can, forceCaption, replaceMap, switchConcept } from "./what_ifs.js";

/** @import { Explorer } from "../state.js" */

const SHOWN_CONCEPTS = 7;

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
