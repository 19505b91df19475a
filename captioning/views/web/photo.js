// One model's maps on a photo: the overview, one word's map, and a tile for each word as in WWT's Fig. 2.

import { wordListeners } from "./caption.js";
import { h } from "./dom.js";
import { indexOfHighest, placeInWords } from "./grid.js";
import { boxLayer, cursorLayer, gridLayer, mapLayer, markedLayer } from "./layers.js";
import { describeOverview, nounsOf, overviewLayer } from "./nouns.js";
import { overlay } from "./overlay.js";
import { arranged, nameTag, stage } from "./stage.js";
import { chosenWord, pointingAt } from "./viewing.js";
import { percent, quoted } from "./wording.js";

/**
 * @import { RecordView } from "./api.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 */

const TILE_SHADE = 1.6;
const USED = 2; // a word used a cell if it gave it so many times an even share

/**
 * The position of the word whose map is on the photo, or null for the overview.
 * @param {Viewer} viewer @param {number} index
 */
export function mappedWord({ view, viewing }, index) {
  const record = view.records[index];
  const word = chosenWord(viewing, view.records);
  if (word.record === index && (viewing.isPinned || viewing.isOnWord)) return word.position;
  if (nounsOf(record).length) return null;
  return word.record === index ? word.position : 0;
}

/** @param {Viewer} viewer @param {number} index @param {number[][]} spatial @param {Grid} grid */
export function photoStage(viewer, index, spatial, grid) {
  const { view, pictures, viewing, scales, tools } = viewer;
  const record = view.records[index];
  const position = mappedWord(viewer, index);
  const brush = tools?.brush(record, 0);
  const pointing = pointingAt(viewing, index, 0, grid);
  const region = viewing.region?.record === index ? viewing.region.cell : null;

  /** @param {number} cell */
  function readout(cell) {
    if (position !== null) return `${spatial[position][cell].toFixed(1)}×`;
    const nouns = nounsOf(record);
    const { name, map } = nouns[indexOfHighest(nouns.map((noun) => noun.map[cell]))];
    return `${name} ${map[cell].toFixed(1)}×`;
  }

  /** @param {number} cell */
  function pick(cell) {
    viewing.region = cell === region ? null : { record: index, cell };
  }

  const layers = [
    position === null
      ? overviewLayer(record, grid, scales.attention, viewing)
      : mapLayer(spatial[position], grid, scales.attention, viewing),
    brush && gridLayer(grid),
    markedLayer("hidden", record.hidden, 0),
    tools?.strokes(record, 0),
    viewing.showsBoxes && boxLayer(view.boxes[0]),
    region !== null && markedLayer("picked", { grid, cells: [[region]] }, 0),
    pointing.cell !== null && cursorLayer(pointing.cell, grid, readout(pointing.cell)),
  ];
  const description =
    position === null ? describeOverview(record, grid) : describeWord(record.words[position], spatial[position], grid);
  const shown = overlay(pictures[0], description, layers, { ...pointing, pick, brush });
  return stage(arranged(pictures, false), () => [
    tools?.framed?.(shown, 0, index) ?? shown,
    nameTag(position === null ? "Every noun" : quoted(record.words[position])),
  ]);
}

/** @param {string} word @param {number[]} map In even shares. @param {Grid} grid */
export function describeWord(word, map, grid) {
  const peak = indexOfHighest(map);
  const where = `most at the ${placeInWords(peak, grid)}, ${map[peak].toFixed(0)} times an even share`;
  return `The photo, with where the model looked for ${quoted(word)}: ${where}.`;
}

/** @param {Viewer} viewer @param {number} index @param {number[][]} spatial @param {Grid} grid */
export function wordTiles(viewer, index, spatial, grid) {
  const { view, pictures, viewing, scales } = viewer;
  const record = view.records[index];
  const mapped = mappedWord(viewer, index);
  // A small picture needs deeper shade to show its bright part.
  const look =
    viewing.style === "spotlight" ? { ...viewing, opacity: Math.min(TILE_SHADE * viewing.opacity, 1) } : viewing;
  const tiles = record.words.map((word, position) => {
    const map = spatial[position];
    const concept = record.concepts?.[position][0];
    return h(
      "button.tile",
      // The caption's own words take the keyboard.
      {
        ...wordListeners(viewing, index, position),
        class: position === mapped && "chosen",
        tabindex: position ? -1 : 0,
      },
      overlay(pictures[0], describeWord(word, map, grid), mapLayer(map, grid, scales.attention, look)),
      h("b", null, word),
      concept && h("span.small", null, `${concept.name} ${percent(concept.attention)}`),
    );
  });
  return h("div.tiles", { role: "group", "aria-label": `A map for each word of ${record.title}` }, tiles);
}

/**
 * The words that used the clicked cell, most first. Null if no cell of this record is picked.
 * @param {Viewer} viewer @param {number} index
 */
export function usersOfRegion({ view, viewing: { region } }, index) {
  const { spatial } = view.records[index];
  if (region?.record !== index || !spatial) return null;
  return spatial
    .map((map, position) => ({ position, times: map[region.cell] }))
    .filter(({ times }) => times >= USED)
    .sort((first, second) => second.times - first.times);
}
