// Drawing on the pictures. Strokes are kept on one grid, whichever model's picture they were made on.

import { cellAt, centreOf } from "../viewer/grid.js";
import { markedLayer } from "../viewer/layers.js";
import { intended } from "./questions.js";
import { can, tryWhatIf } from "./what_ifs.js";

/**
 * @import { RecordView, WhatIf } from "../viewer/api.js"
 * @import { Brush } from "../viewer/overlay.js"
 * @import { BrushName, Explorer, Stroke } from "../state.js"
 */

/** @type {Record<BrushName, {label: string, needs: string, hint: string}>} */
export const BRUSHES = {
  paint: { label: "Paint the map", needs: "changed", hint: "Draw over cells to mark them as changed." },
  erase: { label: "Erase", needs: "changed", hint: "Draw over cells to mark them as unchanged." },
  hide: { label: "Hide cells", needs: "hidden", hint: "Draw over cells to hide them from the model." },
  show: { label: "Show again", needs: "hidden", hint: "Draw over hidden cells to give them back." },
};

/** @param {Explorer} explorer */
export function offeredBrushes(explorer) {
  const names = /** @type {BrushName[]} */ (Object.keys(BRUSHES));
  const hasGrid = explorer.view?.records.some((record) => record.grid);
  return hasGrid ? names.filter((name) => can(explorer, BRUSHES[name].needs)) : [];
}

/**
 * The changed map comes to the front, so that the paint can be seen.
 * @param {Explorer} explorer @param {BrushName | null} name
 */
export function takeBrush(explorer, name) {
  explorer.brush = name;
  if (!name || BRUSHES[name].needs !== "changed") return;
  explorer.viewing.map = "changed";
  if (explorer.viewing.style === "off") explorer.viewing.style = "spotlight";
}

/** @param {Explorer} explorer @param {RecordView} record @param {number} side @returns {Brush | undefined} */
export function brushOn(explorer, record, side) {
  const { brush } = explorer;
  const shownGrid = record.grid;
  if (!brush || !shownGrid || !record.accepts.includes(BRUSHES[brush].needs)) return undefined;
  const grid = intended(explorer).whatIf.grid ?? shownGrid;
  return {
    extend(cells) {
      const first = side * grid[0] * grid[1];
      const reached = cells.map((cell) => first + cellAt(centreOf(cell, shownGrid), grid));
      explorer.stroke = { brush, grid, cells: [...new Set([...(explorer.stroke?.cells ?? []), ...reached])] };
    },
    finish() {
      const { stroke } = explorer;
      explorer.stroke = null;
      if (stroke) tryWhatIf(explorer, "brush", (whatIf) => withStroke(whatIf, stroke), stroke);
    },
    cancel() {
      explorer.stroke = null;
    },
  };
}

/** @param {WhatIf} whatIf @param {Stroke} stroke @returns {WhatIf} */
function withStroke(whatIf, { brush, grid, cells }) {
  if (BRUSHES[brush].needs === "changed") {
    const painted = Object.fromEntries(cells.map((cell) => [cell, brush === "paint" ? 1 : 0]));
    return { ...whatIf, grid, paint: { ...whatIf.paint, ...painted } };
  }
  const others = (whatIf.hidden ?? []).filter((cell) => !cells.includes(cell));
  return { ...whatIf, grid, hidden: brush === "hide" ? [...others, ...cells] : others };
}

/**
 * The stroke under way, and those that the model has yet to answer.
 * @param {Explorer} explorer @param {RecordView} record @param {number} side
 */
export function strokeLayers({ pending, stroke: current }, record, side) {
  return [...pending.map(({ stroke }) => stroke), current].map((stroke) => {
    if (!stroke || !record.accepts.includes(BRUSHES[stroke.brush].needs)) return null;
    const count = stroke.grid[0] * stroke.grid[1];
    const cells = stroke.cells.filter((cell) => Math.floor(cell / count) === side).map((cell) => cell % count);
    return markedLayer(`stroke.${stroke.brush}`, { grid: stroke.grid, cells: [cells] }, 0);
  });
}
