// The state of the ranked cases: which run, which filter, which case, and the requests that follow from them.

import { followExplorer } from "../demo/explorer.js";
import { changeSettings, intended, showQuestion } from "../demo/questions.js";
import { askAgain, follow, fresh } from "../server.js";
import { newFilter, newQuestion, newTask, state } from "../state.js";
import { countedNotes, openNotes, synchronize } from "./notes.js";

/**
 * @import { NewRun, OpenedRun } from "../viewer/api.js"
 * @import { Filter } from "../state.js"
 */

const OWN_RUNS_KEY = "caption-lens-own-runs";
const OWN_RUNS_FORMAT = 1;
const SEARCH = "search"; // stands for the search box, among the facets that a sample was drawn from

/** @returns {OpenedRun | null} Null until the run is open and its notes are read. */
export function shownRun() {
  const { opened, notebook, run } = state.errors;
  return notebook.readFor === run ? fresh(opened) : null;
}

/** @param {OpenedRun} run @param {string} name Empty for the run's first. */
export function titleIn(run, name) {
  return name ? (run.models.find((model) => model.name === name)?.title ?? name) : run.models[0].title;
}

export function followRanking() {
  const { errors } = state;
  const name = errors.run;
  follow(errors.opened, { run: name }, (opened) => {
    openNotes(opened);
    if (opened.isOwn) rememberRun(name, opened.title);
  });
  const run = shownRun();
  if (!run) {
    follow(errors.ranking, null);
    return;
  }

  const around = errors.seeksCase ? errors.caseId : null;
  const request = { run: name, filter: errors.filter, notes: countedNotes(), page: errors.page, around };
  const filter = JSON.stringify([name, errors.filter]);
  follow(errors.ranking, request, ({ page, models }) => {
    Object.assign(errors, { page, seeksCase: false, rankedFilter: filter });
    errors.ranking.key = JSON.stringify({ ...request, page, around: null }); // this reply answers that one too
    if (models !== run.models.length) askAgain(errors.opened); // a command has added one
  });
  findNeighbours(filter);
  if (errors.caseId) followCase(run);
}

/** @param {OpenedRun} run */
function followCase(run) {
  const { errors } = state;
  const { explorer, filter, caseId } = errors;
  const first = filter.model || run.models[0].name;
  // A photo's case shows every model: people compare several on photos, and each takes little room.
  const others = run.pairs ? [] : run.models.map(({ name }) => name);
  const models = [...new Set([first, filter.against, ...others])].filter(Boolean);
  const subject = { run: errors.run, case: caseId };
  // Another tab or a command may have written on this case since the notes were read.
  follow(errors.noteKey, subject, synchronize);
  const key = openNoteKey();
  const verdicts = key && countedNotes()[key]?.verdicts;
  const notes = verdicts ? { [key]: { tags: [], text: "", verdicts } } : {};

  const asked = JSON.stringify([subject, models, notes]);
  if (asked !== errors.askedCase) {
    errors.askedCase = asked;
    const isSameCase = JSON.stringify(intended(explorer).subject) === JSON.stringify(subject);
    if (isSameCase) changeSettings(explorer, { models, notes });
    else showQuestion(explorer, { ...newQuestion(subject), models, notes });
  }
  followExplorer(explorer);
}

/** What the open case's note is kept under; empty until that is known. */
export function openNoteKey() {
  const { noteKey, ranking, caseId } = state.errors;
  return fresh(noteKey)?.key ?? ranking.reply?.rows.find(({ id }) => id === caseId)?.noteKey ?? "";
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

/** @param {string} filter The run and the filter, as JSON. */
function findNeighbours(filter) {
  const { errors } = state;
  const of = JSON.stringify([errors.caseId, filter]);
  if (errors.neighbours?.of === of) return;
  errors.neighbours = null;
  const ranking = errors.ranking.reply;
  if (!ranking || errors.rankedFilter !== filter) return;
  const { nearby, firstNearby, summary } = ranking;
  const index = nearby.indexOf(errors.caseId);
  const lacksPrevious = index === 0 && firstNearby > 0;
  const lacksNext = index === nearby.length - 1 && firstNearby + nearby.length < summary.cases;
  if (index < 0 || lacksPrevious || lacksNext) return;
  errors.neighbours = { of, previous: nearby[index - 1], next: nearby[index + 1] };
}

/**
 * The id of the case before or after the open one. After one that is not in the list comes the page's first.
 * @param {-1 | 1} step
 */
export function neighbour(step) {
  const { neighbours, ranking, seeksCase } = state.errors;
  if (neighbours) return step > 0 ? neighbours.next : neighbours.previous;
  return step > 0 && !seeksCase ? fresh(ranking)?.rows[0]?.id : undefined;
}

/** @param {-1 | 1} step */
export function stepToCase(step) {
  const { errors } = state;
  const caseId = neighbour(step);
  if (caseId === undefined) return;
  const left = errors.neighbours && errors.caseId;
  const place = placeOf(caseId);
  const ranking = errors.ranking.reply;
  Object.assign(errors, { caseId, seeksCase: place === null });
  if (ranking && place !== null) errors.page = Math.floor(place / ranking.pageSize);
  findNeighbours(JSON.stringify([errors.run, errors.filter])); // the next key may come before the next drawing
  // A verdict may have moved the case that was left, but the way back still leads to it.
  if (left && errors.neighbours) errors.neighbours[step > 0 ? "previous" : "next"] = left;
}

/** @param {Partial<Filter>} changes */
export function changeFilter(changes) {
  const { errors } = state;
  const filter = { ...errors.filter, ...changes };
  const firstModel = shownRun()?.models[0].name;
  if (filter.against === (filter.model || firstModel)) filter.against = "";
  if (!filter.against) filter.facets = without(filter.facets, "outcome");
  // A sample stays the one that was drawn: what is chosen afterwards narrows it.
  const drawnFrom = errors.filter.sample ? (errors.filter.drawnFrom ?? narrowedBy(errors.filter)) : narrowedBy(filter);
  filter.drawnFrom = filter.sample ? drawnFrom.filter((name) => narrowedBy(filter).includes(name)) : null;
  Object.assign(errors, { filter, page: 0, seeksCase: errors.caseId !== "" });
}

/** @param {Filter} filter */
function narrowedBy({ facets, word }) {
  return [...Object.keys(facets), ...(word ? [SEARCH] : [])];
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
  changeOwnRuns((runs) => (runs.some(([known]) => known === name) ? runs : [...runs, [name, title]]));
}

/** @param {string} name */
export function forgetRun(name) {
  changeOwnRuns((runs) => runs.filter(([known]) => known !== name));
}

/** At home the server lists them. A public host tells no one which runs it holds, so the browser keeps the list. */
export function recallOwnRuns() {
  state.errors.ownRuns = state.setup.keptRuns;
  changeOwnRuns((runs) => runs);
}

/** @param {(runs: [string, string][]) => [string, string][]} change */
function changeOwnRuns(change) {
  const { errors, setup } = state;
  errors.ownRuns = change(errors.ownRuns);
  if (!setup.public) return;
  try {
    const stored = JSON.parse(localStorage.getItem(OWN_RUNS_KEY) ?? "null"); // another tab may have added to it
    const isCurrent = stored?.format === OWN_RUNS_FORMAT && Date.now() < stored.expires;
    errors.ownRuns = change(isCurrent ? stored.runs : []);
    const hasGrown = errors.ownRuns.length > (isCurrent ? stored.runs.length : 0);
    const expires = hasGrown ? Date.now() + setup.limits.minutes * 60_000 : stored?.expires;
    localStorage.setItem(OWN_RUNS_KEY, JSON.stringify({ format: OWN_RUNS_FORMAT, expires, runs: errors.ownRuns }));
  } catch {
    // Storage is blocked. The address still holds the run that is open.
  }
}
