// One model's maps on a photo: the overview, one word's map, and a tile for each word as in WWT's Fig. 2.

import { wordListeners } from "./caption.js";
import { labelsInWords, viewLayers, viewNamed } from "./described.js";
import { h } from "./dom.js";
import { indexOfHighest, placeInWords } from "./grid.js";
import { cursorLayer, gridLayer, markedLayer } from "./layers.js";
import { arranged, nameTag, overlay, stage } from "./stage.js";
import { pointingAt } from "./viewing.js";
import { percent, quoted } from "./wording.js";

/**
 * @import { Shown } from "./described.js"
 * @import { Grid } from "./grid.js"
 * @import { Viewer } from "./viewer.js"
 */

const TILE_SHADE = 1.6;
const USED = 2; // a word used a cell if it gave it so many times an even share

/** @param {Viewer} viewer @param {number} index @param {Shown} shown @param {number[][]} spatial @param {Grid} grid */
export function photoStage(viewer, index, shown, spatial, grid) {
  const { pictures, viewing, tools } = viewer;
  const { record, view } = shown;
  const brush = tools?.brush(record, 0);
  const pointing = pointingAt(viewing, index, 0, grid);
  const region = viewing.region?.record === index ? viewing.region.cell : null;

  /** @param {number} cell */
  function readout(cell) {
    const positions = view.layers.map(({ planes }) => planes[0]);
    const highest = positions[indexOfHighest(positions.map((position) => spatial[position][cell]))];
    const times = `${spatial[highest][cell].toFixed(1)}×`;
    return view.word === undefined ? `${record.words[highest]} ${times}` : times;
  }

  /** @param {number} cell */
  function pick(cell) {
    viewing.region = cell === region ? null : { record: index, cell };
  }

  const layers = [
    viewLayers(viewer, shown, 0),
    brush && gridLayer(grid),
    tools?.strokes(record, 0),
    region !== null && markedLayer("picked", { grid, cells: [[region]] }, 0),
    pointing.cell !== null && cursorLayer(pointing.cell, grid, readout(pointing.cell)),
  ];
  const description =
    view.word === undefined
      ? `The photo, with where ${record.title} looked for each noun: ${labelsInWords(shown, 0) || "none is marked"}.`
      : describeWord(record.words[view.word], spatial[view.word], grid);
  const picture = overlay(pictures[0], description, layers, { ...pointing, pick, brush });
  return stage(arranged(pictures, false), () => [
    tools?.framed?.(picture, 0, index) ?? picture,
    view.title && nameTag(view.word === undefined ? view.title : quoted(view.title)),
  ]);
}

/** @param {string} word @param {number[]} map In even shares. @param {Grid} grid */
export function describeWord(word, map, grid) {
  const peak = indexOfHighest(map);
  const where = `most at the ${placeInWords(peak, grid)}, ${map[peak].toFixed(0)} times an even share`;
  return `The photo, with where the model looked for ${quoted(word)}: ${where}.`;
}

/** @param {Viewer} viewer @param {number} index @param {Shown} shown @param {number[][]} spatial @param {Grid} grid */
export function wordTiles(viewer, index, { record, view }, spatial, grid) {
  const { pictures, viewing } = viewer;
  // A small picture needs deeper shade to show its bright part.
  const opacity = viewing.style === "spotlight" ? Math.min(TILE_SHADE * viewing.opacity, 1) : viewing.opacity;
  const tiles = record.described.tiles.map((position, n) => {
    const word = record.words[position];
    const own = viewNamed(viewer, record, record.described.ofWords[position]);
    const concept = record.concepts?.[position][0];
    return h(
      "button.tile",
      // The caption's own words take the keyboard.
      {
        ...wordListeners(viewing, index, position),
        class: position === view.word && "chosen",
        tabindex: n ? -1 : 0,
      },
      overlay(pictures[0], describeWord(word, spatial[position], grid), viewLayers(viewer, own, 0, opacity)),
      h("b", null, own.view.title),
      concept && h("span.small", null, `${concept.name} ${percent(concept.attention)}`),
    );
  });
  return h(
    "div.tiles",
    { role: "group", "aria-label": `A map for each word of ${record.title}`, style: `--aspect:${pictures[0].aspect}` },
    tiles,
  );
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
