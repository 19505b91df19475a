// RAF, round by round: draws of noise, their rewards, and one map moving toward the rewarded ones.

import { lineChart } from "../charts.js";
import { STRONG_NOISE } from "../demo/noise.js";
import { intended } from "../demo/questions.js";
import { textForm } from "../parts.js";
import { follow } from "../server.js";
import { keyOf, newFetched, state } from "../state.js";
import { markedWords, verdictBadge } from "../viewer/caption.js";
import { button, colourBar, notice, row, segments, slider, small } from "../viewer/controls.js";
import { h, redraw, remembered, setter } from "../viewer/dom.js";
import { mapLayer } from "../viewer/layers.js";
import { describeShares } from "../viewer/pair.js";
import { arranged, nameTag, overlay, SIDES, stage } from "../viewer/stage.js";
import { counted, decimal, quoted } from "../viewer/wording.js";
import { awaited, step, whichModel } from "./step.js";

/**
 * @import { RafDraw, RafRound, RafView, StandInSearch } from "../viewer/api.js"
 * @import { Grid } from "../viewer/grid.js"
 * @import { Look } from "../viewer/layers.js"
 */

/** @type {Look} */
const CELLS = { style: "cells", opacity: 0.85 };
const ROUND_MILLISECONDS = 1100;
const LEAST_SHOWN = 0.05; // a smaller gain would be printed as 0.0
const REWARD_STEP = 20; // the chart's top is a multiple of this

/** The visitor's pair is always run. */
const ownRounds = newFetched("raf_rounds");
/** A pair of the bundled run on which there is learning to watch. */
const lessonRounds = newFetched("raf_rounds");

export function followRaf() {
  const { raf } = state.how;
  const { subject, models } = intended(state.change.explorer);
  const { gamma, c } = raf.isStrong ? STRONG_NOISE : state.setup.noise;
  const noise = { gamma, c, seed: raf.seed };
  const rewind = () => goToRound(0);
  follow(ownRounds, { subject, models, noise, reference: raf.references[keyOf(subject)] ?? "" }, rewind);
  follow(lessonRounds, watchesLesson() ? { subject: {}, noise, mistake: raf.searchFrom } : null, rewind);
}

/** A caption that is as good as it gets leaves nothing to watch. But whoever typed a reference wants its outcome. */
function watchesLesson() {
  const { watched } = state.how.raf;
  if (watched !== "auto") return watched === "stand-in";
  return ownRounds.reply !== null && !ownRounds.reply.needsReference && !hasMoved(ownRounds.reply.rounds);
}

/** @param {typeof state.how.raf.watched} pair */
export function watch(pair) {
  state.how.raf.watched = pair;
  goToRound(0);
}

/** @param {RafRound[]} rounds */
function hasMoved(rounds) {
  return rounds.some(({ draws, reward }) => draws.some((draw) => draw.reward > reward));
}

/** @param {number} round */
function goToRound(round) {
  const { raf } = state.how;
  clearInterval(raf.player ?? undefined);
  Object.assign(raf, { round, player: null });
}

/** @param {number} last */
function play(last) {
  const { raf } = state.how;
  goToRound(raf.round < last ? raf.round : 0);
  raf.player = setInterval(() => {
    if (raf.round + 1 >= last) goToRound(last);
    else raf.round += 1;
    redraw();
  }, ROUND_MILLISECONDS);
}

export function rafChapter() {
  const { raf } = state.how;
  /** @type {[boolean, string][]} */
  const strengths = [
    [false, "The paper's noise"],
    [true, "Stronger noise"],
  ];
  /** @type {["own" | "stand-in", string][]} */
  const pairs = [
    ["own", "Your pair"],
    ["stand-in", "A pair that learns"],
  ];
  const isOwnWatched = !watchesLesson();
  return [
    notice(
      "What you watch here adjusts one map, for one pair, and leaves the model's weights alone. Real RAF passes the same pull on to the weights, over many pairs. As the paper prints the model, only two weights shape the map, so there it cannot move single cells. In our training, RAF made no measurable difference.",
    ),
    row(
      segments("Rounds of", pairs, isOwnWatched ? "own" : "stand-in", watch),
      segments("Noise", strengths, raf.isStrong, setter(raf, "isStrong")),
      button("Draw again", () => setter(raf, "seed")(raf.seed + 1)),
    ),
    awaited(ownRounds, "Playing the rounds on your pair…", (view) => [
      whichModel(state.change, ownRounds, view.case, "takes no noise on its map"),
      view.needsReference && referenceForm(),
      isOwnWatched && view.rounds.length ? rafSteps(view) : ownPairInBrief(view),
    ]),
    !isOwnWatched &&
      awaited(lessonRounds, "Looking for a pair that learns…", (view) => [
        view.search && howItWasChosen(view.search, view.case.records[0].title),
        rafSteps(view),
      ]),
  ];
}

/**
 * What became of the visitor's pair, while its rounds are not the ones shown.
 * @param {RafView} view
 */
function ownPairInBrief({ case: { pictures = [], records }, rounds }) {
  const last = rounds.at(-1);
  const outcome = hasMoved(rounds)
    ? `Its reward went from ${decimal(rounds[0].reward)} to ${decimal(rounds[rounds.length - 1].reward)}.`
    : `None of ${counted(rounds.flatMap(({ draws }) => draws).length, "draw")} of noise improved on its caption.`;
  return h(
    "section.card.own-pair",
    { "aria-label": "Your pair" },
    stage(arranged(pictures, false), (side) => overlay(pictures[side], `${SIDES[side]} picture of your pair.`, null)),
    h(
      "div.stack",
      null,
      h("p", null, h("b", null, "Your pair. "), last && outcome),
      h("p.round-caption", null, markedWords(last ?? records[0]), last && verdictBadge(last)),
      (last ?? records[0]).remarks.map(notice),
    ),
  );
}

/** @param {StandInSearch} search @param {string} model Its title. */
function howItWasChosen({ mistakes, tried, isPutRight, next }, model) {
  const method = `${model} gets ${mistakes} validation pairs wrong. They were tried in random order`;
  const finding = isPutRight
    ? ` until this noise put one right, which took ${tried === 1 ? "one try" : `${tried} tries`}. So it is no typical case.`
    : `, but this noise put none of ${tried} right. This one's reward gained most.`;
  function seekAnother() {
    Object.assign(state.how.raf, { watched: "stand-in", searchFrom: next });
  }
  return h(
    "div.chosen-pair",
    null,
    h("p", null, h("b", null, isPutRight ? "A pair that learns. " : "Another pair. "), method, finding),
    button("Find another", seekAnother),
  );
}

/** @param {RafRound} round */
function verdictInWords(round) {
  if (round.label === "no mistake found") return ", only part of which can be checked against the reference";
  if (round.outcome === "wrong") return ", which is wrong: the reward counts shared words, not truth";
  return round.outcome === "right" ? ", which is right" : "";
}

function referenceForm() {
  const { raf } = state.how;
  const key = keyOf(intended(state.change.explorer).subject);
  return h(
    "div.card.stack",
    null,
    h("p", null, "A reward needs a reference. Say what really changed in your pair, or pick an example above."),
    textForm({
      label: "What really changed",
      action: "Use it",
      value: raf.typedReference,
      type: setter(raf, "typedReference"),
      send: setter(raf.references, key),
    }),
  );
}

/** @param {RafView} view */
function rafSteps(view) {
  const { grid } = view.case.records[0];
  if (!grid) return null;
  const round = Math.min(state.how.raf.round, view.rounds.length - 1);
  return [
    roundControls(view, round),
    view.rounds[round].remarks.map(notice),
    h("div.abreast", null, drawsStep(view, round, grid), pullStep(view, round, grid)),
  ];
}

/** @param {RafView} view @param {number} round */
function roundControls({ rounds }, round) {
  const last = rounds.length - 1;
  const isPlaying = state.how.raf.player !== null;
  const icon = h("span.icon", { class: isPlaying ? "pause" : "play" });
  return h(
    "div.card.row.rounds",
    null,
    button([icon, isPlaying ? "Pause" : "Play the rounds"], () => (isPlaying ? goToRound(round) : play(last)), {
      class: "primary",
    }),
    slider("Round", [0, last, 1], round, goToRound),
    h(
      "p.round-caption",
      null,
      markedWords(rounds[round]),
      verdictBadge(rounds[round]),
      " ",
      h("span.badge", null, `reward ${decimal(rounds[round].reward)}`),
    ),
  );
}

const asMap = remembered((/** @type {[number, number][]} */ noise, /** @type {number} */ cells) => {
  const values = new Array(cells).fill(0);
  for (const [cell, amount] of noise) values[cell] = amount;
  return values;
});

/** @param {RafView} view @param {number} round @param {Grid} grid */
function drawsStep(view, round, grid) {
  // The last round only holds the outcome, so the draws that led to it are shown.
  const played = view.rounds[round].draws.length ? view.rounds[round] : view.rounds[round - 1];
  const rewarded = played.draws.filter((draw) => draw.reward > played.reward).length;
  const words = {
    title: "Add noise, and reward the better captions",
    text: [
      "No one tells the model where the change is. So it guesses: it nudges random cells of its map, writes a caption from each guess, and scores that against the reference, ",
      h("b", null, quoted(view.case.references[0])),
      view.case.references.length > 1 ? ` (and ${view.case.references.length - 1} more).` : ".",
    ],
    equations: /** @type {[string, string][]} */ ([
      ["Û(x) ~ Normal(U(x), c)", "Eq. 17"],
      ["r(Ŷ) = CIDEr(Ŷ)", ""],
    ]),
    symbols:
      "A share γ of the cells of the unchanged map U is nudged, by about c. Ŷ is the caption read from the noisy map Û. CIDEr (consensus-based image description evaluation) counts the runs of words that it shares with the references, rare ones most; so a mere rewording can be rewarded too.",
  };
  const best = played.draws.toSorted((first, second) => second.reward - first.reward);
  const isSlight = rewarded > 0 && best[0].reward - played.reward < LEAST_SHOWN;
  const result = `Round ${view.rounds.indexOf(played)}: ${rewarded} of ${counted(played.draws.length, "draw")} beat the plain caption's reward of ${decimal(played.reward)}${isSlight ? `, all by less than ${LEAST_SHOWN}` : ""}.`;
  return step(1, words, [
    row(h("p.result", null, result), h("span.spacer"), colourBar(state.setup.scales.difference)),
    h(
      "ul.draws",
      { "aria-label": "Draws of noise" },
      best.map((draw) => drawCard(view, played, draw, grid)),
    ),
  ]);
}

/** @param {RafView} view @param {RafRound} played @param {RafDraw} draw @param {Grid} grid */
function drawCard(view, played, draw, grid) {
  const pictures = view.case.pictures ?? [];
  const gain = draw.reward - played.reward;
  const maps = stage(arranged(pictures, false), (side) => {
    const noise = asMap(draw.noise[side], grid[0] * grid[1]);
    const description = `${SIDES[side]} picture, with noise on ${counted(draw.noise[side].length, "cell")}.`;
    return overlay(pictures[side], description, mapLayer(noise, grid, state.setup.scales.difference, CELLS));
  });
  return h(
    "li",
    { class: gain > 0 && "rewarded" },
    maps,
    h("span", null, draw.caption),
    h("b", null, `${decimal(draw.reward)} `, h("span.small", null, gainInWords(gain))),
  );
}

/** @param {number} gain */
function gainInWords(gain) {
  if (gain === 0) return "no gain";
  if (Math.abs(gain) < LEAST_SHOWN) return gain > 0 ? "a tiny gain" : "a tiny loss";
  return decimal(gain, { isSigned: true });
}

/** @param {RafView} view @param {number} round @param {Grid} grid */
function pullStep(view, round, grid) {
  const { rounds } = view;
  const pictures = view.case.pictures ?? [];
  const { changed } = rounds[round];
  const scale = state.setup.scales.changed;
  const rewards = rounds.map(({ reward }) => reward);
  const words = {
    title: "Pull the map toward the rewarded draws",
    text: "Draws that did no better are ignored. The map moves to the mean of the others, each weighted by its gain, and the next round starts from there.",
    equations: /** @type {[string, string][]} */ ([["L = max(r(Ŷ) − r(Y), 0) · ‖Û − U‖^{2}", "Eq. 18"]]),
    symbols:
      "Y is the caption without noise. That weighted mean is the map for which this loss, summed over the draws, is least.",
  };
  const maps = stage(arranged(pictures, false), (side) => {
    const description = `${SIDES[side]} picture, with the changed map of round ${round}: ${describeShares(changed[side], grid)}`;
    return [
      overlay(pictures[side], description, mapLayer(changed[side], grid, scale, CELLS)),
      nameTag(`${SIDES[side]}, round ${round}`),
    ];
  });
  const outcome = outcomeOf(rounds);
  const everyReward = [...rewards, ...rounds.flatMap(({ draws }) => draws.map(({ reward }) => reward))];
  const drawDots = rounds.flatMap(({ draws }, point) =>
    [...new Set(draws.map(({ reward }) => reward))].map((value) => ({ point, value, kind: "faint" })),
  );
  const chart = lineChart({
    description: `The reward in each round. ${outcome}`,
    across: "round (pale dots are the draws)",
    up: "reward",
    labels: rounds.map((_, n) => n),
    top: REWARD_STEP * Math.ceil(Math.max(...everyReward, 1) / REWARD_STEP),
    lines: [{ values: rewards, kind: "main" }],
    dots: [...drawDots, { point: round, value: rewards[round], kind: "current" }],
  });
  return step(2, words, [
    maps,
    row(colourBar(scale), small("the changed map, C")),
    chart,
    h("p.result", null, outcome),
  ]);
}

/** @param {RafRound[]} rounds */
function outcomeOf(rounds) {
  const [first, last] = [rounds[0], rounds[rounds.length - 1]];
  if (!hasMoved(rounds)) {
    const advice =
      first.outcome === "wrong"
        ? "Noise can only reward a better caption that it happens upon. Try stronger noise, or draw again."
        : "Try “A pair that learns”.";
    return `No draw ever beat the plain caption, so the map stayed as it was. ${advice}`;
  }
  /** @param {RafRound} round */
  const mass = ({ changed }) => decimal(changed.flat().reduce((sum, value) => sum + value));
  const [from, to] = [first, last].map(({ reward }) => decimal(reward));
  const caption = `In the end it says ${quoted(last.words.join(" "))}${verdictInWords(last)}.`;
  return `${caption} The reward went from ${from} to ${to}, and the map's total from ${mass(first)} to ${mass(last)} cells.`;
}
