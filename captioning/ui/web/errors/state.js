// The Errors tab's part of the store.

import { newExplorer, newFetched, newFilter, newTask } from "../state.js";

/**
 * @import * as Api from "../../../views/web/api.js"
 * @import { Notes, Section } from "../state.js"
 *
 * @typedef {object} Notebook A run's notes; see errors/notes.js.
 * @property {Api.OpenedRun} run
 * @property {string} name The run's, on the server.
 * @property {Notes} saved
 * @property {Notes} unsaved
 * @property {Promise<void>} saving
 * @property {number} timer
 * @property {string} problem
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
    /** Where the open case last stood in the ranking. A verdict of the visitor's may have moved it since. */
    place: 0,
    /** Whether the page that holds the open case has yet to be found. */
    seeksCase: false,
    /** What the explorer was last told to show, as JSON. */
    askedCase: "",
    explorer: newExplorer({ showsBoxes: true }),
    /** By the run's id. */
    notebooks: /** @type {Map<string, Notebook>} */ (new Map()),
    typedTags: /** @type {{caseId: string, text: string} | null} */ (null),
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
