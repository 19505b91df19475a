// Picks, from the views that the server has described, the one that a visitor chose; and draws any of them.

import { h, remembered } from "./dom.js";
import { pointInWords } from "./grid.js";
import { boxLayer, label, markedLayer, paintedLayers } from "./layers.js";
import { chosenWord } from "./viewing.js";
import { listed, quoted } from "./wording.js";

/**
 * @import { LegendEntry, Look, RecordView, ViewDescription } from "./api.js"
 * @import { Child } from "./dom.js"
 * @import { Viewer } from "./viewer.js"
 * @import { PairMap } from "./viewing.js"
 *
 * @typedef {object} Shown One view, in the visitor's style.
 * @property {RecordView} record That holds its maps.
 * @property {ViewDescription} view
 * @property {Look} look
 */

/** @param {PairMap} map */
export function isNoisy(map) {
  return map === "perturbed" || map === "difference";
}

/**
 * The chosen map, or the changed one where no model has that.
 * @param {Viewer} viewer
 * @returns {PairMap}
 */
export function shownMap({ view, viewing: { map }, tools }) {
  const isOffered = isNoisy(map) ? tools?.noise : view.records.some(({ described }) => map in described.views);
  return isOffered ? map : "changed";
}

/**
 * The position of the word whose own view is shown for this record, or null.
 * @param {Viewer} viewer @param {number} index
 */
export function viewedWord(viewer, index) {
  const { view, pictures, viewing, tools } = viewer;
  const word = chosenWord(viewing, view.records);
  const record = view.records[index];
  if (word.record !== index || !record?.words.length || !(viewing.isPinned || viewing.isOnWord)) return null;
  // A clause is a part of the changed map, and a brush needs the whole of that.
  if (pictures.length === 2 && (shownMap(viewer) !== "changed" || tools?.brush(record, 0))) return null;
  return word.position;
}

/** @param {Viewer} viewer @param {RecordView} record @param {string} name @returns {Shown} */
export function viewNamed({ viewing }, record, name) {
  const { views, usual, looks } = record.described;
  const view = views[name] ?? views[usual];
  return { record, view, look: looks[view.looks][viewing.style] };
}

/** What a record's large pictures show. @param {Viewer} viewer @param {number} index */
export function shownView(viewer, index) {
  const record = viewer.view.records[index];
  const position = viewedWord(viewer, index);
  if (position !== null) return viewNamed(viewer, record, record.described.ofWords[position]);
  const map = shownMap(viewer);
  if (!isNoisy(map)) return viewNamed(viewer, record, map);
  const noisy = viewer.tools?.noise?.[index];
  const isOnItsWay = noisy === undefined;
  return viewNamed(viewer, noisy?.record ?? record, isOnItsWay ? "plain" : map);
}

/**
 * Labels, colours and remarks speak of the map, so they go when it is off.
 * @param {Shown} shown
 * @returns {Partial<ViewDescription>}
 */
export function aboutTheMap({ view, look }) {
  return look.paint === "off" ? {} : view;
}

/** Each layer's values, for each picture. */
export const layerValues = remembered(
  (/** @type {RecordView} */ record, /** @type {ViewDescription["layers"]} */ layers) =>
    layers.map(({ map, planes, only }) =>
      planes.map((plane, side) => {
        const values = record[map]?.[plane] ?? [];
        const kept = only && new Set(only.cells[side]);
        return kept ? values.map((value, cell) => (kept.has(cell) ? value : 0)) : values;
      }),
    ),
);

/**
 * All that the description lays over one picture.
 * @param {Viewer} viewer @param {Shown} shown @param {number} side @param {number} [opacity]
 * @returns {Child}
 */
export function viewLayers({ viewing, scales }, shown, side, opacity = viewing.opacity) {
  const { record, view, look } = shown;
  const colours = view.layers.map(({ colour }) => colour);
  const { paint, tint } = look;
  return [
    record.grid &&
      view.scale &&
      paintedLayers(layerValues(record, view.layers), side, {
        grid: record.grid,
        scale: scales[view.scale],
        paint,
        tint,
        colours,
        opacity,
      }),
    record.described.marks.map((mark) =>
      h("div.marks", { style: `--colour:${mark.legend.colour}` }, markedLayer(mark.legend.key, mark, side)),
    ),
    viewing.showsBoxes && view.boxes && boxLayer(view.boxes[side]),
    aboutTheMap(shown).labels?.[side].map(({ text, x, y, colour }) =>
      label(colour ? "named.noun" : "named", [x, y], text, colour),
    ),
  ];
}

/** @param {Viewer} viewer @param {Shown} shown @returns {LegendEntry[]} */
export function legendOf({ viewing }, { record: { described }, view, look }) {
  const ofBoxes = viewing.showsBoxes && view.boxes ? [described.boxLegend] : [];
  return [...look.legend, ...described.marks.map(({ legend }) => legend), ...ofBoxes];
}

/**
 * The labels, for those who cannot see them, as in “cat” at the upper left.
 * @param {Shown} shown @param {number} side
 */
export function labelsInWords(shown, side) {
  const labels = aboutTheMap(shown).labels?.[side] ?? [];
  return listed(labels.map(({ text, x, y }) => `${quoted(text)} at the ${pointInWords([x, y])}`));
}
