// The address holds where the visitor is, so that reload, Back and a copied link all return there.
// What is too long or too private for a link (uploads, what-ifs, ticks) goes into the history entry beside it.

import { openRun } from "./errors/bench.js";
import { intended, showQuestion } from "./explorer/questions.js";
import { AUTOMATIC, firstExample, newFilter, newQuestion, newScene, state } from "./state.js";

/**
 * @import { SceneOrder, Subject } from "../../views/web/api.js"
 * @import { PairMap } from "../../views/web/viewing.js"
 * @import { Chapter, Demo, Explorer, Question, Section, Tab } from "./state.js"
 * @typedef {[string, string | number | boolean | null | undefined][]} Fields Empty ones are left out.
 * @typedef {{format: number, question?: Question, ticked?: string[]}} Entry
 */

const ENTRY_FORMAT = 1;
/** @type {Tab[]} In each of these lists the first is the default. */
const TABS = ["change", "photo", "errors", "how"];
/** @type {Section[]} */
const SECTIONS = ["cases", "playground", "own"];
/** @type {Chapter[]} */
const CHAPTERS = ["mvam", "raf", "wwt", "about"];
/** @type {PairMap[]} */
const MAPS = ["changed", "unchanged", "perturbed", "difference", "matches"];
/** A change in any of these is a step that Back undoes. */
const LANDMARKS = ["tab", "section", "chapter", "example", "swapped", "run", "model", "against", "where", "case"];
const PAGE = "list-page"; // Gradio reads "page" as one of its own, and fails
const OURS = [...LANDMARKS, "scene", "beam", "method", "map", "word", "sample", "seed", PAGE];

/** @type {{landmark: string, whole: string} | null} Null when the address has just been read. */
let written = null;

/** The demo whose pictures the current tab shows, if any. */
function shownDemo() {
  const { tab, how } = state;
  if (tab === "how") return how.chapter === "about" ? null : how.chapter === "wwt" ? state.photo : state.change;
  return tab === "errors" ? null : state[tab];
}

function shownExplorer() {
  const isInPlayground = state.tab === "errors" && state.errors.section === "playground";
  return isInPlayground ? state.playground.explorer : shownDemo()?.explorer;
}

export function writeAddress() {
  const explorer = shownExplorer();
  const question = explorer && intended(explorer);
  const address = new URL(location.href);
  for (const name of OURS) address.searchParams.delete(name); // Gradio's own, such as the theme, stay
  for (const [name, value] of [...tabFields(), ...(explorer ? explorerFields(explorer) : [])]) {
    if (value) address.searchParams.append(name, String(value));
  }

  /** @type {Entry} */
  const entry = { format: ENTRY_FORMAT, question, ticked: state.errors.ticked };
  const ownPictures = shownDemo() && [question?.subject.uploads, question?.subject.scene];
  const landmark = JSON.stringify([LANDMARKS.map((name) => address.searchParams.getAll(name)), ownPictures]);
  const whole = JSON.stringify([address.href, entry]);
  if (whole === written?.whole) return;
  // Falling back after a failure is no step of the visitor's: Back would only fail again.
  const isStep = written && landmark !== written.landmark && !explorer?.problem;
  if (isStep) history.pushState(entry, "", address);
  else history.replaceState(entry, "", address);
  written = { landmark, whole };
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
  return [
    ["tab", tab],
    ["run", run],
    ["model", filter.model],
    ["against", filter.against],
    ...facets,
    ["word", filter.word],
    ["sample", filter.sample],
    ["seed", filter.seed],
    [PAGE, page && page + 1],
    ["case", caseId],
  ];
}

/** @param {Explorer} explorer @returns {Fields} */
function explorerFields(explorer) {
  const { subject, models, beam, map } = intended(explorer);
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
    ["map", explorer.viewing.map !== MAPS[0] && explorer.viewing.map],
  ];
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

export function readAddress() {
  const fields = new URLSearchParams(location.search);
  /** @type {Entry | null} */
  const entry = history.state?.format === ENTRY_FORMAT ? history.state : null;
  written = null;
  state.popUp = "";
  // A link to a case need not name its tab.
  state.tab = fields.has("run") ? "errors" : oneOf(TABS, fields.get("tab"));
  if (state.tab === "how") state.how.chapter = oneOf(CHAPTERS, fields.get("chapter"));
  if (state.tab === "errors") state.errors.section = oneOf(SECTIONS, fields.get("section"));
  if (state.tab === "errors" && state.errors.section === "cases") readBench(fields, entry);

  const explorer = shownExplorer();
  if (!explorer) return;
  const demo = shownDemo();
  const question = entry?.question ?? questionIn(fields, demo);
  if (demo) Object.assign(demo, { upload: null, slots: null });
  else state.playground.scene = { ...newScene(), ...question.subject.scene };
  explorer.viewing.map = oneOf(MAPS, fields.get("map"));
  if (JSON.stringify(question) !== JSON.stringify(intended(explorer))) showQuestion(explorer, question);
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

/** @param {string | null} text @returns {SceneOrder | null} */
function sceneIn(text) {
  if (!text) return null;
  const [seed, kind, thing, turn, tilt] = text.split("_");
  return { seed: countIn(seed), kind, thing: countIn(thing), turn: Number(turn) || 0, tilt: Number(tilt) || 0 };
}

/** @param {URLSearchParams} fields @param {Entry | null} entry */
function readBench(fields, entry) {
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
  };
  errors.page = Math.max(countIn(fields.get(PAGE)) - 1, 0);
  errors.caseId = fields.get("case") ?? "";
  errors.seeksCase = errors.caseId !== "" && !fields.has(PAGE);
  errors.ticked = ticked;
}

/** What a link to this page would leave out; empty if nothing. */
export function leftOutOfLink() {
  const explorer = shownExplorer();
  const { errors } = state;
  if (explorer?.question.subject.uploads) return "Your own pictures are not in it.";
  if (explorer?.question.past.length) return "Your what-ifs are not in it.";
  const isOwnRun = state.tab === "errors" && errors.section === "cases" && !state.setup.runs.includes(errors.run);
  return isOwnRun ? "Anyone with it can see your files, for up to an hour." : "";
}
