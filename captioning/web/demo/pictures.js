// How pictures get into a demo tab: an example, a new scene, or the visitor's own files.

import { dropTarget, fileButton, problem, waiting } from "../parts.js";
import { ask, messageOf, upload } from "../server.js";
import { examplesOf } from "../state.js";
import { button, row, small } from "../viewer/controls.js";
import { h, redraw, setter } from "../viewer/dom.js";
import { nameTag, overlay, SIDES } from "../viewer/stage.js";
import { percent } from "../viewer/wording.js";
import { intended, refuse, showSubject } from "./questions.js";
import { openWebcam } from "./webcam.js";

/**
 * @import { OwnPictures, Subject } from "../viewer/api.js"
 * @import { Demo, Slot } from "../state.js"
 * @import { Child } from "../viewer/dom.js"
 */

const CHANGE_KINDS = ["color", "material", "add", "drop", "move", "none"];
// The ranges of a new scene.
const SEEDS = 1e6;
const THINGS = 10;
const MOST_TURN = 10;
const MOST_TILT = 3;
const MOST_OWN = 50; // tiles; their thumbnails must fit into the browser's storage

/** @param {Demo} demo @param {Subject} subject */
function show(demo, subject) {
  dropUploads(demo);
  showSubject(demo.explorer, subject);
}

/**
 * The visitor has moved on. A whole photo or pair that is still on its way gets its tile, but is not shown.
 * @param {Demo} demo
 */
export function dropUploads(demo) {
  demo.upload = null;
  demo.slots = null;
}

/**
 * Whether the subject is this photo or pair, in either order.
 * @param {OwnPictures} own @param {Subject} subject
 */
function isOf(own, { uploads }) {
  return JSON.stringify(own.uploads.toSorted()) === JSON.stringify(uploads?.toSorted());
}

/** @param {Demo} demo */
export function showNewScene(demo) {
  /** @param {number} count */
  const below = (count) => Math.floor(Math.random() * count);
  /** @param {number} most */
  const around = (most) => below(2 * most + 1) - most;
  const kind = CHANGE_KINDS[below(CHANGE_KINDS.length)];
  show(demo, {
    scene: { seed: below(SEEDS), kind, thing: below(THINGS), turn: around(MOST_TURN), tilt: around(MOST_TILT) },
  });
}

/** @param {Demo} demo */
export function swap(demo) {
  const { subject } = intended(demo.explorer);
  const uploads = subject.uploads?.toReversed();
  if (uploads) demo.own = demo.own.map((own) => (isOf(own, subject) ? { ...own, uploads } : own));
  show(demo, uploads ? { uploads } : { ...subject, swapped: !subject.swapped });
}

/** @param {Demo} demo @param {File[]} files @param {number} [side] Where one of a pair was put. */
export function addPictures(demo, files, side) {
  if (files.length > demo.pictures) {
    const wanted = demo.pictures === 2 ? "two pictures" : "one photo";
    const message = `This tab takes ${wanted}, and got ${files.length} files. For more, use “Run your own files” under Errors.`;
    refuse(demo.explorer, "files", message);
  } else if (files.length === demo.pictures) {
    addAll(demo, files);
  } else {
    addOne(demo, files[0], side ?? (isFilled(demo.slots?.[0]) ? 1 : 0), side !== undefined);
  }
}

/** @param {Slot | null | undefined} slot */
function isFilled(slot) {
  return Boolean(slot && !slot.problem);
}

/** @param {Demo} demo @param {File[]} files */
function addAll(demo, files) {
  demo.slots = null;
  showOwn(demo, async (report) => {
    const [first, second] = files;
    const [uploads, order] = await Promise.all([
      upload(files, (share) => report(`Uploading: ${percent(share)}`)),
      second && ask("pair_order", { names: [first.name, second.name] }),
    ]);
    return order ? order.positions.map((position) => uploads[position]) : uploads;
  });
}

/**
 * Shows a whole photo or pair, and gives it its tile.
 * @param {Demo} demo
 * @param {(report: (message: string) => void) => Promise<string[]>} getUploads
 */
async function showOwn(demo, getUploads) {
  const mine = { message: "Uploading…" };
  demo.upload = mine;
  demo.explorer.problem = null;
  try {
    const uploads = await getUploads(setter(mine, "message"));
    if (demo.upload === mine) show(demo, { uploads });
    addTile(demo, uploads);
  } catch (error) {
    if (demo.upload !== mine) return;
    demo.upload = null;
    refuse(demo.explorer, "files", messageOf(error));
  }
  redraw();
}

/** @param {Demo} demo @param {string[]} uploads */
async function addTile(demo, uploads) {
  const own = await ask("own_pictures", { uploads }).catch(() => null); // the request for their caption says why not
  if (own) demo.own = [own, ...demo.own.filter((earlier) => !isOf(earlier, own))].slice(0, MOST_OWN);
  redraw();
}

/**
 * The other picture of the visitor's own pair stays. Half an example would only make a false pair.
 * @param {Demo} demo @param {File} file @param {number} side @param {boolean} replaces
 */
async function addOne(demo, file, side, replaces) {
  const { question, pictures } = demo.explorer;
  const own = replaces ? question.subject.uploads : null;
  demo.upload = null;
  demo.explorer.problem = null;
  demo.slots ??= own?.map((path, n) => ({ name: "", path, picture: pictures[n], problem: "" })) ?? [null, null];
  const { slots } = demo;
  const replaced = slots[side];
  /** @type {Slot} */
  const slot = { name: file.name, path: "", picture: null, problem: "" };
  slots[side] = slot;
  try {
    const [path] = await upload([file]);
    Object.assign(slot, { picture: await ask("preview", { upload: path }), path });
  } catch (error) {
    slot.problem = messageOf(error);
  }

  if (demo.slots !== slots || slots[side] !== slot) return;
  if (slot.problem && replaced?.path) {
    // A refused file costs nothing that was there.
    slots[side] = replaced;
    if (slots.every((each) => each?.path)) demo.slots = null;
    refuse(demo.explorer, "files", slot.problem);
  } else if (slots.every((each) => each?.path)) {
    showOwn(demo, async () => slots.map((each) => each?.path ?? ""));
  }
  redraw();
}

// The controls through which a visitor brings pictures.

/** @param {Demo} demo @param {number} side */
function nameOfPicture(demo, side) {
  return demo.pictures === 2 ? `the ${SIDES[side].toLowerCase()} picture` : "the photo";
}

/** @param {Demo} demo @param {Child} picture @param {number} side @param {number} index */
export function uploadTarget(demo, picture, side, index) {
  /** @param {File[]} files */
  const use = (files) => addPictures(demo, files, side);
  const options = { label: `Replace ${nameOfPicture(demo, side)}`, multiple: demo.pictures === 2, class: "corner" };
  return h(
    "div.target",
    dropTarget(`${index} ${side}`, use),
    picture,
    index === 0 && fileButton(h("span", null, "Replace"), use, options),
  );
}

/** @param {Demo} demo @param {() => void} onPick */
function ownPicturesButton(demo, onPick) {
  const isPair = demo.pictures === 2;
  /** @param {File[]} files */
  function use(files) {
    addPictures(demo, files);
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
  const cancel = button("Cancel", () => dropUploads(demo));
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
  const use = (files) => addPictures(demo, files, side);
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

// The strip of pictures to choose from: the visitor's own, and then the examples.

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
    h("div.strip", { key: own.length }, own, examples),
    last,
  );
}
