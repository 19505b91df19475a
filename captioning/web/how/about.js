// The papers, how to read the page, and its limits.

import { state } from "../state.js";
import { h } from "../viewer/dom.js";

/** @import { Children } from "../viewer/dom.js" */

export const PAPERS = {
  mvam: {
    title: "Finding It at Another Side: A Viewpoint-Adapted Matching Encoder for Change Captioning",
    authors: "Shi, Yang, Gu, Joty and Cai",
    venue: "ECCV 2020",
    address: "https://arxiv.org/abs/2009.14352",
  },
  wwt: {
    title: "What and Where the Themes Dominate in Image",
    authors: "Xiao, Wang, Xiang and Pan",
    venue: "AAAI 2019",
    address: "https://doi.org/10.1609/aaai.v33i01.33019021",
  },
};

/** @param {typeof PAPERS.mvam} paper */
export function citation({ title, authors, venue, address }) {
  return h(
    "p.small",
    null,
    `${authors}, `,
    h("a", { href: address, target: "_blank", rel: "noopener" }, title),
    `, ${venue}.`,
  );
}

/** @param {string} title @param {Children} content */
function section(title, ...content) {
  return h("section.card.stack", null, h("h2", null, title), content);
}

/** @param {Children} content */
function paragraph(...content) {
  return h("p", null, content);
}

/** @param {string} text */
function bold(text) {
  return h("b", null, text);
}

export function aboutChapter() {
  const readings = [
    "The line under a word is as long as the word is probable. A word with a synonym is never near 100%.",
    "Colour scales are fixed, so a map that singles out nothing looks flat.",
    "A map can look right and still not be the reason. “Test the map” finds out.",
    "Blue words agree with the known truth and red ones do not. The rest are not judged.",
  ];
  return h(
    "div.about",
    null,
    section(
      "What changed?",
      paragraph(
        bold("M-VAM"),
        " (Mirrored Viewpoint-Adapted Matching) matches each cell of a 14×14 grid to the other picture. Cells with no match make the changed map, and the caption is read through that map: empty it, and the model sees no change. ",
        bold("RAF"),
        " (Reinforcement Attention Fine-tuning) then fine-tunes the model, by adding noise to the map and keeping what improved the caption.",
      ),
      paragraph(
        "One checkpoint knows rendered cubes, spheres and cylinders. Another knows photographs taken from nearly one spot. It can name only a limited set of things, and says “person” or “something” when it is unsure.",
      ),
      paragraph(
        "“M-VAM as printed” has only the paper's equations, and knows the rendered scenes. It is wrong more often, and part of a change reaches its caption around the map.",
      ),
      citation(PAPERS.mvam),
    ),
    section(
      "What and where",
      paragraph(
        bold("WWT"),
        " (What and Where the Themes dominate) first detects concepts in the photo. For each word it then attends to a concept (what) and to a region (where). “+ RL” marks the checkpoint that was then tuned by reinforcement learning.",
      ),
      paragraph("It learned from a few thousand Flickr8k and COCO photos, so it knows dogs and people outdoors best."),
      paragraph("“WWT as printed” has only the paper's equations. Its captions are worse, and its maps tell little."),
      citation(PAPERS.wwt),
    ),
    section(
      "Reading the page",
      h(
        "ul.help",
        null,
        readings.map((text) => h("li", null, text)),
      ),
    ),
    section(
      "Limits",
      paragraph(
        "These are our own small implementations, trained on two processor cores, and they depart from the papers. They make mistakes, and they guess age and gender from looks. The training photos are for non-commercial research and education, and so are the checkpoints trained on them.",
      ),
      paragraph(
        `Uploads may have ${state.setup.limits.bytes / 1e6} MB and 120 megapixels each, and are deleted within an hour.`,
      ),
    ),
  );
}
