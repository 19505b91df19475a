// The address holds where the visitor is and how they are looking, so that Back and a copied link return there.
// Where a step led to something too private for a link (uploads, ticks), that goes into its history entry.

import { LARGEST_SEED } from "./demo/noise.js";
import { dropUploads } from "./demo/pictures.js";
import { intended, isEmpty, showQuestion } from "./demo/questions.js";
import { openRun } from "./errors/ranking.js";
import {
  AUTOMATIC,
  firstExample,
  keyOf,
  newFilter,
  newQuestion,
  newScene,
  shownDemo,
  shownExplorer,
  state,
} from "./state.js";
import { STYLES } from "./viewer/legend.js";
import { newViewing } from "./viewer/viewing.js";

/**
 * @import { SceneRequest, Subject } from "./viewer/api.js"
 * @import { PairMap } from "./viewer/viewing.js"
 * @import { Chapter, Demo, Explorer, Question, Section, Tab } from "./state.js"
 * @typedef {[string, string | number | boolean | null | undefined][]} Fields Empty ones are left out.
 * @typedef {{format: number, uploads: Subject["uploads"], ticked: string[]}} Entry
 *
 * @typedef {object} Setting A field of the store, and the parameter that stands for it.
 * @property {string} name
 * @property {string | null} text Null while the field has its usual value.
 * @property {(text: string | null) => void} read
 */

const ENTRY_FORMAT = 2;
/** @type {Tab[]} In each of these lists the first is the default. */
const TABS = ["change", "photo", "errors", "how"];
/** @type {Section[]} */
const SECTIONS = ["cases", "playground", "own"];
/** @type {Chapter[]} */
const CHAPTERS = ["mvam", "raf", "wwt", "about"];
/** @type {PairMap[]} */
const MAPS = ["changed", "unchanged", "perturbed", "difference", "matches"];
const STYLE_NAMES = STYLES.map(([name]) => name);
/** A change in any of these is a step that Back undoes. */
const HISTORY_STEPS = ["tab", "section", "chapter", "example", "swapped", "run", "model", "against", "where", "case"];
const PAGE = "list-page"; // Gradio reads "page" as one of its own, and fails
const ALL_CASES = "all-cases"; // in place of the facets that a sample was drawn from
const SLIDERS = ["opacity", "gamma", "c"];
const SETTINGS = [...SLIDERS, "map", "style", "boxes", "noise-seed", "draws", "stronger", "watch", "search-from"];
const OURS = [...HISTORY_STEPS, ...SETTINGS, "scene", "beam", "method", "word", "sample", "seed", "drawn-from", PAGE];
const REST_MILLISECONDS = 200; // browsers refuse to rewrite the address as fast as a slider moves

/** @type {{step: string, steady: string, whole: string} | null} Null when the address has just been read. */
let written = null;
/** @type {{timer: number, write: () => void} | null} Waits for a slider to come to rest. */
let delayed = null;

/** The explorer whose question the address names. An open case's follows from the Errors tab's own parameters. */
function addressedExplorer() {
  const isInPlayground = state.tab === "errors" && state.errors.section === "playground";
  return isInPlayground ? state.playground.explorer : shownDemo()?.explorer;
}

function ourParameters() {
  const explorer = addressedExplorer();
  /** @type {Fields} */
  const settings = shownSettings().map(({ name, text }) => [name, text]);
  const fields = [...tabFields(), ...(explorer ? questionFields(intended(explorer)) : []), ...settings];
  return fields.filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
}

/** Only our own parameters go into it. Another's may be a secret, as the token of a private Space is. */
export function link() {
  return `${location.origin}${location.pathname}?${new URLSearchParams(ourParameters())}`;
}

export function writeAddress() {
  const explorer = addressedExplorer();
  const subject = explorer && intended(explorer).subject;
  const ours = ourParameters();
  const address = new URL(location.href);
  for (const name of OURS) address.searchParams.delete(name); // Gradio's own, such as the theme, stay
  for (const [name, value] of ours) address.searchParams.append(name, value);

  /** @type {Entry} */
  const entry = { format: ENTRY_FORMAT, uploads: subject?.uploads, ticked: state.errors.ticked };
  const ownPictures = shownDemo() && [subject?.uploads, subject?.scene];
  const last = written;
  written = {
    step: JSON.stringify([ours.filter(([name]) => HISTORY_STEPS.includes(name)), ownPictures]),
    steady: JSON.stringify([ours.filter(([name]) => !SLIDERS.includes(name)), entry]),
    whole: JSON.stringify([address.href, entry]),
  };
  if (written.whole === last?.whole) return;

  const unwritten = takeDelayed();
  const write = () => history.replaceState(entry, "", address);
  // Falling back after a failure is no step of the visitor's: Back would only fail again.
  if (last && written.step !== last.step && !explorer?.problem) {
    unwritten?.();
    history.pushState(entry, "", address);
  } else if (written.steady === last?.steady) {
    delayed = { write, timer: setTimeout(() => takeDelayed()?.(), REST_MILLISECONDS) };
  } else {
    write();
  }
}

function takeDelayed() {
  const write = delayed?.write;
  clearTimeout(delayed?.timer);
  delayed = null;
  return write;
}

/** @returns {Fields} */
function tabFields() {
  const { tab, how } = state;
  const { section, run, filter, page, caseId } = state.errors;
  if (tab === "how") {
    return [
      ["tab", tab],
      ["chapter", how.chapter],
    ];
  }
  if (tab !== "errors") return [["tab", tab]];
  if (section !== "cases") {
    return [
      ["tab", tab],
      ["section", section],
    ];
  }
  /** @type {Fields} */
  const facets = Object.entries(filter.facets).map(([facet, value]) => ["where", `${facet}=${value}`]);
  const drawnFrom = filter.sample ? filter.drawnFrom : null;
  /** @type {Fields} */
  const origins = (drawnFrom?.length === 0 ? [ALL_CASES] : (drawnFrom ?? [])).map((facet) => ["drawn-from", facet]);
  return [
    ["tab", tab],
    ["run", run],
    ["model", filter.model],
    ["against", filter.against],
    ...facets,
    ["word", filter.word],
    ["sample", filter.sample],
    ["seed", filter.seed],
    ...origins,
    [PAGE, page && page + 1],
    ["case", caseId],
  ];
}

/** @param {Question} question @returns {Fields} */
function questionFields({ subject, models, beam, map }) {
  const { scene } = subject;
  const isDefault = models.length === 1 && models[0] === AUTOMATIC;
  /** @type {Fields} */
  const named = isDefault ? [] : models.map((name) => ["model", name]);
  return [
    ["example", subject.example],
    ["scene", scene && [scene.seed, scene.kind, scene.thing, scene.turn, scene.tilt].join("_")],
    ["swapped", subject.swapped],
    ...named,
    ["beam", beam],
    ["method", map],
  ];
}

/** @returns {Setting[]} */
function shownSettings() {
  const explorer = shownExplorer();
  if (explorer) return explorerSettings(explorer);
  const { chapter, raf } = state.how;
  if (state.tab !== "how" || chapter !== "raf") return [];
  return [
    setting("stronger", raf, "isStrong", false, (text) => text === "true"),
    setting("noise-seed", raf, "seed", 0, wholeWithin(0, LARGEST_SEED)),
    setting("watch", raf, "watched", "auto", (text) => oneOf(["auto", "own", "stand-in"], text)),
    setting("search-from", raf, "searchFrom", 0, countIn),
  ];
}

/** @param {Explorer} explorer @returns {Setting[]} */
function explorerSettings(explorer) {
  const { viewing, noiseSettings } = explorer;
  const { noise, limits } = state.setup;
  const usual = newViewing({ showsBoxes: explorer === state.errors.explorer });
  return [
    setting("map", viewing, "map", usual.map, (text) => oneOf(MAPS, text)),
    setting("style", viewing, "style", usual.style, (text) => oneOf(STYLE_NAMES, text)),
    setting("opacity", viewing, "opacity", usual.opacity, shareIn),
    setting("boxes", viewing, "showsBoxes", usual.showsBoxes, (text) => text === "true"),
    setting("gamma", noiseSettings, "gamma", noise.gamma, shareIn),
    setting("c", noiseSettings, "c", noise.c, shareIn),
    setting("noise-seed", noiseSettings, "seed", 0, wholeWithin(0, LARGEST_SEED)),
    setting("draws", noiseSettings, "draws", noise.draws, wholeWithin(1, limits.draws)),
  ];
}

/**
 * @template {object} Part
 * @template {keyof Part} Field
 * @param {string} name @param {Part} part @param {Field} field @param {Part[Field]} usual
 * @param {(text: string) => Part[Field] | null} parse Gives null for a text that cannot be used.
 * @returns {Setting}
 */
function setting(name, part, field, usual, parse) {
  return {
    name,
    text: part[field] === usual ? null : String(part[field]),
    read(text) {
      part[field] = (text ? parse(text) : null) ?? usual;
    },
  };
}

/** @param {string} text */
function shareIn(text) {
  const share = Number(text);
  return share >= 0 && share <= 1 ? share : null;
}

/** @param {number} least @param {number} most @returns {(text: string) => number} */
function wholeWithin(least, most) {
  return (text) => Math.min(Math.max(countIn(text), least), most);
}

/**
 * @template {string} Value
 * @param {Value[]} known @param {string | null} value
 */
function oneOf(known, value) {
  return known.find((each) => each === value) ?? known[0];
}

/** @param {string | null} text */
function countIn(text) {
  return /^\d{1,10}$/.test(text ?? "") ? Number(text) : 0;
}

/**
 * When the page starts. The address overrules what was restored, but only in the tab that it names.
 * @param {{isRestored: boolean}} start
 */
export function openAddress({ isRestored }) {
  const fields = new URLSearchParams(location.search);
  if (isRestored && !OURS.some((name) => fields.has(name))) return;
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  // The address lags a moment behind a slider, so after a reload the restored settings are the later ones.
  if (isRestored && navigation?.type === "reload") readPlace(fields);
  else readAddress();
}

export function readAddress() {
  const fields = new URLSearchParams(location.search);
  readPlace(fields);
  for (const { name, read } of shownSettings()) read(fields.get(name));
}

/** @param {URLSearchParams} fields */
function readPlace(fields) {
  /** @type {Entry | null} */
  const entry = history.state?.format === ENTRY_FORMAT ? history.state : null;
  written = null;
  takeDelayed();
  state.popUp = "";
  // A link to a case need not name its tab.
  state.tab = fields.has("run") ? "errors" : oneOf(TABS, fields.get("tab"));
  if (state.tab === "how") state.how.chapter = oneOf(CHAPTERS, fields.get("chapter"));
  if (state.tab === "errors") state.errors.section = oneOf(SECTIONS, fields.get("section"));
  if (state.tab === "errors" && state.errors.section === "cases") readRanking(fields, entry);

  const explorer = addressedExplorer();
  if (!explorer) return;
  const demo = shownDemo();
  const question = questionIn(fields, demo);
  if (entry?.uploads) question.subject = { uploads: entry.uploads };
  const isOtherSubject = keyOf(question.subject) !== keyOf(intended(explorer).subject);
  if (demo && isOtherSubject) dropUploads(demo);
  if (!demo) state.playground.scene = { ...newScene(), ...question.subject.scene };
  showQuestion(explorer, question);
}

/** @param {URLSearchParams} fields @param {Demo | null} demo Null for the playground. @returns {Question} */
function questionIn(fields, demo) {
  const example = fields.get("example");
  const scene = sceneIn(fields.get("scene"));
  /** @type {Subject} */
  let subject = demo ? firstExample(demo) : { scene: newScene() };
  if (scene && demo?.pictures !== 1) subject = { scene };
  else if (example && demo) subject = { example };
  if (fields.has("swapped") && demo?.pictures === 2) subject.swapped = true;
  const models = fields.getAll("model");
  const settings = { beam: countIn(fields.get("beam")) || null, map: fields.get("method") ?? "" };
  return { ...newQuestion(subject), ...(models.length ? { models } : {}), ...settings };
}

/** @param {string | null} text @returns {SceneRequest | null} */
function sceneIn(text) {
  if (!text) return null;
  const [seed, kind, thing, turn, tilt] = text.split("_");
  return { seed: countIn(seed), kind, thing: countIn(thing), turn: Number(turn) || 0, tilt: Number(tilt) || 0 };
}

/** @param {URLSearchParams} fields @param {Entry | null} entry */
function readRanking(fields, entry) {
  const { errors } = state;
  const run = fields.get("run") ?? state.setup.runs[0];
  // Within a run, Back leaves the ticks as they are now.
  const ticked = run === errors.run && errors.ticked.length ? errors.ticked : (entry?.ticked ?? []);
  if (run !== errors.run) openRun(run);
  const facets = fields.getAll("where").map((text) => [text.split("=")[0], text.slice(text.indexOf("=") + 1)]);
  errors.filter = {
    ...newFilter(),
    model: fields.get("model") ?? "",
    against: fields.get("against") ?? "",
    word: fields.get("word") ?? "",
    facets: Object.fromEntries(facets),
    sample: countIn(fields.get("sample")),
    seed: countIn(fields.get("seed")),
    drawnFrom: fields.has("drawn-from") ? fields.getAll("drawn-from").filter((facet) => facet !== ALL_CASES) : null,
  };
  errors.page = Math.max(countIn(fields.get(PAGE)) - 1, 0);
  errors.caseId = fields.get("case") ?? "";
  errors.seeksCase = errors.caseId !== "" && !fields.has(PAGE);
  errors.ticked = ticked;
}

/** What a link to this page would leave out; empty if nothing. */
export function leftOutOfLink() {
  const { errors } = state;
  const demo = shownDemo();
  if (demo && intended(demo.explorer).subject.uploads) return "Your own pictures are not in it.";
  const isOwnRun = state.tab === "errors" && errors.section === "cases" && !state.setup.runs.includes(errors.run);
  if (isOwnRun) return "Anyone with it can see your files, for up to an hour.";
  return isEmpty(shownExplorer()?.question.whatIf ?? {}) ? "" : "Your what-ifs are not in it.";
}
