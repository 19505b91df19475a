// The Errors tab's part of the store.

import { newExplorer, newFetched, newFilter, newTask } from "../state.js";

/**
 * @import * as Api from "../viewer/api.js"
 * @import { Notes, Section } from "../state.js"
 *
 * @typedef {object} UnsavedEdit
 * @property {Api.NoteEdit} edit
 * @property {string} name That of its copy in localStorage.
 * @property {boolean} isCopied
 * @property {boolean} isSent It may have been stored, so it is no longer changed.
 *
 * @typedef {object} Neighbours Of the open case, as they were when it was opened: a verdict may have moved it since.
 * @property {string} of The case and the filter, as JSON.
 * @property {string | undefined} previous
 * @property {string | undefined} next
 */

export function newErrors() {
  return {
    section: /** @type {Section} */ ("cases"),
    run: "",
    /** The names and titles of runs made from this visitor's uploads. */
    ownRuns: /** @type {[string, string][]} */ ([]),
    opened: newFetched("open_run"),
    filter: newFilter(),
    page: 0,
    ranking: newFetched("rank"),
    showsSlices: false,
    ticked: /** @type {string[]} */ ([]),
    caseId: "",
    neighbours: /** @type {Neighbours | null} */ (null),
    /** The filter that `ranking` answers, as JSON. */
    rankedFilter: "",
    /** Whether the page that holds the open case has yet to be found. */
    seeksCase: false,
    /** What the explorer was last told to show, as JSON. */
    askedCase: "",
    explorer: newExplorer({ showsBoxes: true }),
    noteKey: newFetched("note_key"),
    /** See notes.js. */
    notebook: {
      /** The run for which `saved` was read. */
      readFor: "",
      saved: /** @type {Notes} */ ({}),
      unsaved: /** @type {UnsavedEdit[]} */ ([]),
      turn: Promise.resolve(),
      timer: 0,
      problem: "",
    },
    typedTags: /** @type {{key: string, text: string} | null} */ (null),
    adding: newTask(),
    importing: newTask(),
  };
}

export function newOwnRun() {
  return {
    kind: "photos",
    pairing: /** @type {"neighbours" | "halves"} */ ("neighbours"),
    files: /** @type {{name: string, path: string}[]} */ ([]),
    uploading: newTask(),
    plan: newFetched("plan_run"),
    running: newTask(),
  };
}
