// The part of the store that outlasts a reload: all that the visitor chose or brought, in every tab of the app.
// It lies in sessionStorage, of which each browser tab has its own. Answers are not saved, but asked for again.

import { state } from "./state.js";

/** @import { Demo, Explorer } from "./state.js" */

/**
 * Names fields of a part of the store. `true` takes the whole of one.
 * @template Part
 * @typedef {{[Field in keyof Part]?: true | Fields<Part[Field]>}} Fields
 */

const FORMAT = 1; // raise it when a saved field changes its shape or meaning; a new field needs nothing
const KEY = `caption-lens-page ${location.pathname}`; // one host may serve several apps
const PAUSE_MILLISECONDS = 300;

/** @type {Fields<Explorer>} */
const EXPLORER = {
  question: true,
  tried: true,
  viewing: { map: true, style: true, opacity: true, showsBoxes: true, showsHabit: true },
  typed: true,
  noiseSettings: true,
  isTestingMap: true,
  checkedCase: true,
  mapChoice: true,
};
/** @type {Fields<Demo>} */
const DEMO = { explorer: EXPLORER, own: true, slots: true };
/** @type {Fields<typeof state>} */
const LASTING = {
  tab: true,
  checksByItself: true,
  figure: true,
  figureWords: true,
  change: DEMO,
  photo: DEMO,
  errors: {
    section: true,
    run: true,
    filter: true,
    page: true,
    showsSlices: true,
    showsAllFindings: true,
    embeddedRun: true,
    names: true,
    ticked: true,
    caseId: true,
    explorer: { ...EXPLORER, question: undefined }, // that follows from the open case
  },
  playground: { scene: true, explorer: EXPLORER, sweepAsked: true },
  ownRun: { kind: true, pairing: true, files: true },
  how: {
    chapter: true,
    mvam: { showsFeatures: true, showsWeights: true, movedTo: true, method: true, showsEmptyMap: true },
    raf: { isStrong: true, seed: true, watched: true, searchFrom: true, typedReference: true, references: true },
  },
};

let timer = 0;

/** The page is drawn at every move of the pointer, which is too often to save. */
export function saveSoon() {
  timer ||= setTimeout(save, PAUSE_MILLISECONDS);
}

export function save() {
  clearTimeout(timer);
  timer = 0;
  const saved = { format: FORMAT, models: offeredModels(), state: copy(LASTING, state, {}) };
  try {
    sessionStorage.setItem(KEY, JSON.stringify(saved));
  } catch {
    // Storage is blocked or full. A reload then keeps what the address holds.
  }
}

/** @returns {boolean} Whether there was anything to restore. */
export function restore() {
  const saved = read();
  if (saved?.format !== FORMAT) return false;
  // The app was started anew with other models, and the kinds of run are named after those.
  if (saved.models !== offeredModels()) saved.state.ownRun.kind = undefined;
  copy(LASTING, saved.state, state);
  keepArrivedHalf(state.change);
  return true;
}

function read() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  } catch {
    return null; // storage is blocked
  }
}

function offeredModels() {
  return state.setup.models.map(({ name }) => name).join();
}

/**
 * A field that `source` lacks stays as it is in `target`.
 * @param {object} fields @param {Record<string, any>} source @param {Record<string, any>} target
 */
function copy(fields, source, target) {
  for (const [name, inner] of Object.entries(fields)) {
    if (!inner || source[name] === undefined) continue;
    target[name] = inner === true ? source[name] : copy(inner, source[name], target[name] ?? {});
  }
  return target;
}

/**
 * An upload that was still under way ended with the page.
 * @param {Demo} demo
 */
function keepArrivedHalf(demo) {
  const arrived = demo.slots?.map((slot) => (slot?.path ? slot : null)) ?? [];
  demo.slots = arrived.filter(Boolean).length === 1 ? arrived : null;
}
