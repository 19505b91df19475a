// How pictures get into a demo tab: an example, a new scene, or the visitor's own files.

import { redraw } from "../../../views/web/store.js";
import { percent } from "../../../views/web/wording.js";
import { intended, refuse, showSubject } from "../explorer/questions.js";
import { ask, messageOf, upload } from "../server.js";

/**
 * @import { Subject } from "../../../views/web/api.js"
 * @import { Demo, Slot } from "../state.js"
 */

const CHANGE_KINDS = ["color", "material", "add", "drop", "move", "none"];
// The ranges of a new scene.
const SEEDS = 1e6;
const THINGS = 10;
const MOST_TURN = 10;
const MOST_TILT = 3;

/**
 * The visitor has moved on, so pictures that are still on their way are no longer wanted.
 * @param {Demo} demo @param {Subject} subject
 */
export function show(demo, subject) {
  demo.upload = null;
  demo.slots = null;
  showSubject(demo.explorer, subject);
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
  show(demo, subject.uploads ? { uploads: subject.uploads.toReversed() } : { ...subject, swapped: !subject.swapped });
}

/** @param {Demo} demo @param {File[]} files @param {number} [side] Where one of a pair was put. */
export function bring(demo, files, side) {
  if (files.length > demo.pictures) {
    const wanted = demo.pictures === 2 ? "two pictures" : "one photo";
    const message = `This tab takes ${wanted}, and got ${files.length} files. For more, use “Run your own files” under Errors.`;
    refuse(demo.explorer, "pictures", message);
  } else if (files.length === demo.pictures) {
    bringAll(demo, files.toSorted(beforeFirst));
  } else {
    bringOne(demo, files[0], side ?? (isFilled(demo.slots?.[0]) ? 1 : 0), side !== undefined);
  }
}

/** @param {File} first @param {File} second */
function beforeFirst(first, second) {
  /** @param {File} file */
  const lateness = ({ name }) => Number(/after/i.test(name)) - Number(/before/i.test(name));
  return lateness(first) - lateness(second);
}

/** @param {Slot | null | undefined} slot */
function isFilled(slot) {
  return Boolean(slot && !slot.problem);
}

/** @param {Demo} demo @param {File[]} files */
async function bringAll(demo, files) {
  const mine = { message: "Uploading…" };
  Object.assign(demo, { upload: mine, slots: null });
  demo.explorer.problem = null;
  try {
    const uploads = await upload(files, (share) => {
      mine.message = `Uploading: ${percent(share)}`;
    });
    if (demo.upload === mine) show(demo, { uploads });
  } catch (error) {
    if (demo.upload !== mine) return;
    demo.upload = null;
    refuse(demo.explorer, "pictures", messageOf(error));
  }
  redraw();
}

/**
 * The other picture of the visitor's own pair stays. Half an example would only make a false pair.
 * @param {Demo} demo @param {File} file @param {number} side @param {boolean} replaces
 */
async function bringOne(demo, file, side, replaces) {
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
    refuse(demo.explorer, "pictures", slot.problem);
  } else if (slots.every((each) => each?.path)) {
    show(demo, { uploads: slots.map((each) => each?.path ?? "") });
  }
  redraw();
}
