// The controls through which a visitor brings pictures. bringing.js does the work.

import { dropTarget, fileButton, problem, waiting } from "../parts.js";
import { button, row, small } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { overlay } from "../viewer/overlay.js";
import { nameTag, SIDES } from "../viewer/stage.js";
import { bring, stopBringing } from "./bringing.js";
import { openWebcam } from "./webcam.js";

/**
 * @import { Child } from "../viewer/dom.js"
 * @import { Demo, Slot } from "../state.js"
 */

/** @param {Demo} demo @param {number} side */
function nameOfPicture(demo, side) {
  return demo.pictures === 2 ? `the ${SIDES[side].toLowerCase()} picture` : "the photo";
}

/** @param {Demo} demo @param {Child} picture @param {number} side @param {number} index */
export function uploadTarget(demo, picture, side, index) {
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

/** @param {Demo} demo @param {() => void} onPick */
export function ownPicturesButton(demo, onPick) {
  const isPair = demo.pictures === 2;
  /** @param {File[]} files */
  function use(files) {
    bring(demo, files);
    onPick();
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
export function pairInTheMaking(demo, slots) {
  const missing = slots.findIndex((slot) => !slot || slot.problem);
  const title = missing < 0 ? "Your own pair" : `Now add ${nameOfPicture(demo, missing)}.`;
  const cancel = button("Cancel", () => stopBringing(demo));
  return h(
    "section.card.stack",
    { "aria-label": "Your own pair" },
    row(h("h2", { "aria-live": "polite" }, title), h("span.spacer"), cancel),
    h(
      "div.slots",
      null,
      slots.map((slot, side) => slotView(demo, slot, side)),
    ),
    demo.upload && waiting("Reading your pictures…"),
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
