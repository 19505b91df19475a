// A run's notes: on the server's disk when the app is the user's own, and in this browser on a public host.
//
// Every key press is written to the browser at once. So a reload or a lost connection costs nothing: what the server
// has not yet saved is sent when the run is next opened.

import { redraw } from "../../../views/web/store.js";
import { ask, messageOf, upload } from "../server.js";
import { state } from "../state.js";

/**
 * @import { Note, OpenedRun } from "../../../views/web/api.js"
 * @import { Notes } from "../state.js"
 * @import { Notebook } from "./state.js"
 */

export const NOTES_FORMAT = 2;
const PAUSE_MILLISECONDS = 400;

/** @param {string} id */
const keptKey = (id) => `caption-lens-notes-${id}`;
/** @param {string} id */
const unsavedKey = (id) => `caption-lens-unsaved-notes-${id}`;

/** @param {string[]} keys The first that is there counts. @returns {Notes} */
function readStored(...keys) {
  const stored = keys.map((key) => localStorage.getItem(key)).find((text) => text !== null);
  const { format, notes } = JSON.parse(stored ?? `{"format":${NOTES_FORMAT},"notes":{}}`);
  if (format > NOTES_FORMAT) throw new Error("This browser holds notes in a newer format. They were left as they are.");
  return notes;
}

/** @param {string} key @param {Notes} notes */
function writeStored(key, notes) {
  localStorage.setItem(key, JSON.stringify({ format: NOTES_FORMAT, notes }));
}

/**
 * Always read afresh: another window may have written since.
 * @param {OpenedRun} run
 */
function keptInBrowser({ id, earlierId }) {
  return readStored(keptKey(id), keptKey(earlierId || id));
}

/**
 * Changes the browser's copy of what the server has not yet saved. Where storage is blocked, there is no such copy.
 * @param {Notebook} notebook @param {(notes: Notes) => Notes} change
 */
function changeUnsaved(notebook, change) {
  try {
    const notes = change(readStored(unsavedKey(notebook.run.id)));
    writeStored(unsavedKey(notebook.run.id), notes);
    return notes;
  } catch {
    return {};
  }
}

/** @param {string} name @param {OpenedRun} run */
export function openNotebook(name, run) {
  const { notebooks } = state.errors;
  const blank = { unsaved: {}, saving: Promise.resolve(), timer: 0, problem: "" };
  const notebook = Object.assign(notebooks.get(run.id) ?? blank, { run, name, saved: run.notes ?? {} });
  notebooks.set(run.id, notebook);
  if (state.setup.public) {
    readKept(notebook);
  } else {
    notebook.unsaved = { ...changeUnsaved(notebook, (notes) => notes), ...notebook.unsaved };
    save(notebook);
  }
}

/** @param {Notebook} notebook */
function readKept(notebook) {
  try {
    notebook.saved = keptInBrowser(notebook.run);
  } catch (error) {
    notebook.problem = messageOf(error);
  }
}

export function watchOtherWindows() {
  window.addEventListener("storage", () => {
    if (state.setup.public) state.errors.notebooks.forEach(readKept);
    redraw();
  });
}

/** @param {Notebook} notebook @returns {Notes} */
export function allNotes({ saved, unsaved }) {
  return { ...saved, ...unsaved };
}

/** @param {Notebook} notebook @param {string} caseId @returns {Note} */
export function noteOn({ saved, unsaved }, caseId) {
  const holder = [unsaved, saved].find((notes) => Object.hasOwn(notes, caseId));
  return holder?.[caseId] ?? { tags: [], text: "" };
}

/**
 * The saved tags and verdicts, which counts depend on. Without the texts, so that typing one asks for nothing.
 * @param {Notebook} notebook
 * @returns {Notes}
 */
export function countedNotes({ saved }) {
  const counted = Object.entries(saved).filter(
    ([, note]) => note.tags.length || Object.keys(note.verdicts ?? {}).length,
  );
  return Object.fromEntries(counted.map(([caseId, note]) => [caseId, { ...note, text: "" }]));
}

/** @param {Notebook} notebook @param {string} caseId @param {Partial<Note>} changes */
export function writeNote(notebook, caseId, changes) {
  const note = { ...noteOn(notebook, caseId), ...changes };
  notebook.unsaved = { ...notebook.unsaved, [caseId]: note };
  if (state.setup.public) {
    keepInBrowser(notebook);
    return;
  }
  changeUnsaved(notebook, (notes) => ({ ...notes, [caseId]: note }));
  clearTimeout(notebook.timer);
  notebook.timer = setTimeout(() => save(notebook), PAUSE_MILLISECONDS);
}

/**
 * Saves go one after another, so that an earlier text never lands on a later one.
 * @param {Notebook} notebook
 */
export function save(notebook) {
  if (state.setup.public) keepInBrowser(notebook);
  else notebook.saving = notebook.saving.then(() => sendToServer(notebook));
  return notebook.saving;
}

/** @param {Notebook} notebook */
function keepInBrowser(notebook) {
  if (!Object.keys(notebook.unsaved).length) return;
  try {
    const all = Object.entries({ ...keptInBrowser(notebook.run), ...notebook.unsaved });
    const saved = Object.fromEntries(all.filter(([, note]) => !isBlank(note)));
    writeStored(keptKey(notebook.run.id), saved);
    Object.assign(notebook, { saved, unsaved: {}, problem: "" });
  } catch (error) {
    notebook.problem = `Not saved: ${messageOf(error)} Export the notes before you leave.`;
  }
}

/** @param {Note} note */
function isBlank({ tags, text, verdicts }) {
  return !(text || tags.length || Object.keys(verdicts ?? {}).length);
}

/** @param {Notebook} notebook */
async function sendToServer(notebook) {
  let problem = "";
  for (const [caseId, note] of Object.entries(notebook.unsaved)) {
    /** @param {Notes} notes Any that was typed on since stays. */
    const withoutSent = (notes) =>
      Object.fromEntries(
        Object.entries(notes).filter(([id, held]) => id !== caseId || JSON.stringify(held) !== JSON.stringify(note)),
      );
    try {
      notebook.saved = (await ask("save_note", { run: notebook.name, case: caseId, note })).notes;
      notebook.unsaved = withoutSent(notebook.unsaved);
      changeUnsaved(notebook, withoutSent);
    } catch (error) {
      problem = `Not saved yet: ${messageOf(error)}`;
    }
  }
  notebook.problem = problem;
  redraw();
}

/**
 * The server merges them. Gives the number of notes that the file held.
 * @param {Notebook} notebook @param {File} file
 */
export async function importNotes(notebook, file) {
  const [path] = await upload([file]);
  await save(notebook);
  for (;;) {
    const ours = state.setup.public ? keptInBrowser(notebook.run) : {};
    const { notes, read } = await ask("import_notes", { run: notebook.name, upload: path, notes: ours });
    if (state.setup.public) {
      const wasWrittenMeanwhile = JSON.stringify(keptInBrowser(notebook.run)) !== JSON.stringify(ours);
      if (wasWrittenMeanwhile) continue;
      writeStored(keptKey(notebook.run.id), notes);
    }
    notebook.saved = notes;
    return read;
  }
}
