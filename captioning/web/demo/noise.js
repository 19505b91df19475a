// RAF's noise: its settings, and what it does to the caption.

import { statusOf } from "../parts.js";
import { follow, fresh } from "../server.js";
import { newFetched, state } from "../state.js";
import { markedWords } from "../viewer/caption.js";
import { button, panel, row, segments, slider, small, wholeNumber } from "../viewer/controls.js";
import { isNoisy } from "../viewer/described.js";
import { h, remembered, setter } from "../viewer/dom.js";
import { isCached, requestFor } from "./questions.js";
import { can } from "./what_ifs.js";

/** @import { Explorer } from "../state.js" */

export const STRONG_NOISE = { gamma: 0.2, c: 0.3 };
export const LARGEST_SEED = 1e9;

export const noiseFor = remembered((/** @type {Explorer} */ _) => newFetched("noise"));

/**
 * The noise is fetched ahead of need, so that choosing a map makes no request.
 * @param {Explorer} explorer
 */
export function followNoise(explorer) {
  const isWanted = can(explorer, "perturb") && (!isCached(explorer) || showsNoise(explorer));
  follow(noiseFor(explorer), isWanted ? { ...requestFor(explorer.question), noise: explorer.noiseSettings } : null);
}

/** @param {Explorer} explorer */
export function showsNoise(explorer) {
  return can(explorer, "perturb") && isNoisy(explorer.viewing.map);
}

/** @param {Explorer} explorer */
export function noisePanel(explorer) {
  const { noiseSettings: settings, viewing } = explorer;
  const { gamma, c } = state.setup.noise;
  /** @type {["perturbed" | "difference", string][]} */
  const maps = [
    ["perturbed", "Noisy map"],
    ["difference", "Difference"],
  ];
  return panel(
    "RAF noise",
    "Eq. 17",
    small(
      "Reinforcement Attention Fine-tuning adds noise to random cells, and learns from the noise that improves the caption.",
    ),
    segments("Noise shown as", maps, viewing.map, setter(viewing, "map")),
    slider("Cells, γ", [0, 1, 0.005], settings.gamma, setter(settings, "gamma")),
    slider("Strength, c", [0, 1, 0.01], settings.c, setter(settings, "c")),
    h(
      "div.chips",
      null,
      button("The paper's", () => Object.assign(settings, { gamma, c }), { class: "chip" }),
      button("Stronger", () => Object.assign(settings, STRONG_NOISE), { class: "chip" }),
      button("Redraw", () => setter(settings, "seed")(settings.seed + 1), { class: "chip" }),
    ),
    row(
      wholeNumber("Seed", [0, LARGEST_SEED], settings.seed, setter(settings, "seed")),
      wholeNumber("Draws", [1, state.setup.limits.draws], settings.draws, setter(settings, "draws")),
    ),

    statusOf(noiseFor(explorer), "Drawing noise…"),
  );
}

/**
 * Stands under a model's own caption.
 * @param {Explorer} explorer @param {number} index
 */
export function noisyCaption(explorer, index) {
  const reply = fresh(noiseFor(explorer));
  const noisy = reply?.records[index];
  // Its two lines are kept while it waits, so that the pictures do not jump under a slider.
  if (!noisy) return h("p.footing.noisy", null, reply ? "This model takes no noise." : "With this noise: …");
  const count = `${noisy.flips} of ${noisy.draws} draws change what the caption says, and ${noisy.rewordings} only reword it.`;
  return h(
    "p.footing.noisy",
    null,
    h("span", null, "With this noise: ", markedWords(noisy.record)),
    h("span.small", null, count),
  );
}
