// Where does it fail? The groups of cases that a search of the run has found, each of which opens its cases.

import { statusOf } from "../parts.js";
import { follow, fresh } from "../server.js";
import { state } from "../state.js";
import { button, row, small } from "../viewer/controls.js";
import { h, setter } from "../viewer/dom.js";
import { aboutTheSearch, findingContent } from "../viewer/summary.js";
import { counted } from "../viewer/wording.js";
import { countedNotes } from "./notes.js";
import { changeFilter, isNarrowedTo, shownRun } from "./ranking.js";

/** @import { Findings, FindingView } from "../viewer/api.js" */

const LEADING = 3;

export function followFindings() {
  const { findings, filter, run, embeddedRun } = state.errors;
  const { model, against } = filter;
  follow(findings, shownRun() && { run, model, against, embeds: embeddedRun === run, notes: verdictsAlone() });
}

/** A tag changes no finding. */
function verdictsAlone() {
  const overruled = Object.entries(countedNotes()).filter(([, { verdicts }]) => Object.keys(verdicts ?? {}).length);
  return Object.fromEntries(overruled.map(([key, { verdicts }]) => [key, { tags: [], text: "", verdicts }]));
}

export function findingsPanel() {
  const { findings, showsAllFindings } = state.errors;
  const reply = fresh(findings);
  const shown = reply?.findings.slice(0, showsAllFindings ? undefined : LEADING) ?? [];
  return h(
    "section.stack.where-it-fails",
    { "aria-label": "Where does it fail?" },
    row(h("h3", null, "Where does it fail?"), statusOf(findings, "Searching the run…"), reply && furtherSteps(reply)),
    shown.length > 0 && h("ul.findings", null, shown.map(listedFinding)),
  );
}

/** @param {Findings} reply */
function furtherSteps(reply) {
  const { errors } = state;
  const count = reply.findings.length;
  const toggle = () => setter(errors, "showsAllFindings")(!errors.showsAllFindings);
  const embed = () => setter(errors, "embeddedRun")(errors.run);
  return [
    small(aboutTheSearch(reply)),
    count > LEADING && button(errors.showsAllFindings ? "Fewer" : `All ${count} findings`, toggle, { class: "chip" }),
    reply.picturesLeftOut > 0 &&
      button(`Search ${counted(reply.picturesLeftOut, "picture")} too`, embed, { class: "chip" }),
  ];
}

/** @param {FindingView} found */
function listedFinding(found) {
  const group = { group: found.name };
  const isOpen = isNarrowedTo(group);
  // Any other filter is dropped, so that the list holds the very cases that the sentence counts.
  const against = found.against || state.errors.filter.against;
  const open = () => changeFilter({ facets: isOpen ? {} : group, word: "", sample: 0, against });
  return h(
    "li",
    { key: `${found.kind} ${found.name} ${found.against}` },
    h("button.found", { type: "button", "aria-pressed": isOpen, onclick: open }, findingContent(found)),
  );
}
