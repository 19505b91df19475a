// The page's one store. Every view is drawn from it, and every request is worked out from it.
// saved.js lists the part that outlasts a reload, and address.js the part that a link carries.

import { newViewing } from "./viewer/viewing.js";

/**
 * @import * as Api from "./viewer/api.js"
 * @import { Grid } from "./viewer/grid.js"
 * @import { Viewing } from "./viewer/viewing.js"
 * @typedef {Record<string, Api.Note>} Notes By the key of a case's pictures.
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

/**
 * A reply that the state calls for; see `follow` in server.js.
 * @template {keyof Api.Actions} Action
 * @typedef {object} Fetched
 * @property {Action} action
 * @property {string} key The request that is wanted, as JSON.
 * @property {Api.Actions[Action]["reply"] | null} reply The last one, perhaps to an earlier request.
 * @property {"idle" | "waiting" | "fresh" | "failed"} status
 * @property {string} problem
 * @property {string} job
 * @property {AbortController | null} controller
 */

/**
 * Something that the visitor set going, such as a download.
 * @typedef {object} Task
 * @property {boolean} isRunning
 * @property {string} message What it is doing, or how it ended.
 * @property {string} problem
 * @property {string} job
 */

/**
 * @typedef {object} Question All that an answer depends on. One is never changed, only replaced.
 * @property {Api.Subject} subject
 * @property {string[]} models
 * @property {number | null} beam
 * @property {string} map The map method, for a model that has a choice; empty for its default.
 * @property {Api.WhatIf} whatIf
 * @property {Api.WhatIf[]} past The what-ifs that Undo goes back through.
 * @property {Notes} notes
 *
 * @typedef {"files" | "pictures" | "model" | "rival" | "brush" | "typed" | "concepts" | "history"} Place Where an edit's message belongs.
 * @typedef {"paint" | "erase" | "hide" | "show"} BrushName
 * @typedef {{brush: BrushName, grid: Grid, cells: number[]}} Stroke Cells count through before, then after.
 *
 * @typedef {object} Edit
 * @property {Place} place
 * @property {(question: Question) => Question} apply
 * @property {boolean} [hasNewPictures]
 * @property {Stroke} [stroke] Is drawn until the model has answered.
 *
 * @typedef {object} Explorer One photo or pair, with all that is tried on it; see demo/questions.js.
 * @property {Question} question The one that `view` answers.
 * @property {Record<string, Pick<Question, "whatIf" | "past">>} tried On each subject so far, by its `keyOf`.
 * @property {Api.Explained | Api.CaseView | null} view
 * @property {Api.PictureView[]} pictures
 * @property {Edit[]} pending
 * @property {string} job That of the first edit in line.
 * @property {AbortController | null} controller
 * @property {{place: Place, message: string, retry?: Edit} | null} problem
 * @property {number} cachedAnswers How often these pictures' answer has come from the stored ones.
 * @property {Viewing} viewing
 * @property {BrushName | null} brush
 * @property {Stroke | null} stroke
 * @property {{caption: string, concept: string}} typed
 * @property {Required<Api.Noise>} noiseSettings
 * @property {boolean} isTestingMap
 * @property {string} checkedCase The `keyOf` a run's case whose check against the picture was asked for.
 * @property {{key: string, records: import("./viewer/api.js").RecordView[]} | null} unedited The last answer without a what-if.
 * @property {{layers: string | null, hasOcclusion: boolean, coveredFor?: string}} mapChoice
 *
 * @typedef {object} Slot One picture of a pair that the visitor is putting together.
 * @property {string} name
 * @property {string} path Empty until it has been uploaded and read.
 * @property {Api.PictureView | null} picture
 * @property {string} problem
 *
 * @typedef {object} Demo
 * @property {1 | 2} pictures
 * @property {Explorer} explorer
 * @property {Api.OwnPictures[]} own The photos or pairs that the visitor has brought, the latest first.
 * @property {{message: string} | null} upload Of a whole photo or pair.
 * @property {(Slot | null)[] | null} slots
 *
 * @typedef {Required<Api.WantedCases> & {drawnFrom: string[] | null}} Filter
 * @typedef {"change" | "photo" | "errors" | "how"} Tab
 * @typedef {"cases" | "playground" | "own"} Section
 * @typedef {"mvam" | "raf" | "wwt" | "about"} Chapter
 */

export const AUTOMATIC = "auto"; // in place of a model's name: the one that suits the pictures

/**
 * @template {keyof Api.Actions} Action
 * @param {Action} action
 * @returns {Fetched<Action>}
 */
export function newFetched(action) {
  return { action, key: "", reply: null, status: "idle", problem: "", job: "", controller: null };
}

/** @returns {Task} */
export function newTask() {
  return { isRunning: false, message: "", problem: "", job: "" };
}

/** @param {Api.Subject} subject @returns {Question} */
export function newQuestion(subject) {
  return { subject, models: [AUTOMATIC], beam: null, map: "", whatIf: {}, past: [], notes: {} };
}

/**
 * The same for any two ways of naming the same pictures.
 * @param {Api.Subject} subject
 */
export function keyOf({ uploads, scene, run, case: caseId, example, swapped }) {
  const ofScene = scene && [scene.seed, scene.kind, scene.thing, scene.turn, scene.tilt];
  return JSON.stringify([uploads, ofScene, run, caseId, example, Boolean(swapped)]);
}

/** @returns {Filter} */
export function newFilter() {
  return { model: "", against: "", word: "", facets: {}, sample: 0, seed: 0, drawnFrom: null };
}

/** @returns {Required<Api.SceneRequest>} */
export function newScene() {
  return { seed: 1, kind: "move", thing: 0, turn: 8, tilt: 0 };
}

/** @returns {Explorer} */
function newExplorer({ showsBoxes = false } = {}) {
  return {
    question: newQuestion({}),
    tried: {},
    view: null,
    pictures: [],
    pending: [],
    job: "",
    controller: null,
    problem: null,
    cachedAnswers: 0,
    viewing: newViewing({ showsBoxes }),
    brush: null,
    stroke: null,
    typed: { caption: "", concept: "" },
    noiseSettings: { gamma: 0, c: 0, seed: 0, draws: 1 },
    isTestingMap: false,
    checkedCase: "",
    unedited: null,
    mapChoice: { layers: null, hasOcclusion: false },
  };
}

/** @param {1 | 2} pictures @returns {Demo} */
function newDemo(pictures) {
  return { pictures, explorer: newExplorer(), own: [], upload: null, slots: null };
}

export const state = {
  /** What the app offers. Nothing else is drawn until it is here. */
  setup: /** @type {Api.Setup} */ ({}),
  readiness: /** @type {Api.Readiness} */ ({ isWarmingUp: false, backbones: [], jobs: {}, words: {} }),
  tab: /** @type {Tab} */ ("change"),
  /** The name of the pop-up that is open. */
  popUp: "",
  copying: newTask(),
  /** Whether each new caption is checked against its picture. */
  checksByItself: false,
  figure: /** @type {Api.FigureOptions} */ ({ width: "two", columns: null, rows: null, ids: false, truth: true }),
  figureWords: "",
  downloads: /** @type {(Task & {format: string})[]} */ ([]),
  /** Takes the webcam's photo, while its dialog is open. */
  webcam: /** @type {{use: (file: File) => void, isPlaying: boolean, problem: string} | null} */ (null),
  /** The place over which a file is being dragged. */
  dropTarget: "",

  change: newDemo(2),
  photo: newDemo(1),

  errors: newErrors(),

  playground: {
    scene: newScene(),
    /** Until a slider has come to rest. */
    timer: 0,
    explorer: newExplorer(),
    /** The request whose sweep was asked for, as JSON. */
    sweepAsked: "",
  },

  ownRun: newOwnRun(),

  how: {
    chapter: /** @type {Chapter} */ ("mvam"),
    viewing: newViewing(),
    mvam: {
      /** The last one pointed at. It stays, so that every step speaks of the same cell. */
      cell: /** @type {{side: number, cell: number} | null} */ (null),
      showsFeatures: false,
      showsWeights: false,
      movedTo: 0,
      method: /** @type {"matching" | "features" | "pixels"} */ ("matching"),
      showsEmptyMap: false,
    },
    raf: {
      /** Whose rounds are shown. Until the visitor chooses, their own pair's if it learns. */
      watched: /** @type {"auto" | "own" | "stand-in"} */ ("auto"),
      /** The place among that run's mistakes from which the stand-in is sought. */
      searchFrom: 0,
      isStrong: false,
      seed: 0,
      typedReference: "",
      /** What the visitor says of each pair that came without references, by its `keyOf`. */
      references: /** @type {Record<string, string>} */ ({}),
      round: 0,
      player: /** @type {number | null} */ (null),
    },
    wwt: { concept: 0 },
  },
};

/** @param {Api.Setup} setup */
export function adoptSetup(setup) {
  state.setup = setup;
  state.readiness.isWarmingUp = setup.isWarmingUp;
  state.errors.run = setup.runs[0];
  for (const demo of [state.change, state.photo]) demo.explorer.question = newQuestion(firstExample(demo));
  for (const { explorer } of [state.change, state.photo, state.errors, state.playground]) {
    Object.assign(explorer.noiseSettings, setup.noise);
  }
}

/** @param {Demo} demo */
export function examplesOf(demo) {
  return state.setup.examples.filter(({ pair }) => pair === (demo.pictures === 2));
}

/** @param {Demo} demo @returns {Api.Subject} */
export function firstExample(demo) {
  return { example: examplesOf(demo)[0].id };
}

/** The demo whose pictures the current tab shows, if any. */
export function shownDemo() {
  const { tab, how } = state;
  if (tab === "how") return { mvam: state.change, raf: state.change, wwt: state.photo, about: null }[how.chapter];
  return tab === "errors" ? null : state[tab];
}

/** The explorer that is on the screen, if any. */
export function shownExplorer() {
  const { tab, errors } = state;
  if (tab === "how") return null;
  if (tab !== "errors") return state[tab].explorer;
  if (errors.section === "playground") return state.playground.explorer;
  return errors.section === "cases" && errors.caseId ? errors.explorer : null;
}

// The Errors tab's part of the store.

function newErrors() {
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
    findings: newFetched("findings"),
    showsAllFindings: false,
    /** The run whose pictures the visitor asked to have searched. */
    embeddedRun: "",
    /** What exports call the models. */
    names: /** @type {Record<string, string>} */ ({}),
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

function newOwnRun() {
  return {
    kind: "photos",
    pairing: /** @type {"neighbours" | "halves"} */ ("neighbours"),
    files: /** @type {{name: string, path: string}[]} */ ([]),
    uploading: newTask(),
    running: newTask(),
  };
}
