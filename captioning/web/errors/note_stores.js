// Where notes are kept: on the server's disk when the app is the user's own, and in this browser on a public host.
// Both stores take edits of one field at a time, in a transaction, so tabs never erase each other's work.

import { ask } from "../server.js";
import { state } from "../state.js";

/**
 * @import { Note, NoteEdit } from "../viewer/api.js"
 * @import { Notes } from "../state.js"
 * @typedef {{read: (run: string) => Promise<Notes>, edit: (edits: NoteEdit[]) => Promise<unknown>}} NoteStore
 */

export const NOTES_FORMAT = 3;
const DATABASE = "caption-lens-notes";
const TABLE = "notes";

/** @returns {NoteStore} */
export function noteStore() {
  return state.setup.public ? inThisBrowser : onTheServer;
}

/**
 * As `edited` in runs/notes.py.
 * @param {Note | undefined} note @param {NoteEdit["change"]} change
 * @returns {Note}
 */
export function edited(note, change) {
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

/**
 * Ends when the browser has stored all of it.
 * @template Result
 * @param {IDBTransactionMode} mode @param {(table: IDBObjectStore) => Promise<Result>} work
 */
async function inTransaction(mode, work) {
  const opening = indexedDB.open(DATABASE, NOTES_FORMAT); // refuses one of a later format
  opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
  const database = await resultOf(opening);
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
