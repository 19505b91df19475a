// The How it works tab. It follows the pictures of the two demo tabs through each model.

import { addPictures, exampleStrip, pairInTheMaking } from "../demo/pictures.js";
import { changeSettings, intended, problemAt } from "../demo/questions.js";
import { dropTarget, waiting } from "../parts.js";
import { follow } from "../server.js";
import { newFetched, state } from "../state.js";
import { button, row, segments } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { forgetSelection } from "../viewer/viewing.js";
import { aboutChapter, citation, PAPERS } from "./about.js";
import { mvamSteps } from "./mvam.js";
import { followRaf, rafChapter, watch } from "./raf.js";
import { awaited, introduction, whichModel } from "./step.js";
import { wwtSteps } from "./wwt.js";

/**
 * @import { CaseView } from "../viewer/api.js"
 * @import { Child } from "../viewer/dom.js"
 * @import { Chapter, Demo } from "../state.js"
 */

/** @type {[Chapter, string][]} */
const CHAPTERS = [
  ["mvam", "M-VAM"],
  ["raf", "RAF"],
  ["wwt", "WWT"],
  ["about", "About"],
];

const pairSteps = newFetched("pair_steps");
const photoSteps = newFetched("photo_steps");

export function followHow() {
  const { how } = state;
  if (how.chapter === "raf") followRaf();
  if (how.chapter === "mvam") {
    const { subject, models } = intended(state.change.explorer);
    follow(pairSteps, { subject, models }, () => {
      how.mvam.cell = null;
      forgetSelection(how.viewing);
    });
  }
  if (how.chapter === "wwt") {
    const { subject, models, beam } = intended(state.photo.explorer);
    follow(photoSteps, { subject, models, beam }, () => {
      how.wwt.concept = 0;
      forgetSelection(how.viewing);
    });
  }
}

export function howTab() {
  const { how } = state;
  const chapters = { mvam: mvamChapter, raf: rafWithIntroduction, wwt: wwtChapter, about: aboutChapter };
  /** @param {Chapter} chapter */
  function open(chapter) {
    how.chapter = chapter;
    forgetSelection(how.viewing);
  }
  return h(
    "div.stack.how",
    null,
    segments("Chapter", CHAPTERS, how.chapter, open),
    h("div.stack", { key: how.chapter }, chapters[how.chapter]()),
  );
}

/**
 * The choice of pictures, above what a chapter makes of them.
 * @param {Demo} demo @param {Child} content @param {() => void} [onPick]
 */
function withPictures(demo, content, onPick) {
  return h(
    "div.stack",
    dropTarget("tab", (files) => addPictures(demo, files)),
    exampleStrip(demo, { onPick }),
    problemAt(demo.explorer, "files"),
    demo.slots ? pairInTheMaking(demo, demo.slots) : [demo.upload && waiting(demo.upload.message), content],
  );
}

/**
 * @template {{case: CaseView}} Steps
 * @param {Demo} demo
 * @param {{reply: Steps | null, status: string, problem: string, job: string, key: string}} fetched
 * @param {(steps: Steps) => Child} draw
 */
function followed(demo, fetched, draw) {
  const steps = awaited(fetched, "Following the pictures through the model…", (reply) => [
    whichModel(demo, fetched, reply.case, "does not show its steps"),
    printedOrOurs(demo, reply.case.records[0].name),
    draw(reply),
  ]);
  return withPictures(demo, steps);
}

/**
 * Leads from our model to its paper's own, and back.
 * @param {Demo} demo @param {string} followedName
 */
function printedOrOurs({ explorer }, followedName) {
  const [printed, ours] = state.setup.asPrinted.find((names) => names.includes(followedName)) ?? [];
  if (!printed || !ours) return null;
  const [label, other] =
    followedName === printed
      ? ["Follow our model instead", ours]
      : ["Follow the model as the paper prints it", printed];
  // The first model is followed. A comparison keeps its others, for when the visitor goes back to it.
  const compared = explorer.view?.records.map(({ name }) => name) ?? [];
  const others = compared.length > 1 ? compared.filter((name) => name !== other) : [];
  const models = [other, ...others].slice(0, state.setup.limits.models);
  return row(button(label, () => changeSettings(explorer, { models })));
}

function mvamChapter() {
  return [
    introduction(
      "M-VAM",
      "Mirrored Viewpoint-Adapted Matching",
      "When the camera moves, everything in the picture changes place. How can a model tell the one thing that really changed?",
    ),
    followed(state.change, pairSteps, mvamSteps),
    citation(PAPERS.mvam),
  ];
}

function rafWithIntroduction() {
  return [
    introduction(
      "RAF",
      "Reinforcement Attention Fine-tuning",
      "The training data holds captions, and no maps. Can the map be improved by trial and error, with the caption as its only judge?",
    ),
    withPictures(state.change, rafChapter(), () => watch("auto")),
    citation(PAPERS.mvam),
  ];
}

function wwtChapter() {
  return [
    introduction(
      "WWT",
      "What and Where the Themes dominate",
      "People notice what a photo holds before they describe it. This model does too: each word comes from a concept and a region.",
    ),
    followed(state.photo, photoSteps, wwtSteps),
    citation(PAPERS.wwt),
  ];
}
