// How an explorer's question changes.
//
// What the visitor does is an edit, and edits wait in line. Each is applied to the last question that was answered,
// and takes effect only together with its own answer. So one that fails changes nothing and costs no other, and the
// page, its address and its downloads all speak of the same question.

import { problem } from "../parts.js";
import { ask, messageOf, newJob, Stopped, Unreachable, watchProgress } from "../server.js";
import { keyOf, newQuestion, shownExplorer } from "../state.js";
import { redraw } from "../viewer/dom.js";
import { forgetSelection } from "../viewer/viewing.js";

/**
 * @import { CaseRequest, CaseView, Explained, Subject, WhatIf } from "../viewer/api.js"
 * @import { Edit, Explorer, Place, Question } from "../state.js"
 */

const MOST_CACHED_ANSWERS = 3; // a pair may wait for two backbones in turn; after that, the download has failed

/**
 * The question as it will be, if every edit in line succeeds.
 * @param {Explorer} explorer
 */
export function intended({ question, pending }) {
  return pending.reduce((soFar, { apply }) => apply(soFar), question);
}

/**
 * Then a what-if would be about pictures that are on their way out.
 * @param {Explorer} explorer
 */
export function isChangingPictures({ pending }) {
  return pending.some(({ hasNewPictures }) => hasNewPictures);
}

/**
 * Other pictures, under the same models.
 * @param {Explorer} explorer @param {Subject} subject
 */
export function showSubject(explorer, subject) {
  // With no answer there is no menu of models, so settings that fail could never be changed.
  const isStuck = !explorer.view && explorer.problem?.place === "pictures";
  showQuestion(explorer, isStuck ? newQuestion(subject) : { ...intended(explorer), subject });
}

/**
 * What-ifs belong to their pictures: those that were tried on these come back, and any others are kept for later.
 * Whatever was in line is dropped.
 * @param {Explorer} explorer @param {Question} wanted
 */
export function showQuestion(explorer, wanted) {
  const now = intended(explorer);
  const key = keyOf(wanted.subject);
  const { whatIf, past } = key === keyOf(now.subject) ? now : (explorer.tried[key] ?? newQuestion({}));
  const question = { ...wanted, whatIf, past };
  explorer.problem = null;
  const isAsked = explorer.view || explorer.pending.length;
  if (isAsked && JSON.stringify(question) === JSON.stringify(now)) return;

  explorer.controller?.abort();
  Object.assign(explorer, { controller: null, pending: [], stroke: null });
  if (explorer === shownExplorer()) edit(explorer, newPictures(question));
  else Object.assign(explorer, { question, view: null }); // its tab asks once it is opened: the model may be a slow one
}

/** @param {Question} question @returns {Edit} */
function newPictures(question) {
  return { place: "pictures", apply: () => question, hasNewPictures: true };
}

/**
 * The what-ifs and their history stay.
 * @param {Explorer} explorer @param {Partial<Pick<Question, "models" | "beam" | "map" | "notes">>} settings
 */
export function changeSettings(explorer, settings) {
  edit(explorer, { place: "model", apply: (question) => ({ ...question, ...settings }) });
}

/** @param {Explorer} explorer @param {Edit} next */
export function edit(explorer, next) {
  explorer.problem = null;
  explorer.pending.push(next);
  askNext(explorer);
}

/** @param {WhatIf} whatIf */
export function isEmpty({ base, paint, hidden, concepts, caption, prefix }) {
  const isOwnMap = !base || base === "own";
  const cells = Object.keys(paint ?? {}).length + (hidden?.length ?? 0);
  return isOwnMap && !cells && !Object.keys(concepts ?? {}).length && typeof caption !== "string" && !prefix;
}

/** @param {Question} question @returns {CaseRequest} */
export function requestFor({ subject, models, beam, map, whatIf, notes }) {
  return { subject, models, beam, map, whatIf, notes };
}

/** @param {Explorer} explorer */
export function isCached({ view }) {
  return Boolean(view && "isCached" in view && view.isCached);
}

/** @param {Explorer} explorer */
async function askNext(explorer) {
  const [next] = explorer.pending;
  if (!next || explorer.controller) return;
  explorer.controller = new AbortController();
  explorer.job = newJob();
  const { signal } = explorer.controller;
  const question = next.apply(explorer.question);
  const request = { ...requestFor(question), pictures: Boolean(next.hasNewPictures) || !explorer.view };
  const isStored = Boolean(question.subject.run) && isEmpty(question.whatIf);
  try {
    const view = await ask(isStored ? "open_case" : "explain", request, { signal, job: explorer.job });
    if (signal.aborted) return;
    adopt(explorer, question, view);
  } catch (error) {
    if (signal.aborted) return;
    const retry = error instanceof Unreachable || error instanceof Stopped ? next : undefined;
    if (next.hasNewPictures && !retry && !isEmpty(question.whatIf)) {
      // The models may have changed since these what-ifs were tried. They must not lock the visitor out of the pictures.
      const unedited = { ...question, whatIf: {}, past: [...question.past, question.whatIf] };
      explorer.pending.splice(1, 0, newPictures(unedited));
    } else {
      explorer.problem = { place: next.place, message: messageOf(error), retry };
    }
  }
  explorer.pending.shift();
  explorer.controller = null;
  askNext(explorer);
  redraw();
}

/** @param {Explorer} explorer @param {Question} question @param {Explained | CaseView} view */
function adopt(explorer, question, view) {
  // The server knows that "Dog" and "dogs" are one concept, and sends each back under its one name.
  const hasConcepts = "switched" in view && Object.keys(view.switched).length > 0;
  explorer.question = hasConcepts ? { ...question, whatIf: { ...question.whatIf, concepts: view.switched } } : question;
  explorer.view = view;
  const { subject, whatIf, past } = explorer.question;
  if (past.length) explorer.tried[keyOf(subject)] = { whatIf, past };
  else delete explorer.tried[keyOf(subject)];
  if (view.pictures) {
    Object.assign(explorer, { pictures: view.pictures, brush: null, cachedAnswers: 0 });
    forgetSelection(explorer.viewing);
  }
  if (isEmpty(question.whatIf)) explorer.unedited = { key: keyWithoutWhatIf(question), records: view.records };
  if (isCached(explorer)) replaceCachedAnswer(explorer);
}

/** @param {Question} question */
function keyWithoutWhatIf({ subject, models, beam }) {
  return JSON.stringify([subject, models, beam]);
}

/**
 * What the shown models said before any what-if. Empty if the page has not seen that.
 * @param {Explorer} explorer
 */
export function uneditedRecords({ unedited, question }) {
  return unedited?.key === keyWithoutWhatIf(question) ? unedited.records : [];
}

/**
 * Asks the model itself, once its backbone is there.
 * @param {Explorer} explorer
 */
async function replaceCachedAnswer(explorer) {
  const { view } = explorer;
  explorer.cachedAnswers += 1;
  await watchProgress();
  if (explorer.view !== view || explorer.pending.length || explorer.cachedAnswers >= MOST_CACHED_ANSWERS) return;
  explorer.pending.push({ place: "model", apply: (question) => question });
  askNext(explorer);
}

/** @param {Explorer} explorer @param {Place} place @param {string} message */
export function refuse(explorer, place, message) {
  explorer.problem = { place, message };
}

/** @param {Explorer} explorer @param {Place} place */
export function problemAt(explorer, place) {
  if (explorer.problem?.place !== place) return null;
  const { message, retry } = explorer.problem;
  return problem(message, retry && (() => edit(explorer, retry)));
}
