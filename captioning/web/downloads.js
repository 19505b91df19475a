// Figures, tables and reports to save. Each click is a download of its own, however quickly the next one follows.

import { taskStatus } from "./parts.js";
import { perform } from "./server.js";
import { newTask, state } from "./state.js";
import { button, field, menu, row, small, tick, wholeNumber } from "./viewer/controls.js";
import { h, setter } from "./viewer/dom.js";

/**
 * @import { Download, FigureOptions } from "./viewer/api.js"
 * @import { Viewing } from "./viewer/viewing.js"
 */

/** @type {[string, string][]} */
export const FIGURE_FORMATS = [
  ["png", "PNG"],
  ["svg", "SVG"],
  ["pdf", "PDF"],
  ["npz", "Arrays"],
];
const MOST_COLUMNS = 80;
const LINK_LIFETIME_MILLISECONDS = 60_000;

/** @param {string} name @param {BlobPart} content */
export function saveFile(name, content) {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(new Blob([content]));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), LINK_LIFETIME_MILLISECONDS);
}

/** @param {[string, string][]} formats @param {(format: string) => Promise<Download>} fetchFile */
export function downloadButtons(formats, fetchFile) {
  /** @param {string} format @param {string} label */
  function download(format, label) {
    const task = { ...newTask(), format };
    state.downloads = [...state.downloads.filter(({ isRunning }) => isRunning), task];
    perform(task, `Making the ${label}…`, async () => {
      const { name, base64 } = await fetchFile(format);
      saveFile(
        name,
        Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)),
      );
      return "";
    });
  }
  return [
    row(formats.map(([format, label]) => button(label, () => download(format, label)))),
    state.downloads.filter((task) => formats.some(([format]) => format === task.format)).map(taskStatus),
  ];
}

/**
 * The figure's layout, with the style that is on the page.
 * @param {Viewing} viewing
 * @returns {FigureOptions}
 */
export function figureOptions({ style, opacity, showsBoxes }) {
  return {
    ...state.figure,
    words: tileWords(),
    style,
    opacity,
    boxes: showsBoxes,
  };
}

/** Null leaves the choice to the figure. */
function tileWords() {
  const typed = state.figureWords.trim();
  if (typed === "all") return "all";
  return typed === "none" ? [] : typed.match(/[^\s,]+/g);
}

/** @param {boolean} isOfPhotos */
export function figureLayout(isOfPhotos) {
  const { figure } = state;
  /** @param {string} label @param {"columns" | "rows"} name */
  const count = (label, name) =>
    wholeNumber(label, [0, MOST_COLUMNS], figure[name] ?? 0, (value) => setter(figure, name)(value || null));
  /** @type {["one" | "two", string][]} */
  const widths = [
    ["two", "two columns of a paper"],
    ["one", "one column"],
  ];
  const words = h("input", {
    type: "text",
    placeholder: "all; none; or dog, ball",
    value: state.figureWords,
    oninput: (event) => setter(state, "figureWords")(event.currentTarget.value),
  });
  return [
    h("h3", null, "Figure layout"),
    field("Width", menu("Width", widths, figure.width ?? "two", setter(figure, "width"))),
    row(count("Columns", "columns"), count("Rows", "rows"), small("0 is automatic")),
    isOfPhotos && field("Words with a tile", words),
    isOfPhotos && state.figureWords.trim() && small("A word that no caption has is passed over."),
    row(
      tick("Case ids", Boolean(figure.ids), setter(figure, "ids")),
      tick("The truth", Boolean(figure.truth), setter(figure, "truth")),
    ),
  ];
}
