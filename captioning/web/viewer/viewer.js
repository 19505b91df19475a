// A case, drawn: each model's caption over its maps. The page, the report and the notebook all use this.

import { captionLine, flags, hasVerdict, isProse, noticesOf, verdictBadge } from "./caption.js";
import { notice, small } from "./controls.js";
import { aboutTheMap, shownView, viewLayers } from "./described.js";
import { h, isNarrow } from "./dom.js";
import { boxLayer } from "./layers.js";
import { pairStage } from "./pair.js";
import { photoStage, usersOfRegion, wordTiles } from "./photo.js";
import { areWide, arranged, nameTag, overlay, SIDES, stage } from "./stage.js";
import { chosenWord } from "./viewing.js";
import { listed, percent } from "./wording.js";

/**
 * @import { BrowserScale, CaseView, Noisy, PictureView, RecordView } from "./api.js"
 * @import { Shown } from "./described.js"
 * @import { Child } from "./dom.js"
 * @import { Brush } from "./stage.js"
 * @import { Viewing } from "./viewing.js"
 *
 * @typedef {object} Tools What a page with a server adds.
 * @property {(record: RecordView, side: number) => Brush | undefined} brush
 * @property {(record: RecordView, side: number) => Child} strokes Those that the model has not yet answered.
 * @property {(Noisy | null)[]} [noise] For each record; empty while it is on the way.
 * @property {(index: number) => Child} [heading] Stands in for the model's title.
 * @property {(index: number) => Child} [footing] Stands under a caption.
 * @property {(picture: Child, side: number, index: number) => Child} [framed] Makes a picture an upload target.
 *
 * @typedef {object} Viewer
 * @property {CaseView} view
 * @property {PictureView[]} pictures
 * @property {Viewing} viewing
 * @property {Record<string, BrowserScale>} scales
 * @property {Tools} [tools]
 */

/**
 * Several models stand in columns, as in M-VAM's Fig. 5.
 * @param {Viewer} viewer
 */
export function answers(viewer) {
  const { records } = viewer.view;
  const shown = records.map((_, index) => answer(viewer, index));
  if (!shown.length) return h("div.answers", null, barePictures(viewer, 0));
  const { record } = chosenWord(viewer.viewing, records);
  const picture =
    shareAPicture(viewer) && h("div.figure.of-all", null, barePictures(viewer, record, shownView(viewer, record)));
  return h("div.answers", { class: records.length > 1 && "compared" }, picture, shown);
}

/**
 * Where no model has a map, their pictures would all be the same.
 * @param {Viewer} viewer
 */
function shareAPicture({ view: { records } }) {
  return records.length > 1 && records.every(({ grid }) => !grid);
}

/** @param {Viewer} viewer @param {number} index */
function answer(viewer, index) {
  const { view, pictures, viewing, tools } = viewer;
  const record = view.records[index];
  const { changed, spatial, grid } = record;
  const shown = shownView(viewer, index);
  const word = chosenWord(viewing, view.records);
  const hasWordMaps = spatial && grid && record.words.length > 0;
  const ownWord = word.record === index ? word.position : null;
  const caption = captionLine(record, index, viewing, {
    chosen: hasWordMaps ? (shown.view.word ?? null) : ownWord,
    colours: new Map(((viewing.showsHabit && record.described.habit) || aboutTheMap(shown)).wordColours),
    lit: usersOfRegion(viewer, index)?.map(({ position }) => position),
  });

  /** @type {Child} */
  let large = !shareAPicture(viewer) && barePictures(viewer, index, shown);
  if (changed && grid) large = pairStage(viewer, index, shown, grid, isStacked(viewer));
  else if (hasWordMaps) large = photoStage(viewer, index, shown, spatial, grid);
  const tiles = hasWordMaps && wordTiles(viewer, index, shown, spatial, grid);
  const areTilesBeside = !isNarrow() && view.records.length === 1;

  const kind = pictures.length === 2 ? "of-pair" : "of-photo";
  return h(
    "section.answer",
    { "aria-label": `Answer of ${record.title}`, class: isProse(record) ? `${kind} of-prose` : kind },
    h(
      "div.in-view",
      null,
      h("div.byline", null, tools?.heading?.(index) ?? h("h3.model", null, record.title)),
      h("div.saying", null, caption, hasVerdict(view, record) && verdictBadge(record), tools?.footing?.(index)),
      h("div.figure", null, large, areTilesBeside && tiles),
    ),
    h("div.afterword", null, noticesOf(record), !areTilesBeside && tiles),
  );
}

/**
 * On a phone one answer has the height of the screen; on a wide screen, each of several has a narrow column.
 * @param {Viewer} viewer
 */
function isStacked({ view, pictures }) {
  return areWide(pictures) && isNarrow() !== view.records.length > 1;
}

/** @param {Viewer} viewer @param {number} index @param {Shown} [shown] None where no model has answered. */
function barePictures(viewer, index, shown) {
  const { view, pictures, viewing, tools } = viewer;
  const isPair = pictures.length === 2;
  return stage(arranged(pictures, isPair && isStacked(viewer)), (side) => {
    const description = `${isPair ? `${SIDES[side]} picture` : "The photo"}. There is no map for it.`;
    const layers = shown ? viewLayers(viewer, shown, side) : viewing.showsBoxes && boxLayer(view.boxes[side]);
    const picture = overlay(pictures[side], description, layers);
    return [tools?.framed?.(picture, side, index) ?? picture, isPair && nameTag(SIDES[side])];
  });
}

/** @param {CaseView} view */
function keyToMarks({ records }) {
  const isMarked = records.some(({ marks }) => marks.some((mark) => mark !== null));
  const bars = records.some(({ probabilities }) => probabilities) && " A word's bar is its probability.";
  return (
    isMarked &&
    h("p", null, "Blue or ticked words are borne out, and red ones are wrong. The others are not judged.", bars)
  );
}

/**
 * What must be said of the case itself. A model's own notices stand with its answer.
 * @param {CaseView} view
 */
export function remarks({ problem, credit }) {
  return [problem && notice(problem), credit && small(credit)];
}

/** @param {RecordView} record */
function bySource({ source }) {
  return source && source !== "overruled" && `, by ${listed(source.split(", ").map((each) => `the ${each}`))}`;
}

/**
 * Why each verdict fell as it did, and the references.
 * @param {CaseView} view
 */
export function truth(view) {
  const { records, references } = view;
  const reasons = records
    .filter((record) => hasVerdict(view, record))
    .map((record) =>
      h(
        "p.reason",
        null,
        h("b", null, records.length > 1 ? record.title : "The judge", bySource(record), ": "),
        record.reason,
        record.support !== null && ` The picture's support for the whole caption is ${percent(record.support)}.`,
        " ",
        flags(record),
      ),
    );
  if (!reasons.length && !references.length) return null;
  const quotes = references.map((reference) => h("li", null, reference));
  return h(
    "div.truth-lines",
    null,
    reasons,
    keyToMarks(view),
    quotes.length > 0 &&
      h(
        "div.references",
        null,
        h("b", null, quotes.length > 1 ? "References:" : "Reference:"),
        h("ul", { "aria-label": "References" }, quotes),
      ),
  );
}
