// WWT, step by step, on the visitor's current photo.

import { state } from "../state.js";
import { captionLine, noticesOf } from "../viewer/caption.js";
import { bars, button, colourBar, row, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { indexOfHighest, placeInWords } from "../viewer/grid.js";
import { mapLayer } from "../viewer/layers.js";
import { describeWord } from "../viewer/photo.js";
import { arranged, nameTag, overlay, stage } from "../viewer/stage.js";
import { chosenWord, play, stopPlaying } from "../viewer/viewing.js";
import { conceptBars, rivalBars } from "../viewer/word_panels.js";
import { quoted } from "../viewer/wording.js";
import { step } from "./step.js";

/**
 * @import { PhotoStepsView, PictureView, RecordView } from "../viewer/api.js"
 * @import { Grid } from "../viewer/grid.js"
 * @import { Look } from "../viewer/layers.js"
 * @typedef {{steps: PhotoStepsView, record: RecordView, photo: PictureView, grid: Grid, position: number}} Followed
 */

/** @type {Look} */
const HEAT = { style: "heat", opacity: 0.6 };
const SHOWN_CONCEPTS = 10;
const PULLING_CONCEPTS = 6;

/** @param {PhotoStepsView} steps */
export function wwtSteps(steps) {
  const [record] = steps.case.records;
  const [photo] = steps.case.pictures ?? [];
  if (!record.grid || !record.words.length) return null;
  const { position } = chosenWord(state.how.viewing, [record]);
  const followed = { steps, record, photo, grid: record.grid, position };
  return [
    detectionStep(followed),
    h(
      "div.stack",
      null,
      wordChooser(followed),
      noticesOf(record),
      h("div.abreast", null, whatStep(followed), whereStep(followed), wordStep(followed)),
    ),
  ];
}

/** @param {Followed} followed @param {number[]} map @param {string} name @param {string} description */
function heatOn({ photo, grid }, map, name, description) {
  const scale = state.setup.scales.attention;
  const shown = overlay(photo, description, mapLayer(map, grid, scale, HEAT));
  return h(
    "div.stack",
    null,
    stage(arranged([photo], false), () => [shown, nameTag(quoted(name))]),
    row(colourBar(scale), small("times an even share")),
  );
}

/** @param {Followed} followed */
function detectionStep(followed) {
  const { steps, record, grid } = followed;
  const { wwt } = state.how;
  const detected = (record.detected ?? []).slice(0, SHOWN_CONCEPTS);
  const chosen = Math.min(wwt.concept, detected.length - 1);
  const rows = detected.map(([name, share], n) => {
    const choose = () => setter(wwt, "concept")(n);
    return {
      name,
      share,
      isChosen: n === chosen,
      action: { "aria-pressed": n === chosen, onpointermove: choose, onclick: choose },
    };
  });
  const [name] = detected[chosen];
  const map = steps.conceptMaps[chosen];
  const description = `The photo, with where the detector saw ${quoted(name)}: most at the ${placeInWords(indexOfHighest(map), grid)}.`;
  const words = {
    title: "Detect the concepts",
    text: `Before a word is written, a detector asks of ${steps.concepts} concepts, which the paper calls themes, whether each is anywhere in the photo. Point at one to see where it was found.`,
    equations: /** @type {[string, string][]} */ ([["T = detector(V)", ""]]),
    symbols: `V holds the features of the photo's ${grid[0]}×${grid[1]} cells, and T a probability for each concept.`,
    departure: steps.departures.detection,
  };
  return step(
    1,
    words,
    h(
      "div.detection",
      null,
      h("div", { role: "group", "aria-label": "Detected concepts" }, bars(rows)),
      heatOn(followed, map, name, description),
    ),
  );
}

/** @param {Followed} followed */
function wordChooser({ record, position }) {
  const { viewing } = state.how;
  const isPlaying = viewing.player !== null;
  const toggle = () => (isPlaying ? stopPlaying(viewing) : play(viewing, 0, record.words.length));
  return h(
    "div.card.row.rounds",
    null,
    button([h("span.icon", { class: isPlaying ? "pause" : "play" }), isPlaying ? "Pause" : "Play the words"], toggle, {
      class: "primary",
    }),
    captionLine(record, 0, viewing, { chosen: position }),
    small("The next three steps are taken for every word."),
  );
}

/** @param {Followed} followed */
function whatStep({ steps, record, position }) {
  const words = {
    title: "What: choose a concept",
    text: "From the words so far, the model shares its attention among the concepts.",
    equations: /** @type {[string, string][]} */ ([["α^{t} = softmax(W tanh(T, h^{t}))", "Eq. 2"]]),
    symbols:
      "h^{t} is the state of an LSTM (long short-term memory) that has read the words so far. W is learned, and softmax turns scores into shares that sum to 1.",
    departure: steps.departures.what,
  };
  return step(2, words, [conceptBars(record, position), pullBars(record, position)]);
}

/** @param {RecordView} record @param {number} position */
function pullBars({ pull, detected }, position) {
  if (!pull || !detected) return null;
  const rows = detected
    .slice(0, PULLING_CONCEPTS)
    .map(([name, share], n) => ({ name, share: pull[position][n], ghost: share }));
  return h(
    "div.stack",
    { role: "group", "aria-label": "Pull of each concept" },
    h("h4", null, "What is left to say"),
    bars(rows),
    small("A concept's pull follows from how surely it was detected (pale). It loses that pull once it has been said."),
  );
}

/** @param {Followed} followed */
function whereStep(followed) {
  const { record, position, grid } = followed;
  const map = record.spatial?.[position] ?? [];
  const word = record.words[position];
  const words = {
    title: "Where: choose a region",
    text: "It also shares its attention among the cells, and reads their features in those shares.",
    equations: /** @type {[string, string][]} */ ([
      ["α^{c} = softmax(W tanh(V, h^{c}))", "Eq. 4"],
      ["a^{c} = Σ_{i} α^{c}_{i} v_{i}", "Eq. 5"],
    ]),
    symbols: `v_{i} are the features of cell i, and h^{c} is the state of a second LSTM. ${record.mapMethod}`,
  };
  return step(3, words, heatOn(followed, map, word, describeWord(word, map, grid)));
}

/** @param {Followed} followed */
function wordStep({ steps, record, position }) {
  const words = {
    title: "Say the word",
    text: "The concept, the region and the words so far give every word a probability.",
    equations: /** @type {[string, string][]} */ ([["word ~ softmax(LSTM(T ⊙ α^{t}, T ⊙ a^{c}, h^{s}))", ""]]),
    symbols:
      "h^{s} is the sentence so far, and ⊙ multiplies number by number. A search keeps the likeliest whole caption, so a word need not be the likeliest at its own step.",
    departure: steps.departures.words,
  };
  const soFar = h(
    "p.so-far",
    null,
    `${record.words.slice(0, position).join(" ")} `,
    h("b", null, record.words[position]),
    " …",
  );
  return step(4, words, [soFar, rivalBars(record, position)]);
}
