// For a model that has several map methods: the chosen word under each of them, side by side.

import { statusOf } from "../parts.js";
import { follow, fresh } from "../server.js";
import { keyOf, newFetched, state } from "../state.js";
import { button, field, row, small, tick } from "../viewer/controls.js";
import { h, remembered, setter } from "../viewer/dom.js";
import { indexOfHighest, placeInWords } from "../viewer/grid.js";
import { mapLayer, sideLayer } from "../viewer/layers.js";
import { describeWord } from "../viewer/photo.js";
import { overlay, SIDES } from "../viewer/stage.js";
import { chosenWord } from "../viewer/viewing.js";
import { quoted } from "../viewer/wording.js";
import { changeSettings, requestFor } from "./questions.js";

/**
 * @import { RecordView } from "../viewer/api.js"
 * @import { Viewer } from "../viewer/viewer.js"
 * @import { Explorer } from "../state.js"
 */

const ATTENTION = "attention";
const OCCLUSION = "occlusion";
const PIXELS = "pixel-occlusion";
const SLOW = [OCCLUSION, PIXELS]; // each takes fifty passes, so it waits to be asked for
/** @type {Record<string, string>} */
const TITLES = {
  "activation-attention": "Activation × attention",
  readback: "Readback",
  "gradient-attention": "Gradient × attention",
  attention: "Attention",
  occlusion: "Occlusion",
  "token-activation": "Token activation",
  "pixel-occlusion": "Covered pixels",
  "": "Its own map",
};

const mapsFor = remembered((/** @type {Explorer} */ _) => newFetched("named_maps"));

/**
 * The first shown model that has a choice.
 * @param {Explorer} explorer
 */
function chooser({ view }) {
  for (const [index, record] of (view?.records ?? []).entries()) {
    const methods = state.setup.models.find(({ name }) => name === record.name)?.maps ?? [];
    if (record.words.length && methods.length > (record.grid ? 1 : 0)) return { index, record, methods };
  }
  return null;
}

/**
 * Until some are typed, those of the map that is shown above, which a link may have named.
 * @param {Explorer} explorer
 */
function chosenLayers({ mapChoice, question }) {
  const [method, layers = ""] = question.map.split(":");
  return mapChoice.layers ?? (method === ATTENTION ? layers : "");
}

/**
 * If attention is the map that is shown above, that one follows too.
 * @param {Explorer} explorer @param {string} layers
 */
function chooseLayers(explorer, layers) {
  explorer.mapChoice.layers = layers;
  const [method] = explorer.question.map.split(":");
  if (method === ATTENTION) changeSettings(explorer, { map: layers ? `${ATTENTION}:${layers}` : ATTENTION });
}

/**
 * Covering pixels takes minutes, so it is asked for picture by picture.
 * @param {Explorer} explorer @param {string} method One of the slow ones.
 */
function isWanted({ mapChoice, question }, method) {
  return method === OCCLUSION ? mapChoice.hasOcclusion : mapChoice.coveredFor === keyOf(question.subject);
}

/** @param {Explorer} explorer */
function offerOfAMap(explorer) {
  if (explorer.question.subject.run) return null;
  return row(
    button("Make a map by covering pixels", () => changeSettings(explorer, { map: PIXELS })),
    small("It is slow: the model is asked fifty times for each picture."),
  );
}

/** @param {Explorer} explorer */
export function followNamedMaps(explorer) {
  const shown = chooser(explorer);
  // While an edit is on its way, the model's one queue is better spent on that.
  if (!shown || explorer.pending.length) return follow(mapsFor(explorer), null);
  const layers = chosenLayers(explorer);
  const names = shown.methods
    .filter(
      (name) =>
        !SLOW.includes(name) || isWanted(explorer, name) || name === (explorer.question.map || shown.methods[0]),
    )
    .map((name) => (name === ATTENTION && layers ? `${name}:${layers}` : name));
  const request = { ...requestFor(explorer.question), model: shown.record.name, names };
  follow(mapsFor(explorer), shown.record.grid && names.length > 1 ? request : null);
}

/** @param {Explorer} explorer @param {Viewer} viewer */
export function namedMaps(explorer, viewer) {
  const shown = chooser(explorer);
  if (!shown) return null;
  const { index, record, methods } = shown;
  if (!record.grid) return offerOfAMap(explorer);
  const { mapChoice, question } = explorer;
  const word = chosenWord(viewer.viewing, viewer.view.records);
  const { position } = word.record === index ? word : chosenWord({ ...viewer.viewing, word: null }, [record]);

  const made = Object.entries(fresh(mapsFor(explorer))?.records ?? {}).filter(([, own]) => own.grid);
  const columns = (made.length > 1 ? made : []).map(([name, own]) => {
    const [method, layers] = name.split(":");
    const title = `${TITLES[method] ?? method}${layers ? `, layers ${layers}` : ""}`;
    const isInUse = name === (question.map || methods[0]);
    const use = () => changeSettings(explorer, { map: name });
    return h(
      "div.method",
      { role: "group", "aria-label": title },
      h("b", null, title),
      h("div.maps", null, mapsOf(own, position, viewer)),
      small(own.mapMethod),
      !question.subject.run && button(isInUse ? "Shown above" : "Show above", use, { enabled: !isInUse }),
    );
  });

  const layers = h("input", {
    type: "text",
    placeholder: "all",
    value: chosenLayers(explorer),
    onchange: (event) => chooseLayers(explorer, event.currentTarget.value.trim().replace(/^all$/i, "")),
  });
  const subject = record.spatial ? quoted(record.words[position]) : "the answer";
  return h(
    "section.named-maps.stack",
    { "aria-label": "The maps side by side" },
    columns.length > 0 && h("h3", null, `Each method's map of ${subject}`),
    h("div.methods", null, columns),
    statusOf(mapsFor(explorer), "Making the maps…"),
    row(
      methods.includes(ATTENTION) && field("Attention's layers (1-2)", layers),
      methods.includes(OCCLUSION) &&
        tick("Add occlusion (slow)", mapChoice.hasOcclusion, setter(mapChoice, "hasOcclusion")),
      methods.includes(PIXELS) &&
        question.map !== PIXELS &&
        tick("Add covered pixels (slowest)", isWanted(explorer, PIXELS), (isOn) =>
          setter(mapChoice, "coveredFor")(isOn ? keyOf(question.subject) : ""),
        ),
      question.map === PIXELS &&
        methods[0] !== PIXELS &&
        button("Stop covering pixels", () => changeSettings(explorer, { map: "" })),
    ),
    columns.length > 0 &&
      small("They often disagree. “Test the map” checks the one that is shown above, on this picture."),
  );
}

/** @param {RecordView} record @param {number} position @param {Viewer} viewer */
function mapsOf({ spatial, changed, grid, words }, position, { pictures, scales, viewing }) {
  if (!grid) return null;
  if (spatial?.[position]) {
    const layer = mapLayer(spatial[position], grid, scales.attention, viewing);
    return overlay(pictures[0], describeWord(words[position], spatial[position], grid), layer);
  }
  return changed?.map((map, side) => {
    const description = `${SIDES[side]} picture, with a map that peaks at the ${placeInWords(indexOfHighest(map), grid)}.`;
    return overlay(pictures[side], description, sideLayer(changed, side, grid, scales.changed, viewing));
  });
}
