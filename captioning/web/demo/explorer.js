// An explorer, drawn: the answers, the tools around them, and the column that says why.
// It is the body of both demo tabs. The Errors tab shows its open case and its playground in one too.

import { deletionChart } from "../charts.js";
import { downloadButtons, FIGURE_FORMATS, figureLayout, figureOptions } from "../downloads.js";
import { popUp, statusOf, waiting } from "../parts.js";
import { ask, follow, fresh } from "../server.js";
import { newFetched, state } from "../state.js";
import { button, row, slider, small, tick, wholeNumber } from "../viewer/controls.js";
import { shownMap, viewedWord } from "../viewer/described.js";
import { h, remembered, setter } from "../viewer/dom.js";
import { legend, viewTools } from "../viewer/legend.js";
import { answers, remarks, truth } from "../viewer/viewer.js";
import { chosenWord, unpin } from "../viewer/viewing.js";
import { wordPanels } from "../viewer/word_panels.js";
import { checkButton, checkedView, followCheck, isChecked } from "./checks.js";
import { comparison, modelHeading } from "./models.js";
import { followNamedMaps, namedMaps } from "./named_maps.js";
import { followNoise, noiseFor, noisePanel, noisyCaption, showsNoise } from "./noise.js";
import { changeSettings, intended, isCached, isChangingPictures, problemAt, requestFor } from "./questions.js";
import {
  BRUSHES,
  brushOn,
  can,
  disagreement,
  goOnFrom,
  strokeLayers,
  takeBrush,
  whatIfBanner,
  whatIfPanel,
} from "./what_ifs.js";

/**
 * @import { CaseView } from "../viewer/api.js"
 * @import { Child } from "../viewer/dom.js"
 * @import { Tools, Viewer } from "../viewer/viewer.js"
 * @import { Explorer } from "../state.js"
 *
 * @typedef {object} Extras What a tab adds.
 * @property {Tools["framed"]} [framed]
 * @property {Child} [tools] Beside the choice of style.
 * @property {string} [activity] What the tab itself is waiting for.
 * @property {Child} [credit]
 */

const curvesFor = remembered((/** @type {Explorer} */ _) => newFetched("deletion_test"));

/** @param {Explorer} explorer */
export function followExplorer(explorer) {
  followNoise(explorer);
  followCheck(explorer);
  follow(curvesFor(explorer), explorer.view && explorer.isTestingMap ? requestFor(explorer.question) : null);
  followNamedMaps(explorer);
}

/** @param {Explorer} explorer @param {Extras} [extras] */
export function explorerView(explorer, extras = {}) {
  const { pending } = explorer;
  const view = checkedView(explorer);
  const activity = extras.activity ?? (pending.length ? "Asking the model…" : "");
  const sign = activity && h("div.floating", null, waiting(activity, explorer.job));
  const problems = [problemAt(explorer, "pictures"), problemAt(explorer, "model")];
  if (!view) return h("div.explorer", null, h("div.card.shown.blank", null, problems, sign));

  const viewer = viewerOf(explorer, view, extras);
  const hasMaps = view.records.some((record) => record.grid);
  const main = h(
    "div.card.shown",
    { "data-noise": noiseFor(explorer).status },
    problems,
    comparison(view.records),
    answers(viewer),
    brushHint(explorer),
    whatIfBanner(explorer),
    remarks(view),
    viewTools(viewer, [extras.tools, hasMaps && popUp("View options", "More", () => viewOptions(explorer, view))]),
    legend(viewer),
    namedMaps(explorer, viewer),
    h("div.fine-print", null, truth(view), extras.credit),
    sign,
  );
  return h("div.explorer", { class: isChangingPictures(explorer) && "leaving" }, main, sideColumn(explorer, view));
}

/** @param {Explorer} explorer @param {CaseView} view @param {Extras} extras @returns {Viewer} */
function viewerOf(explorer, view, { framed }) {
  const { question, pictures, viewing } = explorer;
  const isForced = typeof question.whatIf.caption === "string";
  /** @type {Tools} */
  const tools = {
    brush: (record, side) => brushOn(explorer, record, side),
    strokes: (record, side) => strokeLayers(explorer, record, side),
    noise: can(explorer, "perturb") ? (fresh(noiseFor(explorer))?.records ?? []) : undefined,
    heading: question.subject.run ? undefined : (index) => modelHeading(explorer, view.records, index),
    footing: (index) => [
      explorer.view && checkButton(explorer, explorer.view.records[index], index === 0),
      isForced && view.records[index].edits.length > 0 && disagreement(view.records[index]),
      showsNoise(explorer) && noisyCaption(explorer, index),
    ],
    framed: explorer.brush ? undefined : framed,
  };
  return { view, pictures, viewing, scales: state.setup.scales, tools };
}

/** @param {Explorer} explorer */
function brushHint(explorer) {
  if (!explorer.brush) return null;
  /** @param {HTMLElement} hint */
  const created = (hint) => hint.parentElement?.querySelector(".answer")?.scrollIntoView({ block: "nearest" });
  const done = button("Done", () => takeBrush(explorer, null));
  return h("div.banner.hint", { created }, h("span", null, BRUSHES[explorer.brush].hint), done);
}

/** @param {Explorer} explorer @param {CaseView} view */
function viewOptions(explorer, view) {
  const { viewing, question } = explorer;
  const hasBeam = can(explorer, "beam") && !question.subject.run;
  const beam = intended(explorer).beam ?? 0;
  return [
    slider("Opacity", [0, 1, 0.05], viewing.opacity, setter(viewing, "opacity")),
    view.boxes.some((boxes) => boxes.length) &&
      tick("Show the true boxes", viewing.showsBoxes, setter(viewing, "showsBoxes")),
    hasBeam && [
      wholeNumber("Beam", [0, state.setup.limits.beam], beam, (width) =>
        changeSettings(explorer, { beam: width || null }),
      ),
      small("How many captions the model weighs at once. 0 leaves it to the model."),
    ],
  ];
}

/** @param {Explorer} explorer @param {CaseView} view */
function sideColumn(explorer, view) {
  const { viewing } = explorer;
  if (!view.records.length) return null;
  const word = chosenWord(viewing, view.records);
  const panels = wordPanels(view.records[word.record], word.position, {
    goOn: (words, rival) => goOnFrom(explorer, words, rival),
    after: problemAt(explorer, "rival"),
    pictures: explorer.pictures,
  });
  const hasWordPanels = !showsNoise(explorer) || viewing.isPinned; // the noise's settings take their place
  // On a phone, a pinned word's panels slide up over the page: their usual place is far below the word.
  const isRaised = viewing.isPinned && viewing.player === null && !explorer.brush;
  const close = isRaised && button("✕", () => unpin(viewing), { class: "quiet unpin", "aria-label": "Unpin the word" });
  return h(
    "div.card.side",
    { inert: isChangingPictures(explorer) },
    showsNoise(explorer) && noisePanel(explorer),
    hasWordPanels && h("div.why", { class: isRaised && "raised" }, close, panels),
    whatIfPanel(explorer),
    h("p.small.on-a-phone", null, "Tap a word of the caption to see why it was said."),
  );
}

/** @param {Explorer} explorer */
export function canTestMap({ view }) {
  return Boolean(view?.records.some(({ grid, accepts }) => grid && accepts.some((ability) => ability !== "beam")));
}

/** @param {Explorer} explorer */
export function mapTestButton(explorer) {
  const toggle = () => setter(explorer, "isTestingMap")(!explorer.isTestingMap);
  return canTestMap(explorer) && button("Test the map", toggle, { "aria-expanded": explorer.isTestingMap });
}

/**
 * The deletion test.
 * @param {Explorer} explorer
 */
export function mapTest(explorer) {
  if (!(explorer.isTestingMap && canTestMap(explorer))) return null;
  const curves = Object.entries(fresh(curvesFor(explorer))?.curves ?? {});
  const control =
    explorer.pictures.length === 2
      ? "Moving them elsewhere should hurt too, or only their amount matters and not their place."
      : "Hiding as many random cells should not.";
  return h(
    "section.card.map-test",
    { "aria-label": "Test of the map", created: (element) => element.scrollIntoView({ block: "nearest" }) },
    h(
      "div.stack",
      null,
      h("h2", null, "Does the caption depend on the map?"),
      h(
        "p",
        null,
        `A map can look right and still not be the reason. If it is, deleting its top cells should hurt the caption. ${control}`,
      ),
      small("The deletion test. Any what-if stays in force."),
      statusOf(curvesFor(explorer), "Deleting cells…"),
    ),
    row(curves.map(([title, found]) => deletionChart(title, found))),
  );
}

/**
 * A figure is of the question that is shown, never of one that is still in line.
 * @param {Explorer} explorer
 */
export function figureExports(explorer) {
  const { pictures, viewing } = explorer;
  const view = checkedView(explorer);
  const isHalfAPair = explorer === state.change.explorer && state.change.slots;
  if (!view || isHalfAPair) return small("There is nothing to export yet.");
  const isPair = pictures.length === 2;
  const viewer = viewerOf(explorer, view, {});
  const { record } = chosenWord(viewing, view.records);
  // A word that is only pointed at is let go on the way to the button.
  const pin = viewing.isPinned ? viewedWord(viewer, record) : null;
  const request = {
    ...requestFor(explorer.question),
    noise: explorer.noiseSettings,
    isCached: isCached(explorer),
    isChecked: isChecked(explorer),
    look: {
      ...figureOptions(viewing),
      view: isPair ? shownMap(viewer) : /** @type {const} */ ("overview"),
      habit: viewing.showsHabit && view.records.some(({ prior }) => prior),
      whole: true,
      names: explorer === state.errors.explorer ? state.errors.names : {},
      pin,
      pin_model: view.records[record]?.name,
    },
  };
  return [
    h("h3", null, "This answer, as a figure"),
    downloadButtons(FIGURE_FORMATS, (format) => ask("figure", { ...request, format })),
    figureLayout(!isPair),
  ];
}
