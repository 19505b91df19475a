// A photo or a pair on the page: set in a frame as large as its place allows, with cells that can be pointed at.

import { h, isNarrow } from "./dom.js";
import { cellAt, cellIn, cellsAlong, rowAndColumn } from "./grid.js";
import { placedAt } from "./layers.js";

/**
 * @import { PictureView } from "./api.js"
 * @import { Attributes, Child } from "./dom.js"
 * @import { Box, Grid, Point } from "./grid.js"
 * @typedef {{aspect: number, boxes: Box[]}} Arrangement Each picture's box is given in shares of the frame.
 *
 * @typedef {object} Brush
 * @property {(cells: number[]) => void} extend
 * @property {() => void} finish
 * @property {() => void} cancel
 *
 * @typedef {object} Pointing
 * @property {Grid} grid
 * @property {number | null} cell The one that is pointed at now.
 * @property {(cell: number | null) => void} point
 * @property {(cell: number) => void} [pick]
 * @property {Brush} [brush] While there is one, it takes the place of `pick`.
 */

export const SIDES = ["Before", "After"];
const GAP = 0.025; // between two pictures, as a share of the side that they have in common
const GAP_FOR_A_NAME = 0.1; // on a phone, a name stands over its picture
const MAIN_BUTTON = 0;
/** @type {Record<string, [number, number] | undefined>} */
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** @type {WeakMap<Element, Point>} Where the stroke on each overlay has got to. */
const strokeEnds = new WeakMap();

/** @param {PictureView[]} pictures @param {boolean} isStacked @returns {Arrangement} */
export function arranged(pictures, isStacked) {
  const gap = isStacked && isNarrow() ? GAP_FOR_A_NAME : GAP;
  const lengths = pictures.map(({ aspect }) => (isStacked ? 1 / aspect : aspect));
  const total = lengths.reduce((sum, length) => sum + gap + length);
  /** @type {Box[]} */
  const boxes = lengths.map((length, side) => {
    const start = side === 0 ? 0 : 1 - length / total;
    const end = start + length / total;
    return isStacked ? [0, start, 1, end] : [start, 0, end, 1];
  });
  return { aspect: isStacked ? 1 / total : total, boxes };
}

/**
 * Upright pictures stay side by side even where room is short: stacked, they would be smaller still.
 * @param {PictureView[]} pictures
 */
export function areWide(pictures) {
  return pictures.every(({ aspect }) => aspect >= 1);
}

/**
 * @param {Arrangement} arrangement
 * @param {(side: number) => Child} pictureAt
 * @param {Child} [across] Is laid over the whole frame.
 */
export function stage({ aspect, boxes }, pictureAt, across) {
  const places = boxes.map((box, side) => h("div.place", { style: placedAt(box) }, pictureAt(side)));
  return h("div.stage", { style: `--aspect:${aspect}` }, h("div.frame", null, places, across));
}

/** @param {string} text */
export function nameTag(text) {
  return h("span.name-tag", { "aria-hidden": true }, text);
}

// A picture with layers over it, whose cells can be pointed at, picked and painted, by mouse, finger or key.

/**
 * @param {PictureView} picture
 * @param {string} description What someone who cannot see it needs to know.
 * @param {Child} layers
 * @param {Pointing} [pointing]
 */
export function overlay(picture, description, layers, pointing) {
  const attributes = {
    role: "img",
    "aria-label": pointing ? `${description} The arrow keys move over its cells.` : description,
    style: `aspect-ratio:${picture.aspect}`,
    ...(pointing && listeners(pointing)),
  };
  return h(
    "div.overlay",
    attributes,
    picture.url && h("img", { src: picture.url, alt: "", draggable: "false" }),
    layers,
  );
}

/** @param {Pointing} pointing @returns {Attributes} */
function listeners(pointing) {
  const { grid, point, pick, brush } = pointing;
  return {
    tabindex: 0,
    class: brush && "painting",
    onpointerdown(event) {
      const place = placeOf(event);
      point(cellAt(place, grid));
      if (!brush || event.button !== MAIN_BUTTON || !event.isPrimary) return;
      event.currentTarget.setPointerCapture(event.pointerId);
      strokeEnds.set(event.currentTarget, place);
      brush.extend([cellAt(place, grid)]);
    },
    onpointermove(event) {
      const place = placeOf(event);
      const last = strokeEnds.get(event.currentTarget);
      point(cellAt(place, grid));
      if (!last || !event.isPrimary) return;
      strokeEnds.set(event.currentTarget, place);
      brush?.extend(cellsAlong(last, place, grid));
    },
    onpointerup(event) {
      if (strokeEnds.delete(event.currentTarget)) brush?.finish();
    },
    onpointercancel(event) {
      if (strokeEnds.delete(event.currentTarget)) brush?.cancel();
    },
    onpointerleave(event) {
      if (event.pointerType !== "touch") point(null); // a finger leaves as it lifts, and its cell's value must stay
    },
    onclick(event) {
      if (!brush) pick?.(cellAt(placeOf(event), grid));
    },
    onfocus(event) {
      if (event.currentTarget.matches(":focus-visible")) point(pointing.cell ?? cellAt([0.5, 0.5], grid));
    },
    onblur: () => point(null),
    onkeydown: (event) => useKey(event, pointing),
  };
}

/** @param {KeyboardEvent} event @param {Pointing} pointing */
function useKey(event, { grid, cell, point, pick, brush }) {
  const current = cell ?? cellAt([0.5, 0.5], grid);
  const step = STEPS[event.key];
  if (step) {
    const [row, column] = rowAndColumn(current, grid);
    point(cellIn(row + step[0], column + step[1], grid));
  } else if (event.key !== "Enter" && event.key !== " ") {
    return;
  } else if (brush) {
    brush.extend([current]);
    brush.finish();
  } else {
    pick?.(current);
  }
  event.preventDefault();
}

/** @param {MouseEvent & {currentTarget: Element}} event @returns {Point} */
function placeOf(event) {
  const area = event.currentTarget.getBoundingClientRect();
  return [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height];
}
