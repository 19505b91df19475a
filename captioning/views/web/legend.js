// Under the pictures: the choice of map and style, and a line that says how to read them.

import { pointedClause, wordsOf } from "./clauses.js";
import { button, colourBar, segments } from "./controls.js";
import { h } from "./dom.js";
import { LEVEL, styleFor } from "./layers.js";
import { mutualMatches } from "./matches.js";
import { nounsOf, nounsWithoutRegion } from "./nouns.js";
import { isNoisy, shownMap } from "./pair.js";
import { mappedWord, usersOfRegion } from "./photo.js";
import { setter } from "./store.js";
import { chosenWord, pin, play, stopPlaying, unpin } from "./viewing.js";
import { listed, quoted } from "./wording.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Style } from "./layers.js"
 * @import { Viewer } from "./viewer.js"
 * @import { PairMap } from "./viewing.js"
 */

/** @type {[Style, string][]} */
const STYLES = [
  ["spotlight", "Spotlight"],
  ["heat", "Heat"],
  ["cells", "Cells"],
  ["off", "Off"],
];

/** What each map means: as a spotlight, in colours, and in the paper's symbols. */
const MEANINGS = {
  changed: [
    "Inside the line, the model found no match in the other picture. The caption is read through this map.",
    "The chance that a cell has no match in the other picture. The caption is read through this map.",
    "C, Eq. 4",
  ],
  unchanged: [
    "What stays lit has a match in the other picture, wherever the camera has moved it.",
    "The chance that a cell has a match in the other picture.",
    "U, Eq. 3",
  ],
  perturbed: [
    "The changed map, after noise was added to the framed cells.",
    "The changed map, after noise was added to the framed cells.",
    "1 − Û, Eq. 17",
  ],
  difference: ["", "What the noise added to the changed map, or took from it.", "U − Û"],
};

/** @param {Viewer} viewer @param {Child} [more] Further tools, at the end. */
export function viewTools(viewer, more) {
  const { view, pictures, viewing } = viewer;
  const hasMaps = view.records.some((record) => record.grid);
  const isPair = pictures.length === 2;
  const hasStyles = hasMaps && !(isPair && shownMap(viewer) === "matches");
  return h(
    "div.view-tools",
    null,
    hasMaps && (isPair ? pairMaps(viewer) : photoMaps(viewer)),
    h("div.row.styles", null, hasStyles && segments("Style", STYLES, viewing.style, setter(viewing, "style")), more),
  );
}

/** @param {Viewer} viewer */
function pairMaps(viewer) {
  const { view, viewing, tools } = viewer;
  /** @type {[PairMap, string][]} */
  const maps = [
    ["changed", "Changed"],
    ["unchanged", "Unchanged"],
  ];
  if (tools?.noise) maps.push(["perturbed", "RAF noise"]);
  if (view.records.some((record) => record.matches)) maps.push(["matches", "Matches"]);
  const shown = shownMap(viewer);
  return segments("Map", maps, isNoisy(shown) ? "perturbed" : shown, setter(viewing, "map"));
}

/** @param {Viewer} viewer */
function photoMaps({ view, viewing }) {
  const { record, position } = chosenWord(viewing, view.records);
  const isPlaying = viewing.player !== null;
  /** @type {[boolean, string][]} */
  const maps = [
    [false, "Overview"],
    [true, "One word"],
  ];
  return h(
    "div.row",
    null,
    view.records.some((each) => nounsOf(each).length) &&
      segments("Map", maps, viewing.isPinned, (pins) => (pins ? pin(viewing, record, position) : unpin(viewing))),
    button([h("span.icon", { class: isPlaying ? "pause" : "play" }), isPlaying ? "Pause" : "Play the words"], () =>
      isPlaying ? stopPlaying(viewing) : play(viewing, record, view.records[record].words.length),
    ),
  );
}

/** @param {Viewer} viewer */
export function legend(viewer) {
  if (!viewer.view.records.some((record) => record.grid)) return null;
  const content = viewer.pictures.length === 2 ? pairLegend(viewer) : photoLegend(viewer);
  return h("p.legend", null, content);
}

/** @param {Child} key @param {Child} text @param {string} [symbol] */
function entry(key, text, symbol) {
  return [key, h("span", null, text, symbol && h("span.symbol", null, symbol))];
}

/** @param {Viewer} viewer */
function pairLegend(viewer) {
  const { view, viewing, scales } = viewer;
  const map = shownMap(viewer);
  const line = h("span.line-key");
  if (map === "matches") {
    const record = view.records.find(({ matches }) => matches) ?? view.records[0];
    const text = `${mutualMatches(record).length} cells found each other and share a colour; threads join a few. Ringed cells found no match.`;
    return entry(line, text, "Eq. 1–2");
  }
  const style = styleFor(viewing, scales[map]);
  if (style === "off") return entry(null, "The map is off. Point at a cell for its value.");
  const [lit, coloured, symbol] = MEANINGS[map];
  const chosen = chosenWord(viewing, view.records).record;
  const clause = map === "changed" && pointedClause(viewer, chosen);
  if (clause) {
    const text = `Only the cells that ${quoted(wordsOf(view.records[chosen], clause))} was read from.`;
    return entry(style === "spotlight" ? line : colourBar(scales[map]), text, symbol);
  }
  if (map === "unchanged" && !view.records.some((record) => record.matches))
    return entry(style === "spotlight" ? line : colourBar(scales[map]), "One minus the model's changed map.");
  // Another model's map need not be what its caption was read from.
  const foreign = map === "changed" && view.records.find((record) => record.grid && !record.matches);
  if (style !== "spotlight") {
    if (foreign) return entry(colourBar({ ...scales[map], label: "the changed map" }), methodOf(foreign));
    return entry(colourBar(scales[map]), coloured, symbol);
  }
  if (foreign) return entry(line, `Inside the line, the changed map is above 0.5. ${foreign.mapMethod}`);
  const isBlank =
    map === "changed" && view.records.every(({ changed }) => !changed?.flat().some((value) => value > LEVEL));
  if (isBlank) return entry(null, "Nothing is ringed: no cell of the changed map is above 0.5.", symbol);
  if (map === "changed" && view.records.some((record) => record.painted))
    return entry(line, "Inside the line is the changed map as you edited it. The caption is read through it.");
  if (map === "changed" && view.records.some((record) => record.clauses))
    return entry(line, "Inside the lines, the model found no match. It tells up to three: those with a name.", symbol);
  return entry(line, lit, `${symbol}; the line is at 0.5`);
}

/** @param {import("./api.js").RecordView} record */
function methodOf(record) {
  return record.mapMethod || "The map, as the model gave it.";
}

/** @param {Viewer} viewer */
function photoLegend(viewer) {
  const { view, viewing, scales } = viewer;
  const pickedIn = viewing.region?.record ?? 0;
  const users = pickedIn < view.records.length && usersOfRegion(viewer, pickedIn);
  if (users && !viewing.isOnWord) {
    const named = users.map(
      ({ position, times }) => `${view.records[pickedIn].words[position]} (${times.toFixed(0)}×)`,
    );
    const text = named.length
      ? `Words that used this cell: ${listed(named)}.`
      : "No word gave this cell twice its even share.";
    return entry(h("span.cell-key"), h("span", { role: "status" }, text));
  }

  const chosen = chosenWord(viewing, view.records).record;
  const index = view.records[chosen].grid ? chosen : view.records.findIndex(({ grid }) => grid);
  const record = view.records[index];
  const position = mappedWord(viewer, index);
  if (viewing.style === "off") return entry(null, "The map is off. Point at a cell for its value.");
  if (position === null && record.grid) {
    const missing = nounsWithoutRegion(record, record.grid, scales.attention).map(quoted);
    const lack = missing.length ? ` No region of its own: ${listed(missing)}.` : "";
    const symbol =
      viewing.style === "spotlight" ? "the line is at 3× an even share" : "the colours run from 1× to 9× an even share";
    return entry(
      null,
      `Each noun has the colour of where the model looked.${lack} Choose a word or a spot.`,
      record.concepts ? `under a tile, its concept; ${symbol}` : `${methodOf(record)} Here ${symbol}.`,
    );
  }
  const word = quoted(record.words[position ?? 0] ?? "");
  if (viewing.style !== "spotlight") {
    return entry(colourBar(scales.attention), `Where it looked for ${word}, against an even spread.`, methodOf(record));
  }
  return entry(
    h("span.line-key"),
    `Inside the line, ${word} got over 3× an even share of attention.`,
    methodOf(record),
  );
}
