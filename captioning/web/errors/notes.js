// The visitor's notes: what is stored, and the edits that are on their way there.
//
// Every key press is also written to localStorage at once. So a reload or a lost connection costs nothing: an edit that
// the store has not yet acknowledged is sent when the page is next opened.

import { saveFile } from "../downloads.js";
import { ask, messageOf, newJob, upload } from "../server.js";
import { state } from "../state.js";
import { redraw } from "../viewer/dom.js";
import { counted } from "../viewer/wording.js";

/**
 * @import { Note, NoteEdit, OpenedRun } from "../viewer/api.js"
 * @import { Notes, UnsavedEdit } from "../state.js"
 * @typedef {{read: (run: string) => Promise<Notes>, edit: (edits: NoteEdit[]) => Promise<unknown>}} NoteStore
 */

const PAUSE_MILLISECONDS = 400;
const UNSAVED = "caption-lens-unsaved-edit-";
/** Formats 1 and 2 kept each run's notes, and those not yet sent to the server, as one text under its id. */
const EARLIER_PREFIXES = ["caption-lens-notes-", "caption-lens-unsaved-notes-"];
const CARRIED = "caption-lens-carried-";
const otherTabs = new BroadcastChannel("caption-lens-notes");
const NOTES_FORMAT = 3;
const DATABASE = "caption-lens-notes";
const TABLE = "notes";

/**
 * Where storage is blocked there is no copy, and the edits wait in memory alone.
 * @template Result
 * @param {(storage: Storage) => Result} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** Takes up the edits that an earlier page left unsaved, and follows what other tabs and commands write. */
export function watchOtherWindows() {
  const left = withStorage((storage) => Object.keys(storage).filter((name) => name.startsWith(UNSAVED))) ?? [];
  for (const name of left.sort()) {
    const copy = withStorage((storage) => JSON.parse(storage[name]));
    if (copy?.format === NOTES_FORMAT) notebook().unsaved.push({ name, edit: copy.edit, isCopied: true, isSent: true });
  }
  const refresh = () => state.tab === "errors" && synchronize();
  otherTabs.onmessage = refresh;
  window.addEventListener("focus", refresh);
}

function notebook() {
  return state.errors.notebook;
}

/** @param {string} key @returns {Note} As it will be once every edit is stored. */
export function noteOn(key) {
  const { saved, unsaved } = notebook();
  const changes = unsaved.filter(({ edit }) => edit.key === key).map(({ edit }) => edit.change);
  return changes.reduce(edited, saved[key] ?? { tags: [], text: "" });
}

/** @returns {Notes} */
export function allNotes() {
  const { saved, unsaved } = notebook();
  return { ...saved, ...Object.fromEntries(unsaved.map(({ edit }) => [edit.key, noteOn(edit.key)])) };
}

/**
 * The saved tags and verdicts, which counts depend on. Without the texts, so that typing one asks for nothing.
 * @returns {Notes}
 */
export function countedNotes() {
  const withTagOrVerdict = Object.entries(notebook().saved).filter(([, note]) => note.tags.length || note.verdicts);
  return Object.fromEntries(withTagOrVerdict.map(([key, note]) => [key, { ...note, text: "" }]));
}

/** @param {string} key @param {NoteEdit["change"]} change */
export function editNote(key, change) {
  const { unsaved, timer } = notebook();
  const last = unsaved.at(-1);
  const typed = last && !last.isSent && last.edit.key === key && last.edit.change;
  const takenBack = change.field === "tag" && !change.present && unsentAdding(key, change.tag);
  if (typed && typed.field === "text" && change.field === "text" && typed.after === change.before) {
    typed.after = change.after;
    copyToStorage(last);
  } else if (takenBack) {
    // "dog", typed on the way to "dogs", must not take away a "dog" that another has stored meanwhile.
    unsaved.splice(unsaved.indexOf(takenBack), 1);
    withStorage((storage) => storage.removeItem(takenBack.name));
  } else {
    // The names sort in the order of the edits.
    const name = `${UNSAVED}${Date.now()}-${String(unsaved.length).padStart(6, "0")}-${newJob()}`;
    const added = { name, edit: { key, change }, isCopied: false, isSent: false };
    unsaved.push(added);
    copyToStorage(added);
  }
  clearTimeout(timer);
  notebook().timer = setTimeout(synchronize, change.field === "verdict" ? 0 : PAUSE_MILLISECONDS);
}

/** @param {string} key @param {string} tag */
function unsentAdding(key, tag) {
  const unsent = notebook().unsaved.filter(({ isSent, edit }) => !isSent && edit.key === key);
  return unsent.findLast(({ edit: { change } }) => change.field === "tag" && change.present && change.tag === tag);
}

/** @param {UnsavedEdit} unsaved */
function copyToStorage(unsaved) {
  withStorage((storage) => {
    storage.setItem(unsaved.name, JSON.stringify({ format: NOTES_FORMAT, edit: unsaved.edit }));
    unsaved.isCopied = true;
  });
}

/** Stores the waiting edits, then reads what is stored. One call follows another, so no older reply lands last. */
export function synchronize() {
  notebook().turn = notebook().turn.then(sendAndRead);
  return notebook().turn;
}

async function sendAndRead() {
  const { run } = state.errors;
  const sending = [...notebook().unsaved];
  // An edit whose copy is gone has been stored already, by this tab or by another.
  const toStore = sending.filter(({ name, isCopied }) => !isCopied || withStorage((storage) => storage.getItem(name)));
  for (const unsaved of sending) unsaved.isSent = true;
  let failure = "Not saved yet";
  try {
    if (toStore.length) await storeEdits(toStore.map(({ edit }) => edit));
    for (const { name } of sending) withStorage((storage) => storage.removeItem(name));
    failure = "The notes could not be read";
    const saved = await noteStore().read(run);
    const unsaved = notebook().unsaved.filter((edit) => !sending.includes(edit));
    Object.assign(notebook(), { saved, unsaved, problem: "" });
  } catch (error) {
    notebook().problem = `${failure}: ${messageOf(error)}`;
  }
  notebook().readFor = run;
  redraw();
}

/** @param {NoteEdit[]} edits */
async function storeEdits(edits) {
  await noteStore().edit(edits);
  otherTabs.postMessage("edited");
}

/**
 * Reads the run's notes, with any that this browser kept for it in an earlier format. Those are left as they are.
 * @param {OpenedRun} run
 */
export async function openNotes({ earlierIds }) {
  const { run, importing } = state.errors;
  for (const name of earlierIds.flatMap((id) => EARLIER_PREFIXES.map((prefix) => prefix + id))) {
    const text = withStorage((storage) => !storage.getItem(CARRIED + name) && storage.getItem(name));
    if (!text) continue;
    try {
      await merge(run, new File([text], "earlier-notes.json"));
      withStorage((storage) => storage.setItem(CARRIED + name, String(NOTES_FORMAT)));
    } catch (error) {
      importing.problem = `This browser's earlier notes were not read, and are still kept: ${messageOf(error)}`;
    }
  }
  await synchronize();
}

/** @param {string} run @param {File} file */
async function merge(run, file) {
  const [path] = await upload([file]);
  await synchronize();
  const imported = await ask("import_notes", { run, upload: path, notes: state.setup.public ? allNotes() : {} });
  await storeEdits(imported.edits);
  return imported;
}

/** @param {File} file @returns {Promise<string>} What became of its notes. */
export async function importNotes(file) {
  const { total, matching, kept } = await merge(state.errors.run, file);
  await synchronize();
  const sentences = [
    `${counted(total, "note")} read, ${matching || "none"} of them about this run's cases.`,
    kept > matching && `${kept - matching} will show in any run of their own pictures.`,
    total > kept && `${total - kept} left out: import the file in the run that it came from.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/** For when the server cannot help: it needs no run, so the notes go by their pictures and not by case ids. */
export function exportAllNotes() {
  const notes = Object.entries(allNotes()).map(([key, note]) => [key, { ...note, pictures: key }]);
  saveFile(
    "caption-lens-notes.json",
    JSON.stringify({ format: NOTES_FORMAT, notes: Object.fromEntries(notes) }, null, 1),
  );
}

// Where notes are kept: on the server's disk when the app is the user's own, and in this browser on a public host.
// Both stores take edits of one field at a time, in a transaction, so tabs never erase each other's work.

/** @returns {NoteStore} */
function noteStore() {
  return state.setup.public ? inThisBrowser : onTheServer;
}

/**
 * As `edited` in runs/notes.py.
 * @param {Note | undefined} note @param {NoteEdit["change"]} change
 * @returns {Note}
 */
function edited(note, change) {
  let { tags, text } = note ?? { tags: [], text: "" };
  const verdicts = new Map(Object.entries(note?.verdicts ?? {}));
  if (change.field === "tag") {
    const tag = change.tag.trim();
    if (!change.present) tags = tags.filter((other) => other !== tag);
    else if (tag && !tags.includes(tag)) tags = [...tags, tag];
  } else if (change.field === "text") {
    text = rewritten(text, change.before, change.after);
  } else if (change.verdict) {
    verdicts.set(change.caption, change.verdict);
  } else {
    verdicts.delete(change.caption);
  }
  return verdicts.size ? { tags, text, verdicts: Object.fromEntries(verdicts) } : { tags, text };
}

/**
 * The new text, with any lines that were stored meanwhile and that its writer never saw.
 * @param {string} stored @param {string} before @param {string} after
 */
function rewritten(stored, before, after) {
  const known = new Set([...before.split("\n"), ...after.split("\n")].filter(Boolean));
  const unseenLines = stored.split("\n").filter((line) => !known.has(line));
  const unseen = unseenLines.join("\n").replace(/^\n+|\n+$/g, "");
  return (before ? [after, unseen] : [unseen, after]).filter(Boolean).join("\n");
}

/** @type {NoteStore} */
const onTheServer = {
  read: async (run) => (await ask("read_notes", { run })).notes,
  edit: (edits) => ask("edit_notes", { edits }),
};

/** @type {NoteStore} It reads the notes of every run, as only the server knows which pictures a run holds. */
const inThisBrowser = {
  read: () =>
    inTransaction("readonly", async (table) => {
      const [keys, notes] = await Promise.all([resultOf(table.getAllKeys()), resultOf(table.getAll())]);
      return Object.fromEntries(keys.map((key, n) => [key, notes[n]]));
    }),
  edit: (edits) =>
    inTransaction("readwrite", async (table) => {
      for (const { key, change } of edits) {
        const note = edited(await resultOf(table.get(key)), change);
        if (note.text || note.tags.length || note.verdicts) table.put(note, key);
        else table.delete(key);
      }
    }),
};

async function openDatabase() {
  try {
    const opening = indexedDB.open(DATABASE, NOTES_FORMAT); // refuses one of a later format
    opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
    return await resultOf(opening);
  } catch (error) {
    const isNewer = error instanceof DOMException && error.name === "VersionError";
    throw new Error(
      isNewer
        ? "This browser holds notes in a newer format. They were left as they are."
        : "This browser lets the page store nothing here. Export the notes, or open the app in a tab of its own.",
    );
  }
}

/**
 * Ends when the browser has stored all of it.
 * @template Result
 * @param {IDBTransactionMode} mode @param {(table: IDBObjectStore) => Promise<Result>} work
 */
async function inTransaction(mode, work) {
  const database = await openDatabase();
  try {
    const transaction = database.transaction(TABLE, mode);
    const stored = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const [result] = await Promise.all([work(transaction.objectStore(TABLE)), stored]);
    return result;
  } finally {
    database.close();
  }
}

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
