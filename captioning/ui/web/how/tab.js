// The How it works tab. It follows the pictures of the two demo tabs through each model.

import { segments, small } from "../../../views/web/controls.js";
import { h } from "../../../views/web/dom.js";

import { forgetSelection } from "../../../views/web/viewing.js";
import { exampleStrip } from "../demo/examples.js";
import { intended } from "../explorer/questions.js";
import { follow } from "../fetched.js";
import { statusOf } from "../parts.js";
import { state } from "../state.js";
import { aboutChapter, citation, PAPERS } from "./about.js";
import { mvamSteps } from "./mvam.js";
import { followRaf, rafChapter, useOwnPair } from "./raf.js";
import { introduction } from "./step.js";
import { wwtSteps } from "./wwt.js";

/**
 * @import { CaseView } from "../../../views/web/api.js"
 * @import { Child } from "../../../views/web/dom.js"
 * @import { Chapter, Demo } from "../state.js"
 */

/** @type {[Chapter, string][]} */
const CHAPTERS = [
  ["mvam", "M-VAM"],
  ["raf", "RAF"],
  ["wwt", "WWT"],
  ["about", "About"],
];

export function followHow() {
  const { how } = state;
  if (how.chapter === "raf") followRaf();
  if (how.chapter === "mvam") {
    const { subject, models } = intended(state.change.explorer);
    follow(how.mvam.steps, { subject, models }, () => {
      how.mvam.cell = null;
      forgetSelection(how.viewing);
    });
  }
  if (how.chapter === "wwt") {
    const { subject, models, beam } = intended(state.photo.explorer);
    follow(how.wwt.steps, { subject, models, beam }, () => {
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
 * @template {{case: CaseView}} Steps
 * @param {Demo} demo
 * @param {{reply: Steps | null, status: string, problem: string, job: string, key: string}} fetched
 * @param {(steps: Steps) => Child} draw
 */
function followed(demo, fetched, draw) {
  const { reply, status } = fetched;
  const whose = intended(demo.explorer).subject.uploads ? "your own pictures" : "the chosen pictures";
  const sign = statusOf(fetched, "Following the pictures through the model…");
  return [
    exampleStrip(demo),
    reply
      ? h(
          "div.stack.followed",
          { class: status === "waiting" && "stale" },
          small(`Every value below is what ${reply.case.records[0].title} computed for ${whose}, without any what-if.`),
          draw(reply),
          h("div.floating", null, sign),
        )
      : h("div.card.blank", null, sign),
  ];
}

function mvamChapter() {
  return [
    introduction(
      "M-VAM",
      "Mirrored Viewpoint-Adapted Matching",
      "When the camera moves, everything in the picture changes place. How can a model tell the one thing that really changed?",
    ),
    followed(state.change, state.how.mvam.steps, mvamSteps),
    citation(PAPERS.mvam),
  ];
}

function rafWithIntroduction() {
  const { raf } = state.how;
  return [
    introduction(
      "RAF",
      "Reinforcement Attention Fine-tuning",
      "The training data holds captions, and no maps. Can the map be improved by trial and error, with the caption as its only judge?",
    ),
    exampleStrip(state.change, { onPick: useOwnPair, isInUse: raf.mistake === null }),
    rafChapter(),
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
    followed(state.photo, state.how.wwt.steps, wwtSteps),
    citation(PAPERS.wwt),
  ];
}
