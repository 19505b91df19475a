// M-VAM, step by step, on the visitor's current pair.

import { state } from "../state.js";
import { captionLine, noticesOf } from "../viewer/caption.js";
import { bars, colourBar, row, segments, small } from "../viewer/controls.js";
import { h, remembered, setter } from "../viewer/dom.js";
import { boxOf, indexOfHighest } from "../viewer/grid.js";
import { boxLayer, cursorLayer, gridLayer, mapLayer, painter } from "../viewer/layers.js";
import { describeShares } from "../viewer/pair.js";
import { arranged, nameTag, overlay, SIDES, stage } from "../viewer/stage.js";
import { chosenWord } from "../viewer/viewing.js";
import { rivalBars, VECTOR_NAMES, vectorBars } from "../viewer/word_panels.js";
import { percent, quoted } from "../viewer/wording.js";
import { step, vectorStrip } from "./step.js";

/**
 * @import { PairStepsView, PictureView, RecordView } from "../viewer/api.js"
 * @import { Child, Paint } from "../viewer/dom.js"
 * @import { Grid } from "../viewer/grid.js"
 * @import { Look } from "../viewer/layers.js"
 *
 * @typedef {object} Followed
 * @property {PairStepsView} steps
 * @property {RecordView} record
 * @property {PictureView[]} pictures
 * @property {number[][]} changed
 * @property {Grid} grid
 * @property {{side: number, cell: number}} pointed
 *
 * @typedef {[number, number][][]} Sources For each cell: cells of the other picture, with their weights.
 */

/** @type {Look} */
const CELLS = { style: "cells", opacity: 0.8 };
/** @type {Look} For a map that covers nearly everything. */
const FAINT_CELLS = { style: "cells", opacity: 0.45 };
const FEATURE_REACH = 2; // standard deviations

/** @param {PairStepsView} steps */
export function mvamSteps(steps) {
  const [record] = steps.case.records;
  const { changed, grid } = record;
  if (!changed || !grid) return null;
  const pictures = steps.case.pictures ?? [];
  // At first a thing that stayed is marked, so that the search for its like can be seen to work.
  const firstMatch = record.described.views.matches?.threads?.[0]?.[0] ?? 0;
  const pointed = state.how.mvam.cell ?? { side: 0, cell: firstMatch };
  const followed = { steps, record, pictures, changed, grid, pointed };
  const naming = steps.namings ? [namingStep] : [];
  const all = [cellsStep, similarityStep, movedBackStep, mapsStep, vectorsStep, ...naming, wordsStep];
  return all.map((draw, n) => draw(n + 1, followed));
}

/**
 * A picture on which a cell can be chosen. The choice stays when the pointer leaves.
 * @param {Followed} followed @param {number} side @param {string} description @param {Child} layers
 */
function pointable({ pictures, grid, pointed }, side, description, layers) {
  return overlay(pictures[side], description, layers, {
    grid,
    cell: pointed.side === side ? pointed.cell : null,
    point(cell) {
      if (cell !== null) state.how.mvam.cell = { side, cell };
    },
  });
}

/** @param {Followed} followed @param {(side: number) => [string, Child]} draw Gives a description and layers. */
function bothPictures(followed, draw) {
  return stage(arranged(followed.pictures, false), (side) => {
    const [description, layers] = draw(side);
    return [pointable(followed, side, `${SIDES[side]} picture, ${description}`, layers), nameTag(SIDES[side])];
  });
}

/** @param {Followed} followed @param {number} side @param {string} [text] */
function cursorOn({ pointed, grid }, side, text) {
  return pointed.side === side && cursorLayer(pointed.cell, grid, text);
}

const featureColours = remembered((/** @type {number[][]} */ colours, /** @type {Grid} */ grid) =>
  painter(grid, (cell) => [...colours[cell], 255]),
);

/** @param {number} number @param {Followed} followed */
function cellsStep(number, followed) {
  const { steps, grid, pointed } = followed;
  const { mvam } = state.how;
  const features = steps.features[pointed.side][pointed.cell];
  const words = {
    title: "Cut both pictures into cells",
    text: `A network that was trained on many pictures, the backbone, turns each of ${grid[0]}×${grid[1]} cells into a list of numbers: its features. Cells that look alike get features that are alike, wherever they lie.`,
    equations: /** @type {[string, string][]} */ ([
      ["f_{b} = backbone(before)", ""],
      ["f_{a} = backbone(after)", ""],
    ]),
  };
  /** @type {[boolean, string][]} */
  const views = [
    [false, "What you see"],
    [true, "What the model sees"],
  ];
  const strip = `The first ${features.length} of the marked cell's ${steps.width} features`;
  return step(number, words, [
    bothPictures(followed, (side) => [
      mvam.showsFeatures ? "with each cell in the colour of its features." : "cut into cells.",
      [
        mvam.showsFeatures && h("canvas.blocky", { paint: featureColours(steps.colours[side], grid) }),
        gridLayer(grid),
        cursorOn(followed, side),
      ],
    ]),
    row(
      segments("Cells", views, mvam.showsFeatures, setter(mvam, "showsFeatures")),
      small(mvam.showsFeatures ? "The features' three main axes, as red, green and blue." : "Point at any cell."),
    ),
    h(
      "div",
      null,
      vectorStrip(features, FEATURE_REACH, strip),
      small(`${strip}: purple below their mean, orange above.`),
    ),
  ]);
}

/** One cell's similarity to each of the other picture's. */
const similarities = remembered(
  (/** @type {PairStepsView} */ { similarity }, /** @type {number} */ side, /** @type {number} */ cell) =>
    side === 0 ? similarity[cell] : similarity.map((ofACell) => ofACell[cell]),
);

const weightsAsMap = remembered((/** @type {[number, number][]} */ sources, /** @type {number} */ cells) => {
  const weights = new Array(cells).fill(0);
  for (const [source, weight] of sources) weights[source] = weight;
  return weights;
});

/** @param {number} number @param {Followed} followed */
function similarityStep(number, followed) {
  const { steps, grid, pointed } = followed;
  const { mvam } = state.how;
  const byLooks = similarities(steps, pointed.side, pointed.cell);
  const values = mvam.showsWeights ? weightsAsMap(steps.sources[pointed.side][pointed.cell], byLooks.length) : byLooks;
  const [low, high] = mvam.showsWeights ? [0, 1] : steps.similarityRange;
  const label = mvam.showsWeights ? "share of the match" : "similarity";
  const ticks = [low, (low + high) / 2, high].map((tick) => String(Number(tick.toFixed(2))));
  const scale = { ...state.setup.scales.unchanged, label, low, high, ticks };
  const best = indexOfHighest(values);
  const readout = mvam.showsWeights ? `its match: ${percent(values[best])}` : `most alike: ${values[best].toFixed(2)}`;
  const words = {
    title: "Compare each cell with every cell of the other picture",
    text: "The camera has moved, so a thing is no longer in the same cell. Each cell therefore searches the whole of the other picture for its like. Point at a cell, and the other picture lights up where it is similar.",
    equations: /** @type {[string, string][]} */ ([["E(x, i) = f_{b}(x) · f_{a}(i)", "Eq. 1"]]),
    symbols:
      "x is a cell of before, and i one of after. The same is then done the other way round: that is the mirror in M-VAM's name.",
    departure: [steps.departures.similarity, steps.departures.selection].filter(Boolean).join(" "),
  };
  /** @type {[boolean, string][]} */
  const views = [
    [false, "How alike"],
    [true, "The match it takes"],
  ];
  return step(number, words, [
    bothPictures(followed, (side) =>
      side === pointed.side
        ? ["with one cell marked.", cursorOn(followed, side, "this cell")]
        : [
            `with each cell's ${label} to the marked one; ${readout}.`,
            [mapLayer(values, grid, scale, CELLS), cursorLayer(best, grid, readout)],
          ],
    ),
    row(segments("Similarity", views, mvam.showsWeights, setter(mvam, "showsWeights")), colourBar(scale)),
  ]);
}

/** @param {number} number @param {Followed} followed */
function movedBackStep(number, followed) {
  const { steps, pictures, grid, pointed } = followed;
  const { mvam } = state.how;
  const side = mvam.movedTo;
  const [own, other] = [SIDES[side], SIDES[1 - side]];
  const words = {
    title: "Move the other picture back",
    text: "Each cell takes a blend of the cells that it matched. That rebuilds this picture out of pieces of the other, and undoes the camera's move. What cannot be rebuilt is what changed.",
    equations: /** @type {[string, string][]} */ ([["f_{sb}(x) = Σ_{i} softmax(E(x, i)) · f_{a}(i)", "Eq. 2"]]),
    symbols:
      "Softmax turns scores into shares that sum to 1. The model moves features. To show it, we move the pixels by the same weights.",
  };
  /** @type {[number, string][]} */
  const ways = [
    [0, "Rebuild before"],
    [1, "Rebuild after"],
  ];
  const mosaic = h("canvas", { paint: movedBack(steps.sources[side], grid, pictures[1 - side].url) });
  const weights = weightsAsMap(steps.sources[side][pointed.cell], grid[0] * grid[1]);
  const origin = pointed.side === side && cursorLayer(indexOfHighest(weights), grid);
  const source = [overlay(pictures[1 - side], `${other} picture, as it is.`, origin), nameTag(`${other}, as it is`)];
  const places = [
    [pointable(followed, side, `${own} picture.`, cursorOn(followed, side)), nameTag(own)],
    [
      pointable(followed, side, `${own} picture, rebuilt from the cells of ${other.toLowerCase()}.`, [
        mosaic,
        cursorOn(followed, side),
      ]),
      nameTag(`${other}, moved back`),
    ],
  ];
  return step(number, words, [
    stage(arranged([pictures[side], pictures[side]], false), (place) => places[place]),
    h(
      "div.minor.source",
      null,
      row(
        segments("Direction", ways, side, setter(mvam, "movedTo")),
        small("Point at a cell to see where its pieces came from."),
      ),
      stage(arranged([pictures[1 - side]], false), () => source),
    ),
  ]);
}

/** @param {number[]} values */
function countHigh(values) {
  return values.filter((value) => value > state.setup.scales.changed.level).length;
}

/** @param {number} number @param {Followed} followed */
function mapsStep(number, followed) {
  const { steps, changed, grid, pointed, pictures } = followed;
  const { mvam } = state.how;
  const { scales } = state.setup;
  const words = {
    title: "A cell without a good match has changed",
    text: "A cell is unchanged as far as its best match is good, and changed otherwise. The simple way would be to subtract one picture from the other. Flip the switch to see what that gives under this camera move.",
    equations: /** @type {[string, string][]} */ ([
      ["U(x) = max_{i} σ(a · E(x, i) + b)", "Eq. 3"],
      ["C(x) = 1 − U(x)", "Eq. 4"],
    ]),
    symbols: "U is the unchanged map and C the changed one. σ squeezes a number into 0 to 1; a and b are learned.",
    departure: steps.departures.maps,
  };
  /** @type {[typeof mvam.method, string][]} */
  const methods = [
    ["matching", "Matching"],
    ["features", "Subtract features"],
    ["pixels", "Subtract pixels"],
  ];

  /** @param {number} side @param {string} name @param {number[]} values @param {string} scale */
  function mapOn(side, name, values, scale) {
    const layers = [
      mapLayer(values, grid, scales[scale], scale === "unchanged" ? FAINT_CELLS : CELLS),
      cursorOn(followed, side, values[pointed.cell].toFixed(2)),
    ];
    const description = `${SIDES[side]} picture, ${name}: ${describeShares(values, grid)}`;
    return [pointable(followed, side, description, layers), nameTag(`${SIDES[side]}, ${name}`)];
  }
  /** @param {number} side */
  function differenceOn(side) {
    if (mvam.method === "matching") return mapOn(side, "changed", changed[side], "changed");
    if (mvam.method === "features") return mapOn(side, "subtracted", steps.subtracted, "changed");
    const other = h("img.subtracted", { src: pictures[1 - side].url, alt: "" });
    const description = `${SIDES[side]} picture less the other, pixel by pixel.`;
    return [
      h("div.brightened", null, overlay(pictures[side], description, other)),
      nameTag(`${SIDES[side]}, subtracted`),
    ];
  }
  const matched = changed.map(countHigh);
  const results = {
    matching: `Matching marks ${matched[0]} cells of before and ${matched[1]} of after as changed, out of ${changed[0].length} each.`,
    features: `Subtracting the same features cell by cell leaves ${countHigh(steps.subtracted)} cells above ${scales.changed.level}, where 1 is the difference between two unrelated cells. Matching marks ${matched[0]} and ${matched[1]}.`,
    pixels:
      "Black is where the pixels agree; the rest is shown three times as bright. Every edge that the camera moved shows up.",
  };
  const arrangement = arranged(pictures, false);
  return step(number, words, [
    row(
      segments("Method", methods, mvam.method, setter(mvam, "method")),
      mvam.method !== "pixels" && colourBar(scales.changed),
    ),
    stage(arrangement, differenceOn),
    h("p.small.result", { role: "status" }, results[mvam.method]),
    h(
      "div.minor",
      null,
      stage(arrangement, (side) => mapOn(side, "unchanged", followed.record.unchanged?.[side] ?? [], "unchanged")),
      colourBar(scales.unchanged),
    ),
  ]);
}

const reachOf = remembered((/** @type {PairStepsView} */ { vectors, vectorsOfEmptyMap }) =>
  vectors.map((vector, n) => Math.max(...[...vector, ...vectorsOfEmptyMap[n]].map(Math.abs)) / 2 || 1),
);

/** @param {number} number @param {Followed} followed */
function vectorsStep(number, { steps }) {
  const { mvam } = state.how;
  const words = {
    title: "Pool it all into three vectors",
    text: "The changed map weighs what differs, and the unchanged map what stayed. Pooled over all cells, they leave three lists of numbers, which are all that the decoder gets. The paper adds the pictures' plain means to them, so a change can reach its caption even where the map is dark.",
    equations: /** @type {[string, string][]} */ ([
      ["f_{bb} = f_{sb} ⊙ U", "Eq. 5"],
      ["f_{d} = (f_{b} − f_{sb}) ⊙ C", "Eq. 6"],
      ["h_{bb} = mean(f_{bb} + f_{b})", "Eq. 9"],
      ["h_{db} = mean(f_{d} + f_{b} − f_{a})", "Eq. 10"],
      ["h_{d} = W_{1} [h_{da}, h_{db}] + b_{1}", "Eq. 11"],
    ]),
    symbols: "⊙ multiplies cell by cell. h_{ba} and h_{da} are made alike, with the pictures swapped.",
    departure: steps.departures.vectors,
  };
  /** @type {[boolean, string][]} */
  const views = [
    [false, "For this pair"],
    [true, "Had the map been empty"],
  ];
  const vectors = mvam.showsEmptyMap ? steps.vectorsOfEmptyMap : steps.vectors;
  const strips = vectors.map((vector, n) =>
    h(
      "div",
      null,
      h("b", null, VECTOR_NAMES[n], h("span.symbol", null, "h", h("sub", null, ["d", "bb", "ba"][n]))),
      vectorStrip(vector, reachOf(steps)[n], `The vector for ${VECTOR_NAMES[n]}: ${vector.length} numbers.`),
    ),
  );
  return step(number, words, [
    strips,
    row(
      segments("Vectors", views, mvam.showsEmptyMap, setter(mvam, "showsEmptyMap")),
      small(`${vectors[0].length} numbers each.`),
    ),
  ]);
}

/** @param {number} number @param {Followed} followed */
function namingStep(number, { steps, pictures }) {
  const namings = (steps.namings ?? []).map((naming, n) => ({ ...naming, label: String(n + 1) }));
  const words = {
    title: "Name what changed",
    text: "This step is not in the paper. Another network, SigLIP, looks at a crop around each changed spot, and attends to it by the changed map. It compares what it sees with the names of some hundreds of things, so the model needs no training picture of them.",
    departure: steps.departures.naming,
  };
  if (!namings.length) return step(number, words, small("No single thing has changed here, so none is named."));

  /** @param {number} side */
  function cropsOn(side) {
    const crops = namings.filter((naming) => naming.side === side).map(({ crop, label }) => ({ box: crop, label }));
    const description = `${SIDES[side]} picture, with the crops that were named: ${crops.length}.`;
    return [overlay(pictures[side], description, boxLayer(crops)), nameTag(SIDES[side])];
  }
  const lists = namings.map(({ side, names, label }) =>
    h(
      "div.stack",
      null,
      h("h4", null, `Crop ${label}, of ${SIDES[side].toLowerCase()}`),
      bars(names.map(([name, share]) => ({ name, share }))),
    ),
  );
  return step(number, words, [stage(arranged(pictures, false), cropsOn), h("div.two-columns.wide", null, lists)]);
}

/** @param {number} number @param {Followed} followed */
function wordsStep(number, { steps, record }) {
  const { viewing } = state.how;
  const { position } = chosenWord(viewing, [record]);
  const words = {
    title: "Write the caption, a word at a time",
    text: "For each word the decoder weighs the three vectors, and then gives every word that it knows a probability. It never sees the pictures, so it has no map for each word. Point at a word.",
    equations: /** @type {[string, string][]} */ ([
      ["a_{i} = softmax(W_{3} tanh(h_{i} + h^{1}))", "Eq. 13"],
      ["word ~ softmax(W_{4} h^{2})", "Eq. 15"],
    ]),
    symbols: "h^{1} and h^{2} are the states of two LSTMs (long short-term memories), which remember the words so far.",
    departure: steps.departures.words,
  };
  return step(number, words, [
    captionLine(record, 0, viewing, { chosen: position }),
    noticesOf(record),
    position < record.words.length &&
      h(
        "div.two-columns.wide",
        null,
        h(
          "div.stack",
          null,
          h("h4", null, `What it drew on for ${quoted(record.words[position])}`),
          vectorBars(record, position),
        ),
        h("div.stack", null, h("h4", null, "The likeliest words"), rivalBars(record, position)),
      ),
  ]);
}

// Eq. 2 applied to pixels: each cell is filled with the other picture's cells, in the shares that the model chose.

const CELL_PIXELS = 36;

/** @type {WeakMap<HTMLCanvasElement, Paint>} Decoding takes a moment, in which another picture may be wanted. */
const latest = new WeakMap();

/** @type {(sources: Sources, grid: Grid) => (url: string) => Paint} */
const mosaicOf = remembered((sources, grid) => {
  /** @type {Paint | undefined} */
  let paint;
  return (url) => {
    paint ??= async (canvas) => {
      latest.set(canvas, /** @type {Paint} */ (paint));
      const other = Object.assign(new Image(), { src: url });
      await other.decode();
      if (latest.get(canvas) === paint) drawMosaic(canvas, other, sources, grid);
    };
    return paint;
  };
});

/** @param {Sources} sources @param {Grid} grid @param {string} url The other picture's. */
function movedBack(sources, grid, url) {
  return mosaicOf(sources, grid)(url);
}

/** @param {HTMLCanvasElement} canvas @param {HTMLImageElement} other @param {Sources} sources @param {Grid} grid */
function drawMosaic(canvas, other, sources, grid) {
  canvas.height = CELL_PIXELS * grid[0];
  canvas.width = CELL_PIXELS * grid[1];
  const context = canvas.getContext("2d");
  if (!context) return;
  sources.forEach((ofACell, cell) => {
    // Laying each over those before it, at its share of the weight so far, gives their weighted mean.
    let soFar = 0;
    for (const [source, weight] of ofACell.filter(([, share]) => share > 0)) {
      soFar += weight;
      context.globalAlpha = weight / soFar;
      context.drawImage(other, ...areaOf(source, grid, other), ...areaOf(cell, grid, canvas));
    }
  });
}

/**
 * @param {number} cell @param {Grid} grid @param {{width: number, height: number}} size
 * @returns {[number, number, number, number]} Left, top, width and height, in pixels.
 */
function areaOf(cell, grid, { width, height }) {
  const [left, top] = boxOf(cell, grid);
  return [left * width, top * height, width / grid[1], height / grid[0]];
}
