// The state of the ranked cases: which run, which filter, which case, and the requests that follow from them.

import { changeSettings, intended, showQuestion } from "../explorer/questions.js";
import { followExplorer } from "../explorer/view.js";
import { follow, fresh } from "../fetched.js";
import { newFilter, newQuestion, newTask, state } from "../state.js";
import { countedNotes, openNotebook } from "./notes.js";

/**
 * @import { NewRun, OpenedRun } from "../../../views/web/api.js"
 * @import { Filter } from "../state.js"
 * @import { Notebook } from "./state.js"
 * @typedef {{run: OpenedRun, notebook: Notebook}} Bench
 */

const OWN_RUNS_KEY = "caption-lens-own-runs";
const OWN_RUNS_FORMAT = 1;

/** @returns {Bench | null} Null until the run is open. */
export function openBench() {
  const run = fresh(state.errors.opened);
  const notebook = run && state.errors.notebooks.get(run.id);
  return run && notebook ? { run, notebook } : null;
}

/** @param {OpenedRun} run @param {string} name Empty for the run's first. */
export function titleIn(run, name) {
  return name ? (run.models.find((model) => model.name === name)?.title ?? name) : run.models[0].title;
}

export function followBench() {
  const { errors } = state;
  const name = errors.run;
  follow(errors.opened, { run: name }, (run) => {
    openNotebook(name, run);
    if (!state.setup.runs.includes(name)) rememberRun(name, run.title);
  });
  const bench = openBench();
  if (!bench) {
    follow(errors.ranking, null);
    return;
  }

  const around = errors.seeksCase ? errors.caseId : null;
  const request = { run: name, filter: errors.filter, notes: countedNotes(bench.notebook), page: errors.page, around };
  follow(errors.ranking, request, ({ page }) => {
    Object.assign(errors, { page, seeksCase: false });
    errors.ranking.key = JSON.stringify({ ...request, page, around: null }); // this reply answers that one too
  });
  errors.place = placeOf(errors.caseId) ?? errors.place;
  if (errors.caseId) followCase(bench);
}

/** @param {Bench} bench */
function followCase({ run, notebook }) {
  const { errors } = state;
  const { explorer, filter, caseId } = errors;
  const first = filter.model || run.models[0].name;
  // A photo's case shows every model: people compare several on photos, and each takes little room.
  const others = run.pairs ? [] : run.models.map(({ name }) => name);
  const models = [...new Set([first, filter.against, ...others])].filter(Boolean);
  const verdicts = Object.entries(countedNotes(notebook)).find(([id]) => id === caseId)?.[1].verdicts;
  const notes = verdicts ? { [caseId]: { tags: [], text: "", verdicts } } : {};
  const subject = { run: errors.run, case: caseId };

  const asked = JSON.stringify([subject, models, notes]);
  if (asked !== errors.askedCase) {
    errors.askedCase = asked;
    const isSameCase = JSON.stringify(intended(explorer).subject) === JSON.stringify(subject);
    if (isSameCase) changeSettings(explorer, { models, notes });
    else showQuestion(explorer, { ...newQuestion(subject), models, notes });
  }
  followExplorer(explorer);
}

/**
 * A case's place in the ranking, if it is on this page or next to it.
 * @param {string} caseId
 */
export function placeOf(caseId) {
  const ranking = state.errors.ranking.reply;
  const index = ranking?.nearby.indexOf(caseId) ?? -1;
  return ranking && index >= 0 ? ranking.firstNearby + index : null;
}

/**
 * The case before or after the open one. If that has dropped out of the list, the next has taken its place.
 * @param {-1 | 1} step
 */
export function neighbour(step) {
  const { ranking, caseId, place, page } = state.errors;
  if (!ranking.reply) return null;
  const { nearby, firstNearby, pageSize } = ranking.reply;
  const isListed = placeOf(caseId) !== null;
  const wanted = caseId ? place + (isListed || step < 0 ? step : 0) : page * pageSize;
  const id = nearby[wanted - firstNearby];
  return id === undefined ? null : { caseId: id, page: Math.floor(wanted / pageSize) };
}

/** @param {-1 | 1} step */
export function stepToCase(step) {
  Object.assign(state.errors, neighbour(step));
}

/** @param {Partial<Filter>} changes */
export function changeFilter(changes) {
  const { errors } = state;
  const filter = { ...errors.filter, ...changes };
  const firstModel = openBench()?.run.models[0].name;
  if (filter.against === (filter.model || firstModel)) filter.against = "";
  if (!filter.against) filter.facets = without(filter.facets, "outcome");
  Object.assign(errors, { filter, page: 0, place: 0, seeksCase: errors.caseId !== "" });
}

/**
 * Narrows the list to these slices; or, if it is narrowed to them already, widens it again.
 * @param {Record<string, string>} facets
 */
export function toggleFacets(facets) {
  const now = state.errors.filter.facets;
  changeFilter({ facets: isNarrowedTo(facets) ? without(now, ...Object.keys(facets)) : { ...now, ...facets } });
}

/** @param {Record<string, string>} facets */
export function isNarrowedTo(facets) {
  return Object.entries(facets).every(([facet, value]) => state.errors.filter.facets[facet] === value);
}

/** @param {Record<string, string>} facets @param {string[]} names */
function without(facets, ...names) {
  return Object.fromEntries(Object.entries(facets).filter(([facet]) => !names.includes(facet)));
}

/** @param {string} name */
export function openRun(name) {
  const tasks = { adding: newTask(), importing: newTask() };
  Object.assign(state.errors, {
    run: name,
    filter: newFilter(),
    page: 0,
    caseId: "",
    seeksCase: false,
    ticked: [],
    ...tasks,
  });
}

/** @param {NewRun} made */
export function openNewRun({ run, title }) {
  rememberRun(run, title);
  openRun(run);
  state.errors.section = "cases";
}

/** @param {string} name @param {string} title */
export function rememberRun(name, title) {
  const { errors } = state;
  if (errors.ownRuns.some(([known]) => known === name)) return;
  errors.ownRuns = [...errors.ownRuns, [name, title]];
  try {
    sessionStorage.setItem(OWN_RUNS_KEY, JSON.stringify({ format: OWN_RUNS_FORMAT, runs: errors.ownRuns }));
  } catch {
    // Storage is blocked. The address still holds the run that is open.
  }
}

export function recallOwnRuns() {
  try {
    const stored = JSON.parse(sessionStorage.getItem(OWN_RUNS_KEY) ?? "null");
    if (stored?.format === OWN_RUNS_FORMAT) state.errors.ownRuns = stored.runs;
  } catch {
    // As above.
  }
}
