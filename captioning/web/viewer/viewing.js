// How a visitor is looking at an answer. Nothing here needs the server.

import { redraw, remembered } from "./dom.js";
import { indexOfHighest } from "./grid.js";

/**
 * @import { RecordView } from "./api.js"
 * @import { Grid } from "./grid.js"
 * @import { Style } from "./layers.js"
 * @import { Pointing } from "./stage.js"
 * @typedef {"changed" | "unchanged" | "perturbed" | "difference" | "matches"} PairMap
 *
 * @typedef {object} Viewing A `record` is a place among the case's records, and a `side` one among its pictures.
 * @property {PairMap} map
 * @property {Style} style
 * @property {number} opacity
 * @property {boolean} showsBoxes
 * @property {boolean} showsHabit Whether the words are shaded by what is left of them without the picture.
 * @property {{record: number, position: number} | null} word The last one that was pointed at.
 * @property {boolean} isOnWord Whether the pointer, or the focus, is still on it.
 * @property {boolean} isPinned Then pointing at other words does nothing.
 * @property {number | null} player The timer that plays the words in turn.
 * @property {{record: number, side: number, cell: number} | null} pointer
 * @property {{record: number, cell: number} | null} region The cell of a photo that was clicked.
 */

const WORD_MILLISECONDS = 900;

/** @returns {Viewing} */
export function newViewing({ showsBoxes = false } = {}) {
  return {
    map: "changed",
    style: "spotlight",
    opacity: 0.6,
    showsBoxes,
    showsHabit: false,
    word: null,
    isOnWord: false,
    isPinned: false,
    player: null,
    pointer: null,
    region: null,
  };
}

/**
 * For other pictures. The choice of map and style stays.
 * @param {Viewing} viewing
 */
export function forgetSelection(viewing) {
  unpin(viewing);
  Object.assign(viewing, { word: null, pointer: null, region: null });
}

/** @param {Viewing} viewing @param {number} record @param {number} position */
export function pointAtWord(viewing, record, position) {
  if (viewing.isPinned) return;
  viewing.word = { record, position };
  viewing.isOnWord = true;
}

/** @param {Viewing} viewing @param {number} record @param {number} position */
export function pin(viewing, record, position) {
  stopPlaying(viewing);
  viewing.word = { record, position };
  viewing.isPinned = true;
}

/** @param {Viewing} viewing */
export function unpin(viewing) {
  stopPlaying(viewing);
  viewing.isPinned = false;
  viewing.isOnWord = false;
}

/** @param {Viewing} viewing @param {number} record @param {number} position */
export function togglePin(viewing, record, position) {
  const isThisOne = viewing.word?.record === record && viewing.word.position === position;
  if (isThisOne && viewing.isPinned && viewing.player === null) unpin(viewing);
  else pin(viewing, record, position);
}

/**
 * Pins each word in turn, and then lets go.
 * @param {Viewing} viewing @param {number} record @param {number} words
 */
export function play(viewing, record, words) {
  let position = 0;
  pin(viewing, record, position);
  viewing.player = setInterval(() => {
    position += 1;
    if (position < words) viewing.word = { record, position };
    else unpin(viewing);
    redraw();
  }, WORD_MILLISECONDS);
}

/** @param {Viewing} viewing */
export function stopPlaying(viewing) {
  clearInterval(viewing.player ?? undefined);
  viewing.player = null;
}

/**
 * The word whose details are shown. A what-if may have shortened the caption since one was chosen.
 * @param {Viewing} viewing @param {RecordView[]} records
 */
export function chosenWord({ word }, records) {
  if (word && word.position < (records[word.record]?.words.length ?? 0)) return word;
  return { record: 0, position: records.length ? tellingWord(records[0]) : 0 };
}

/** The first wrong word; or else the thing that changed, or the thing with the sharpest map. */
const tellingWord = remembered((/** @type {RecordView} */ { marks, things, contentWords, spatial }) => {
  if (marks.includes(false)) return marks.indexOf(false);
  const candidates = things.length ? things.flat() : contentWords;
  const sharpest = spatial ? indexOfHighest(candidates.map((position) => Math.max(...spatial[position]))) : 0;
  return candidates[sharpest] ?? 0;
});

/** @param {Viewing} viewing @param {number} record @param {number} side @param {Grid} grid @returns {Pointing} */
export function pointingAt(viewing, record, side, grid) {
  const { pointer } = viewing;
  const isHere = pointer?.record === record && pointer.side === side && pointer.cell < grid[0] * grid[1];
  return {
    grid,
    cell: isHere ? pointer.cell : null,
    point(cell) {
      const now = viewing.pointer;
      if (cell !== null) viewing.pointer = { record, side, cell };
      else if (now?.record === record && now.side === side) viewing.pointer = null;
    },
  };
}
