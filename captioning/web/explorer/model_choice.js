// The line above a caption: who says it, and the way to other models.

import { AUTOMATIC, state } from "../state.js";
import { button, menu } from "../viewer/controls.js";
import { h } from "../viewer/dom.js";
import { changeSettings, intended, isCached } from "./questions.js";

/**
 * @import { OfferedModel, RecordView } from "../viewer/api.js"
 * @import { Explorer } from "../state.js"
 */

/** @param {Explorer} explorer @param {RecordView[]} records @param {number} index */
export function modelHeading(explorer, records, index) {
  const record = records[index];
  const isPair = explorer.pictures.length === 2;
  const isAlone = records.length === 1;
  const offered = state.setup.models.filter(({ pictures }) => pictures.includes(explorer.pictures.length));
  const shown = records.map(({ name }) => name);
  const wanted = intended(explorer).models;
  // The first may stay automatic, and a companion with it, so that other pictures get the models that suit them.
  const names = wanted.length === shown.length ? wanted : [wanted[0], ...shown.slice(1)];
  /** @param {string[]} models */
  const use = (models) => changeSettings(explorer, { models });

  /** @type {[string, string][]} */
  const options = offered
    .filter(({ name }) => name === record.name || !shown.includes(name))
    .map(({ name, title }) => [name, title]);
  const isAutomatic = index === 0 && names[0] === AUTOMATIC;
  if (index === 0 && isPair) options.unshift([AUTOMATIC, "Automatic: whichever suits the pictures"]);
  const chosen = names[index] === AUTOMATIC && !(isAutomatic && isPair) ? record.name : names[index];
  const picker = menu(index ? `Compared model ${index}` : "Model", options, chosen, (name) =>
    use(names.with(index, name)),
  );

  const next = nextToCompare(shown, offered);
  const canAdd = index === records.length - 1 && records.length < state.setup.limits.models;
  return [
    h("span.model-picker", null, h("b", { "aria-hidden": true }, record.title, h("span.icon.down")), picker),
    record.description && h("span.spelt-out", null, record.description),
    isCached(explorer) &&
      h("span.badge", { title: "The same model gave it earlier. Its backbone is not loaded yet." }, "stored answer"),
    h("span.spacer"),
    canAdd &&
      next &&
      button(isAlone ? "+ Compare a model" : "+ Another", () => use([...names, next]), { class: "quiet" }),
    !isAlone &&
      button("✕", () => use((index ? names : shown).toSpliced(index, 1)), {
        class: "quiet",
        "aria-label": `Stop comparing ${record.title}`,
      }),
  ];
}

/**
 * A model that fits the pictures, if one is left. Ours are each for one kind of picture, so none for another is offered.
 * @param {string[]} shown @param {OfferedModel[]} offered
 */
function nextToCompare(shown, offered) {
  const oursByKind = Object.values(state.setup.suited);
  const fitting = oursByKind.find((names) => names.some((name) => shown.includes(name)));
  const hasCompanion = shown.length === 1 && offered.find(({ name }) => name === shown[0])?.companion;
  if (!fitting || hasCompanion) return AUTOMATIC;
  const theirs = offered.map(({ name }) => name).filter((name) => !oursByKind.flat().includes(name));
  return [...fitting, ...theirs].find((name) => !shown.includes(name));
}
