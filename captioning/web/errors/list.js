// The filter, and one page of the ranked cases with their maps: a grid, or a list beside the open case.

import { LARGEST_SEED } from "../demo/noise.js";
import { popUp } from "../parts.js";
import { state } from "../state.js";
import { flags, markedWords, verdictBadge } from "../viewer/caption.js";
import { button, row, small, wholeNumber } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { boxLayer, sideLayer } from "../viewer/layers.js";
import { describeShares } from "../viewer/pair.js";
import { describeWord } from "../viewer/photo.js";
import { arranged, nameTag, overlay, SIDES, stage } from "../viewer/stage.js";
import { percent, quoted } from "../viewer/wording.js";
import { noteOn } from "./notes.js";
import { changeFilter, toggleFacets } from "./ranking.js";
import { FACET_NAMES, narrowing, valueName } from "./slices.js";

/** @import { Ranking, Row } from "../viewer/api.js" */

const LARGEST_SAMPLE = 1e6;
const MOST_REASONS = 2;

/** @param {Ranking | null} ranking */
export function filterBar(ranking) {
  const { errors } = state;
  const { filter, ticked } = errors;
  const search = h("input", {
    type: "search",
    placeholder: "A word, or a case's id",
    "aria-label": "A word, or a case's id",
    value: filter.word,
    oninput: (event) => changeFilter({ word: event.currentTarget.value }),
  });
  /** @param {string} text @param {() => void} remove */
  const chip = (text, remove) =>
    button(`${text} ✕`, remove, { key: text, class: "chip on", "aria-label": `Clear ${text}` });
  const facets = Object.entries(filter.facets).filter(([facet, value]) => facet !== "verdict" || value !== "wrong");
  return h(
    "div.row.filters",
    null,
    search,
    h("button.button", narrowing({ verdict: "wrong" }), "Only mistakes"),
    popUp("Random sample", "Sample", () => [
      wholeNumber("Cases", [0, LARGEST_SAMPLE], filter.sample, (sample) => changeFilter({ sample })),
      wholeNumber("Seed", [0, LARGEST_SEED], filter.seed, (seed) => changeFilter({ seed })),
      small(
        "So many cases, drawn at random from those that pass the filter. What you choose next narrows the sample. 0 takes all.",
      ),
    ]),
    facets.map(([facet, value]) =>
      chip(`${FACET_NAMES[facet] ?? facet}: ${valueName(facet, value)}`, () => toggleFacets({ [facet]: value })),
    ),
    filter.sample > 0 && chip(`Sample of ${filter.sample}`, () => changeFilter({ sample: 0 })),
    ticked.length > 0 && chip(`${ticked.length} ticked`, () => setter(errors, "ticked")([])),
    h("span.spacer"),
    ranking && pager(ranking),
  );
}

/** @param {Ranking} ranking */
function pager({ page, pageSize, rows, summary }) {
  const { errors } = state;
  const first = page * pageSize;
  /** @param {number} step */
  const turn = (step) => () => Object.assign(errors, { page: page + step, seeksCase: false });
  const position = rows.length ? `${first + 1}–${first + rows.length} of ${summary.cases}, worst first` : "0 cases";
  const hasBoxes = rows.some(({ boxes }) => boxes.flat().length);
  return row(
    hasBoxes && h("span.small", null, "Yellow line: the model's map. Dashed box: the truth."),
    h("span.small", { role: "status", "aria-label": "Cases listed" }, position),
    button("←", turn(-1), { enabled: page > 0, "aria-label": "Previous page" }),
    button("→", turn(1), { enabled: first + pageSize < summary.cases, "aria-label": "Next page" }),
  );
}

/** @param {Ranking} ranking */
export function caseList({ rows }) {
  if (!rows.length) return h("p.card.nothing", null, "No case passes the filter.");
  return h("ul.cases", { "aria-label": "Cases" }, rows.map(listedCase));
}

/** @param {Row} found */
function listedCase(found) {
  const { errors } = state;
  const isOpen = found.id === errors.caseId;
  const isTicked = errors.ticked.includes(found.id);
  function toggleTick() {
    errors.ticked = isTicked ? errors.ticked.filter((id) => id !== found.id) : [...errors.ticked, found.id];
  }
  const numbers = [
    found.id,
    found.CIDEr !== null && `CIDEr ${found.CIDEr.toFixed(0)}`,
    found.doubt !== null && `judge's doubt ${percent(found.doubt)}`,
    found.confidence !== null && `model ${percent(found.confidence)} sure`,
  ];
  const tags = noteOn(found.noteKey).tags.map((tag) => h("span.badge.tag", null, tag));
  const theirs = found.compared?.warnings.filter((warning) => !found.warnings.includes(warning)) ?? [];
  const warnings = [...found.warnings, ...theirs.map((warning) => `${found.compared?.title}: ${warning}`)];
  const isJudgeable = found.outcome !== "not judged" || found.reference !== null || found.wasLookedAt;
  const warned = found.warnings.length > 0 && h("span.badge.tag", null, "warned");
  return h(
    "li.card.listed",
    { key: found.id, class: isOpen && "open" },
    thumbnails(found),
    h(
      "button.opener",
      { type: "button", "aria-current": isOpen, onclick: () => setter(errors, "caseId")(found.id) },
      found.words.length ? markedWords(found) : "(an empty caption)",
    ),
    found.compared && small(h("b", null, `${found.compared.title}: `), found.compared.caption),
    warnings.map((warning) => h("p.small.detail.warning", null, warning)),
    found.outcome !== "right" && isJudgeable && h("p.small.detail", null, briefReason(found)),
    found.reference && h("p.small.detail", null, h("b", null, "Reference: "), found.reference),
    h("div.badges", null, isJudgeable && verdictBadge(found), flags(found), changeOfOutcome(found), warned, tags),
    h("p.small.numbers", null, numbers.filter(Boolean).join(" · ")),
    h(
      "label.ticker",
      null,
      h("input", { type: "checkbox", "aria-label": `Tick ${found.id}`, checked: isTicked, onchange: toggleTick }),
    ),
    isOpen && h("span", { created: revealInList }),
  );
}

/**
 * Of a caption with many wrong words, the reason for one that is in view.
 * @param {Row} found
 */
function briefReason({ reason, reasons, marks, shownWords }) {
  const every = new Set(reasons.filter((_, position) => marks[position] === false));
  const inView = shownWords.find((position) => position !== null && marks[position] === false) ?? null;
  if (every.size <= MOST_REASONS || inView === null) return reason;
  return `${reasons[inView]} There are ${every.size - 1} more mistakes.`;
}

/** @param {Row} found */
function changeOfOutcome({ compared }) {
  return compared && ["fixed", "broken"].includes(compared.outcome) && h("span.badge.tag", null, compared.outcome);
}

/**
 * Only the list scrolls: the open case must stay where it is.
 * @param {HTMLElement} marker
 */
function revealInList(marker) {
  const item = marker.closest("li");
  const list = item?.parentElement;
  if (item && list) list.scrollTo({ top: item.offsetTop - (list.clientHeight - item.offsetHeight) / 2 });
}

/** @param {Row} found */
function thumbnails({ thumbnails: pictures, map, boxes }) {
  if (!pictures.length) return small("Its pictures are gone.");
  const { scales } = state.setup;
  const look = state.errors.explorer.viewing;
  return stage(arranged(pictures, false), (side) => {
    if (!map) return overlay(pictures[side], pictures.length === 2 ? `${SIDES[side]} picture.` : "The photo.", null);
    const { word, grid } = map;
    const values = map.cells[side];
    const description = word
      ? describeWord(word, values, grid)
      : `${SIDES[side]} picture, with its changed map: ${describeShares(values, grid)}`;
    const layer = sideLayer(map.cells, side, grid, word ? scales.attention : scales.changed, look);
    return [
      overlay(pictures[side], description, [layer, look.showsBoxes && boxLayer(boxes[side])]),
      word && nameTag(quoted(word)),
    ];
  });
}
