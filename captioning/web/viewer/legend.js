// Under the pictures: the choice of map and style, and the legend that says how to read them.

import { button, colourBar, segments } from "./controls.js";
import { aboutTheMap, isNoisy, legendOf, shownMap, shownView, viewNamed } from "./described.js";
import { h, setter } from "./dom.js";
import { usersOfRegion } from "./photo.js";
import { chosenWord, pin, play, stopPlaying, unpin } from "./viewing.js";
import { listed } from "./wording.js";

/**
 * @import { LegendEntry } from "./api.js"
 * @import { Child } from "./dom.js"
 * @import { Style } from "./layers.js"
 * @import { Viewer } from "./viewer.js"
 * @import { PairMap } from "./viewing.js"
 */

/** @type {[Style, string][]} */
export const STYLES = [
  ["spotlight", "Spotlight"],
  ["heat", "Heat"],
  ["cells", "Cells"],
  ["off", "Off"],
];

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
    h(
      "div.row.styles",
      null,
      habitSwitch(viewer),
      hasStyles && segments("Style", STYLES, viewing.style, setter(viewing, "style")),
      more,
    ),
  );
}

/** @param {Viewer} viewer */
function habitSwitch({ view, viewing }) {
  if (!view.records.some(({ described }) => described.habit)) return null;
  return button("Habit", () => setter(viewing, "showsHabit")(!viewing.showsHabit), {
    "aria-pressed": viewing.showsHabit,
    title: "Shade each word by how likely it would be without the picture",
  });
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
  if (view.records.some(({ described }) => described.views.matches)) maps.push(["matches", "Matches"]);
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
    view.records.some(({ described }) => described.looks.overview) &&
      segments("Map", maps, viewing.isPinned, (pins) => (pins ? pin(viewing, record, position) : unpin(viewing))),
    button([h("span.icon", { class: isPlaying ? "pause" : "play" }), isPlaying ? "Pause" : "Play the words"], () =>
      isPlaying ? stopPlaying(viewing) : play(viewing, record, view.records[record].words.length),
    ),
  );
}

/**
 * What does not hold for every model that has a legend starts with the titles of those for which it does.
 * @param {Viewer} viewer
 */
export function legend(viewer) {
  const { records } = viewer.view;
  const shown = records.map((_, index) => shownView(viewer, index));
  const owned = records.flatMap(({ title }, index) => entriesOf(viewer, index).map((entry) => ({ title, entry })));
  const models = new Set(owned.map(({ title }) => title));
  const entries = [...new Map(owned.map(({ entry }) => [entry.text, entry])).values()].map((entry) => {
    const owners = new Set(owned.filter((each) => each.entry.text === entry.text).map(({ title }) => title));
    const text = owners.size === models.size ? entry.text : `${[...owners].join(", ")}: ${entry.text}`;
    return h("li.entry", { "data-key": entry.key }, sample(viewer, entry), h("span.meaning", null, text));
  });
  const remarks = shown.map((each) => {
    const { remark } = aboutTheMap(each);
    return remark && h("li.remark", null, records.length > 1 && `${each.record.title}: `, h("span", null, remark));
  });
  const hints = [...new Set(shown.map(({ look }) => look.hint))].filter(Boolean).join(" ");
  const hasMaps = records.some((record) => record.grid);
  if (!hasMaps && !entries.length) return null;
  return h(
    "ul.legend",
    { "aria-label": "Legend" },
    pickedCell(viewer),
    remarks,
    entries,
    hints && h("li.symbol", null, hints),
  );
}

/** Those of the large pictures, and then those of the tiles. @param {Viewer} viewer @param {number} index */
function entriesOf(viewer, index) {
  const record = viewer.view.records[index];
  const { tiles, ofWords, tileLegend, habit } = record.described;
  const ofTiles = tiles.map((position) => viewNamed(viewer, record, ofWords[position]));
  const ofMaps = [shownView(viewer, index), ...ofTiles].flatMap((shown) => legendOf(viewer, shown));
  return [...(viewer.viewing.showsHabit && habit ? [habit.legend] : []), ...ofMaps, ...tileLegend];
}

/** @param {Viewer} viewer @param {LegendEntry} entry */
function sample({ scales }, { key, colour, scale }) {
  if (scale) return colourBar(scales[scale]);
  return key && h(`span.sample.${key}-sample`, { style: `--colour:${colour}` });
}

/** @param {Viewer} viewer */
function pickedCell(viewer) {
  const { view, viewing } = viewer;
  const index = viewing.region?.record ?? 0;
  const users = index < view.records.length && usersOfRegion(viewer, index);
  if (!users) return null;
  const named = users.map(({ position, times }) => `${view.records[index].words[position]} (${times.toFixed(0)}×)`);
  const text = named.length
    ? `Words that used this cell: ${listed(named)}.`
    : "No word gave this cell twice its even share.";
  return h("li", null, h("span.sample.cell-sample"), h("span", { role: "status" }, text));
}
