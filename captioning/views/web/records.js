// One model's explanation, drawn. The page and the static report both use these; nothing here makes a request.

const ATTENTION_LABELS = ["the change", "rest, before", "rest, after"];
const FILLER = ["a", "the", "has", "been", "newly", "placed", "is", "to", "on", "in"]; // a case opens on a word of its subject

function markedWord(tag, record, n, attributes) {
  const mark = { true: "right", false: "wrong" }[record.marks[n]] ?? "";
  const title = record.reasons[n] || null;
  return el(`${tag}.word.${mark}`, { title, ...attributes }, record.words[n]);
}

function plainCaption(record) {
  return el("p.caption.minor", null, record.words.map((_, n) => [markedWord("span", record, n), " "]));
}

/** The caption as buttons. Words are selected by position, since one can occur twice. */
class Words {
  constructor(record, onSelect) {
    this.onSelect = onSelect;
    this.buttons = record.words.map((_, n) => {
      const select = () => this.select(n);
      const style = record.probabilities && `--sure:${100 * record.probabilities[n]}%`;
      return markedWord("button", record, n, { style, onpointerenter: select, onfocus: select, onclick: select });
    });
    const onkeydown = (event) => {
      const next = this.buttons[this.selected + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
      if (next) event.preventDefault(), next.focus();
    };
    const attributes = { role: "toolbar", "aria-label": `Caption by ${record.title}`, onkeydown };
    this.node = el("p.caption", attributes, this.buttons.map((button) => [button, " "]));
  }

  select(n) {
    this.selected = n;
    this.buttons.forEach((button, k) => {
      button.setAttribute("aria-pressed", k === n);
      button.tabIndex = k === n ? 0 : -1;
    });
    this.onSelect(n);
  }
}

function verdictLine(record) {
  const flags = [...record.mistakes, record.looked, record.flat && "flat map"].filter(Boolean);
  return flags.map((flag) => el("span.flag", null, flag));
}

/**
 * The verdict with its reason. Where nothing is known to be true, there is nothing to say.
 * @param {{references: string[], change: string, boxes: number[][][]}} view
 * @param {{outcome: string, reason: string}} record
 */
function reasonLine(view, { outcome, reason }) {
  const hasTruth = view.references.length > 0 || view.change || view.boxes.some((boxes) => boxes.length);
  const label = { right: "Right", wrong: "Wrong" }[outcome] ?? "Not judged";
  return (hasTruth || outcome !== "not judged") && el("p.reason.small", null, el("b", null, `${label}. `), reason);
}

function panel(title, symbol, ...content) {
  return el("div.panel", null, el("h4", null, title, symbol && el("span.small", null, ` ${symbol}`)), content);
}

/** The pictures without a map, which would tint the very thing that it points at. */
function plainPictures(view) {
  return view.pictures[0] && el("div.plain-pictures", null, view.pictures.map((src) => el("img", { src, alt: "Without the map", title: "Without the map" })));
}

function rivalsPanel(record, n, continueWith) {
  if (!record.probabilities) return null;
  const rows = [[record.words[n], record.probabilities[n]], ...record.rivals[n].slice(0, 3)];
  const pick = record.accepts.includes("prefix") && continueWith && ((word) => continueWith(record.words.slice(0, n), word));
  return panel(rows.length > 1 ? "The word and its rivals" : "How sure it was", null, bars(rows, pick, "Let the model go on from this word"));
}

/** The first wrong word, or else the one that `interest` rates highest. */
function firstWordToShow(record, interest) {
  const rated = record.words.map((_, n) => interest(n));
  return record.marks.includes(false) ? record.marks.indexOf(false) : rated.indexOf(Math.max(...rated));
}

/** `host` gives scales and look, and may give press(side, cell, grid), release() and continueWith(words, word). */
class ChangeRecord {
  constructor(view, record, host) {
    Object.assign(this, { view, host, isFirst: record === view.records.find(({ grid }) => grid) });
    this.overlays = ["Before", "After"].map((label, side) => {
      const handlers = { point: (cell) => this.point(side, cell), press: (cell) => host.press?.(side, cell, record.grid), release: () => host.release?.() };
      return new Overlay(view.pictures[side], `${label} picture with the map of ${record.title}`, record.grid, handlers);
    });
    this.text = el("div.text");
    const figures = this.overlays.map((overlay, side) => el("figure", null, overlay.node, el("figcaption", null, ["Before", "After"][side])));
    this.node = el("section.record.pair", null, el("div.pictures", null, figures), this.text);
    this.update(record);
  }

  update(record) {
    this.record = record;
    const detail = el("div.detail");
    const words = new Words(record, (n) => {
      const weights = record.attention?.[n].map((weight, k) => [ATTENTION_LABELS[k], weight]);
      fill(detail, rivalsPanel(record, n, this.host.continueWith), weights && panel("What it drew on", "Eq. 13", bars(weights)));
    });
    this.extra = el("div.extra");
    fill(this.text, el("h3", null, record.title, verdictLine(record)), words.node, reasonLine(this.view, record), this.extra, detail, this.isFirst && plainPictures(this.view));
    if (record.words.length) words.select(firstWordToShow(record, (n) => (n > 4 || FILLER.includes(record.words[n]) ? 0 : (record.probabilities?.[n] ?? 1))));
  }

  draw(kind = "changed", changed = this.record.changed, hidden = this.record.hidden ?? [[], []]) {
    const noisy = this.record.perturbed ?? this.record;
    this.shown = changed.map((cells, side) => {
      if (kind === "unchanged") return cells.map((value) => 1 - value);
      if (kind === "difference") return cells.map((value, cell) => noisy.changed[side][cell] - value);
      return kind === "perturbed" ? noisy.changed[side] : cells;
    });
    this.overlays.forEach((overlay, side) => {
      const drawn = ["perturbed", "difference"].includes(kind) ? (noisy.drawn?.[side] ?? []).map((cell) => cellBox(cell, overlay.grid)) : [];
      const truth = this.host.look.boxes ? this.view.boxes[side] : [];
      overlay.draw(this.shown[side], this.host.scales[kind], this.host.look, { drawn, truth, hidden: hidden[side] });
    });
  }

  point(side, cell) {
    this.overlays[side].mark(cell, cell != null && this.shown[side][cell].toFixed(2));
    this.overlays[1 - side].mark(cell == null ? null : this.record.matches?.[side][cell], "best match");
  }
}

/** `host` gives scales and look, and may give press(0, cell, grid), which returns true if it painted, release() and continueWith. */
class ThemeRecord {
  constructor(view, record, host) {
    Object.assign(this, { view, host, isFirst: record === view.records.find(({ grid }) => grid) });
    const press = (cell) => host.press?.(0, cell, record.grid) || this.showUsers(cell);
    const handlers = { point: (cell) => this.point(cell), press, release: () => host.release?.() };
    this.overlay = new Overlay(view.pictures[0], `The photo with the map of ${record.title}`, record.grid, handlers);
    this.text = el("div.text");
    this.strip = el("div.strip", { "aria-hidden": true }); // it repeats what the caption's buttons give
    this.label = el("figcaption");
    this.node = el("section.record.photo", null, el("figure", null, this.overlay.node, this.label), this.text, this.strip);
    this.update(record);
  }

  update(record) {
    this.record = record;
    const detail = el("div.detail");
    this.tiles = record.words.map(() => new Overlay(this.view.pictures[0], "", record.grid));
    this.words = new Words(record, (n) => {
      fill(detail, record.concepts && panel("What: the concept behind it", "α, Eq. 2", bars(record.concepts[n].slice(0, 4))), rivalsPanel(record, n, this.host.continueWith));
      fill(this.label, `Where it looked for “${record.words[n]}”`);
      [...this.strip.children].forEach((tile, k) => tile.classList.toggle("selected", k === n));
      this.drawSelected();
    });
    const tiles = this.tiles.map((tile, n) => {
      const [concept, share] = record.concepts?.[n][0] ?? [];
      const select = () => this.words.select(n);
      return el("div.tile", { onpointerenter: select, onclick: select }, el("b", null, record.words[n]), tile.node, concept && el("span.small", null, `${concept} ${percent(share)}`));
    });
    fill(this.strip, tiles);
    this.users = el("p.small", { role: "status" }, "Point at a word to see where it looked. Click a region to see which words used it.");
    fill(this.text, el("h3", null, record.title, verdictLine(record)), this.words.node, reasonLine(this.view, record), detail, this.users, this.isFirst && plainPictures(this.view));
    this.words.select(firstWordToShow(record, (n) => (record.concepts ? record.concepts[n][0][0] === record.words[n] : !FILLER.includes(record.words[n].toLowerCase())) && !record.words[n].endsWith("ing") ? Math.max(...record.spatial[n]) : 0));
  }

  drawSelected() {
    const outlines = { truth: this.host.look.boxes ? this.view.boxes[0] : [], hidden: this.hidden ?? [] };
    this.overlay.draw(this.record.spatial[this.words.selected], this.host.scales.attention, this.host.look, outlines);
  }

  draw(hidden = this.record.hidden?.[0]) {
    this.hidden = hidden;
    this.drawSelected();
    this.tiles.forEach((tile, n) => tile.draw(this.record.spatial[n], this.host.scales.attention, this.host.look));
  }

  point(cell) {
    this.overlay.mark(cell, cell != null && `${this.record.spatial[this.words.selected][cell].toFixed(1)}×`);
  }

  showUsers(cell) {
    const ratios = this.record.spatial.map((cells) => cells[cell]);
    const users = ratios.map((_, n) => n).filter((n) => ratios[n] >= 2).sort((a, b) => ratios[b] - ratios[a]);
    this.words.buttons.forEach((button, n) => button.classList.toggle("user", users.includes(n)));
    const listed = users.map((n) => `${this.record.words[n]} (${ratios[n].toFixed(0)}×)`).join(", ");
    fill(this.users, users.length ? `Words that used this region: ${listed}.` : "No word gave this region twice its even share.");
  }
}

/** A caption that has no map. */
class WordsRecord {
  constructor(view, record, host) {
    Object.assign(this, { view, host });
    this.text = el("div.text");
    this.node = el("section.other", null, this.text);
    this.update(record);
  }

  update(record) {
    this.record = record;
    const detail = el("div.detail");
    const words = new Words(record, (n) => fill(detail, rivalsPanel(record, n, this.host.continueWith)));
    fill(this.text, el("h3", null, record.title, verdictLine(record)), words.node, reasonLine(this.view, record), detail);
    if (record.probabilities?.length) words.select(firstWordToShow(record, (n) => -record.probabilities[n]));
  }

  draw() {}
}

/**
 * A drawing of each of a case's records, and the nodes to show. The pictures stand alone if no record has a map.
 * @param {{records: object[], pictures: string[]}} view @param {object} host
 */
function drawnRecords(view, host) {
  const records = view.records.map((record) => new (record.changed ? ChangeRecord : record.spatial ? ThemeRecord : WordsRecord)(view, record, host));
  const bare = !view.records.some((record) => record.grid) && view.pictures.map((url) => el("img.bare", { src: url || null, alt: "" }));
  return { records, nodes: [bare, records.map((record) => record.node)] };
}

function truthLines(view) {
  return [
    view.problem && el("p.notice", null, view.problem),
    view.references.length > 0 &&
      el("div.references", null, el("b", null, view.references.length > 1 ? "References" : "Truth"), el("ul", null, view.references.map((text) => el("li", null, text)))),
  ];
}
