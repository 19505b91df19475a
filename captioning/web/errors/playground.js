// Build a scene pair, turn the camera, and see where the model breaks.

import { lineChart } from "../charts.js";
import { explorerView, followExplorer, mapTest, mapTestButton } from "../demo/explorer.js";
import { LARGEST_SEED } from "../demo/noise.js";
import { intended, showSubject } from "../demo/questions.js";
import { statusOf } from "../parts.js";
import { follow, fresh } from "../server.js";
import { AUTOMATIC, newFetched, state } from "../state.js";
import { button, field, menu, row, slider, small, wholeNumber } from "../viewer/controls.js";
import { h, redraw, setter } from "../viewer/dom.js";

/** @import { SceneRequest, SweepPoint } from "../viewer/api.js" */

/** @type {[string, string][]} */
const KINDS = [
  ["color", "Its colour"],
  ["material", "Its material"],
  ["add", "Add a thing"],
  ["drop", "Remove it"],
  ["move", "Move it"],
  ["none", "Nothing"],
];
const MOST_TURN = 90;
const MOST_TILT = 30;
const REST_MILLISECONDS = 250;
const MASS_STEP = 10; // the chart's top is a multiple of this many cells

const things = newFetched("things");
const sweep = newFetched("sweep");

/** A sweep goes through the turns itself, so it depends on all but the turn. */
function sweepRequest() {
  const { scene, explorer } = state.playground;
  const [model] = intended(explorer).models;
  return { scene: { ...scene, turn: 0 }, model: model === AUTOMATIC ? state.setup.suited.scenePairs[0] : model };
}

export function followPlayground() {
  const { playground } = state;
  const { explorer, scene } = playground;
  if (!(explorer.view || explorer.pending.length || explorer.problem)) showSubject(explorer, { scene });
  followExplorer(explorer);
  follow(things, { seed: scene.seed });
  const request = sweepRequest();
  if (playground.sweepAsked !== JSON.stringify(request)) playground.sweepAsked = "";
  follow(sweep, playground.sweepAsked ? request : null);
}

/** @param {SceneRequest} changes */
function changeScene(changes) {
  const { playground } = state;
  playground.scene = { ...playground.scene, ...changes };
  clearTimeout(playground.timer);
  playground.timer = setTimeout(() => {
    playground.timer = 0;
    showSubject(playground.explorer, { scene: playground.scene });
    redraw();
  }, REST_MILLISECONDS);
}

export function playgroundView() {
  const { playground } = state;
  const { scene, explorer } = playground;
  /** @type {[string, string][]} */
  const thingNames = (fresh(things)?.things ?? []).map((name, n) => [String(n), name]);
  const points = fresh(sweep)?.points;
  const controls = h(
    "div.card.stack",
    null,
    h("p", null, "Build a pair whose truth is known, and move the camera until the model breaks."),
    row(
      wholeNumber("Scene", [0, LARGEST_SEED], scene.seed, (seed) => changeScene({ seed, thing: 0 })),
      field(
        "Thing",
        menu("Thing", thingNames, String(scene.thing), (n) => changeScene({ thing: Number(n) })),
      ),
      field(
        "Change",
        menu("Change", KINDS, scene.kind, (kind) => changeScene({ kind })),
      ),
      slider("Turn, °", [-MOST_TURN, MOST_TURN, 1], scene.turn, (turn) => changeScene({ turn })),
      slider("Raise, °", [-MOST_TILT, MOST_TILT, 1], scene.tilt, (tilt) => changeScene({ tilt })),
      button("Sweep the camera", () => setter(playground, "sweepAsked")(JSON.stringify(sweepRequest())), {
        class: "primary",
      }),
    ),
    things.status === "failed" && statusOf(things, ""),
    statusOf(sweep, "Rendering each turn…"),
    points && sweepView(points),
  );
  const activity = playground.timer || explorer.pending.length ? "Rendering the scene…" : undefined;
  return [controls, explorerView(explorer, { activity, tools: mapTestButton(explorer) }), mapTest(explorer)];
}

/** @param {SweepPoint[]} points */
function sweepView(points) {
  const masses = points.map(({ mass }) => mass);
  const broken = points.filter(({ mistake }) => mistake);
  const result = `Right at ${points.length - broken.length} of ${points.length} turns.`;
  const chart = lineChart({
    description: `Cells marked changed, against the turn of the camera. ${result}`,
    across: "turn of the camera, °",
    up: "cells marked changed",
    labels: points.map(({ turn }) => turn),
    top: MASS_STEP * Math.ceil(Math.max(...masses, 1) / MASS_STEP),
    lines: [{ values: masses, kind: "control" }],
    dots: points.map(({ mass, mistake, turn }, point) => ({
      point,
      value: mass,
      kind: mistake ? "wrong" : "right",
      onclick: () => changeScene({ turn }),
    })),
  });
  const failures = broken.map(({ turn, caption, mistake }) =>
    h(
      "li",
      null,
      h("button.link", { type: "button", onclick: () => changeScene({ turn }) }, `${turn}°: ${caption}`),
      h("span.badge.wrong", null, mistake),
    ),
  );
  return h(
    "section.sweep",
    { "aria-label": "Sweep" },
    chart,
    h(
      "div.stack",
      null,
      h("h2", null, result),
      small("Filled dots are right. Click one to go there."),
      h("ul", null, failures),
    ),
  );
}
