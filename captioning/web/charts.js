// Small line charts, as SVG.

import { small } from "./viewer/controls.js";
import { h } from "./viewer/dom.js";
import { counted } from "./viewer/wording.js";

/**
 * @import { DeletionCurves } from "./viewer/api.js"
 * @typedef {object} Chart
 * @property {string} description
 * @property {string} across What the horizontal axis shows.
 * @property {string} up
 * @property {(string | number)[]} labels One for each point.
 * @property {number} top
 * @property {{values: number[], kind: string}[]} lines
 * @property {{point: number, value: number, kind: string, onclick?: () => void}[]} [dots]
 */

const [WIDTH, HEIGHT] = [400, 190];
const MARGIN = { left: 46, right: 12, top: 10, bottom: 38 };
const INSET = 12; // keeps the first point off the axis
const DOT_RADIUS = 5;
const TOP_CELLS = 10; // the point of a deletion curve that is put into words

/** @param {Chart} chart */
export function lineChart({ description, across, up, labels, top, lines, dots = [] }) {
  const floor = HEIGHT - MARGIN.bottom;
  const step = (WIDTH - MARGIN.left - MARGIN.right - 2 * INSET) / (labels.length - 1);
  /** @param {number} point */
  const x = (point) => MARGIN.left + INSET + point * step;
  /** @param {number} value */
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);
  return h(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    [0, top / 2, top].map((tick) => [
      h("line", { x1: MARGIN.left, x2: WIDTH - MARGIN.right, y1: y(tick), y2: y(tick) }),
      h("text.end", { x: MARGIN.left - 6, y: y(tick) }, String(tick)),
    ]),
    labels.map((label, point) => h("text", { x: x(point), y: floor + 13 }, String(label).replace("-", "−"))),
    h("text", { x: (MARGIN.left + WIDTH) / 2, y: HEIGHT - 8 }, across),
    h("text", { x: -y(top / 2), y: 8, transform: "rotate(-90)" }, up),
    lines.map(({ values, kind }) =>
      h(`polyline.${kind}`, { points: values.map((value, point) => `${x(point)},${y(value)}`).join(" ") }),
    ),
    dots.map(({ point, value, kind, onclick }) =>
      h("circle", { class: kind, cx: x(point), cy: y(value), r: DOT_RADIUS, onclick }),
    ),
  );
}

/** @param {string} title @param {DeletionCurves | string} curves A text says why there are none. */
export function deletionChart(title, curves) {
  if (typeof curves === "string") return small(`${title}: ${curves}`);
  const point = curves.deleted.indexOf(TOP_CELLS);
  const [whole, top, control] = [curves.top[0], curves.top[point], curves.random[point]].map((value) =>
    value?.toFixed(2),
  );
  const controlName = curves.control === "moved" ? "with those ten moved elsewhere" : "without ten random ones";
  const result = `The words' probability goes from ${whole} to ${top} without the ten top cells (solid), and to ${control} ${controlName} (dashed).`;
  const lines = [
    { values: curves.random, kind: "control" },
    { values: curves.top, kind: "main" },
  ];
  return h(
    "div.stack",
    null,
    h("h3", null, title),
    lineChart({
      description: result,
      across: "cells deleted",
      up: "probability",
      labels: curves.deleted,
      top: 1,
      lines,
    }),
    small(point >= 0 && result, ` Mean of ${counted(curves.maps, "map")} from ${counted(curves.cases, "case")}.`),
  );
}
