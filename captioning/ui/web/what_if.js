// Interventions: their state, their undo history and their controls.

// The brushes that each ability gives: the first sets a cell, and the second clears it.
const BRUSHES = {
  changed: [["paint", "Paint"], ["erase", "Erase"]],
  hidden: [["hide", "Hide"], ["show", "Show again"]],
};

class WhatIf {
  /** `changed()` asks the model again; `painted()` only redraws. */
  constructor(changed, painted) {
    Object.assign(this, { changed, painted, state: {}, history: [], brush: "look", stroke: null });
    this.undoButton = button("Undo", () => this.undo());
    this.resetButton = button("Reset", () => this.set({}));
    this.banner = el("p.notice.row");
    this.controls = el("div.stack");
    this.node = fold("What if…", this.controls);
    this.node.addEventListener("toggle", () => this.node.open || this.setBrush("look"));
  }

  clear() {
    Object.assign(this, { state: {}, history: [], stroke: null });
    this.setBrush("look");
  }

  set(state) {
    this.history.push(this.state);
    this.state = state;
    this.changed();
  }

  add(changes) {
    this.set({ ...this.state, ...changes });
  }

  undo() {
    this.state = this.history.pop() ?? {};
    this.changed();
  }

  /** Takes back a what-if that the server refused. */
  refuse() {
    this.state = this.history.pop() ?? {};
    this.describe();
  }

  continueWith(words, rival) {
    this.add(rival === "<end>" ? { caption: words.join(" "), prefix: null } : { prefix: [...words, rival].join(" "), caption: null });
  }

  setBrush(brush) {
    this.brush = brush;
    this.brushes?.show(brush);
    this.painted();
  }

  /** Whether the brush in hand draws on the changed map, and not on the picture. */
  get paintsMap() {
    return BRUSHES.changed.some(([brush]) => brush === this.brush);
  }

  /** Returns whether a brush is in hand. */
  press(side, cell, grid) {
    if (this.brush === "look") return false;
    this.stroke = { ...this.stroke, [this.brushCell(side, cell, grid)]: ["paint", "hide"].includes(this.brush) ? 1 : 0 };
    this.painted();
    return true;
  }

  /** Strokes are kept on one grid, whichever model's picture they were made on. */
  brushCell(side, cell, grid) {
    return side * this.grid[0] * this.grid[1] + cellUnder(cell, grid, this.grid);
  }

  strokeAt(side, cell, grid) {
    return this.paintsMap ? this.stroke?.[this.brushCell(side, cell, grid)] : null;
  }

  /** For before and for after. */
  hiddenBoxes() {
    if (!this.grid) return [[], []];
    const cells = this.grid[0] * this.grid[1];
    return [0, 1].map((side) => this.hidden().filter((cell) => Math.floor(cell / cells) === side).map((cell) => cellBox(cell % cells, this.grid)));
  }

  /** Whether any of the shown models accepts it. */
  can(ability) {
    return this.abilities.has(ability);
  }

  release() {
    const [changes, stroke] = [this.paintsMap ? { paint: { ...this.state.paint, ...this.stroke } } : { hidden: this.hidden() }, this.stroke];
    this.stroke = null;
    if (stroke) this.add(changes);
  }

  hidden() {
    const cells = { ...Object.fromEntries((this.state.hidden ?? []).map((cell) => [cell, 1])), ...(this.paintsMap ? {} : this.stroke) };
    return Object.keys(cells).filter((cell) => cells[cell]).map(Number);
  }

  /** The phrases that say what is being pretended. */
  inForce() {
    const { base, paint, hidden, concepts, caption, prefix } = this.state;
    return [
      { true: "the true map", empty: "an empty map" }[base],
      Object.keys(paint ?? {}).length > 0 && "your edits to the map",
      hidden?.length > 0 && `${hidden.length} hidden cells`,
      Object.entries(concepts ?? {}).map(([name, value]) => `“${name}” ${value ? "on" : "off"}`),
      caption != null && "your caption",
      prefix && `the start “${prefix}”`,
    ].flat().filter(Boolean);
  }

  describe() {
    const phrases = this.inForce();
    this.undoButton.disabled = !this.history.length;
    this.resetButton.disabled = !phrases.length;
    this.banner.hidden = !phrases.length && !this.history.length;
    const text = phrases.length ? `What if: ${phrases.join(", ")}.` : "The model's own answer.";
    if (!this.banner.firstChild) fill(this.banner, el("span"), this.undoButton, this.resetButton);
    fill(this.banner.firstChild, text);
  }

  /** Builds the controls for a new subject. */
  offer(view) {
    this.abilities = new Set(view.records.flatMap((record) => record.accepts));
    const drawable = Object.keys(BRUSHES).filter((ability) => this.can(ability));
    this.grid = view.records.find((record) => record.grid && record.accepts.includes(drawable[0]))?.grid;
    const brushes = drawable.flatMap((ability) => BRUSHES[ability]);
    this.brushes = segments("Brush", [["look", "Look"], ...brushes], this.brush, (brush) => this.setBrush(brush));
    this.concepts = row();
    const wholeMaps = this.can("changed") && [
      button("Empty the map", () => this.add({ base: "empty", paint: {} })),
      view.change && button("Put in the true map", () => this.add({ base: "true", paint: {} })),
    ];
    fill(
      this.controls,
      this.grid && row(el("span", null, this.can("changed") ? "Draw on the changed map" : "Draw on the picture"), this.brushes, wholeMaps),
      this.can("concepts") && [this.concepts, this.typed("Another concept", "Switch on", (name) => this.switchConcept(name, 1))],
      this.can("caption") && this.typed("Type a caption", "Force it", (caption) => this.add({ caption, prefix: null })),
      this.can("prefix") && el("p.small", null, "Or click one of a word's rivals above, and the model goes on from there."),
    );
  }

  typed(label, action, use) {
    const input = el("input", { type: "text", maxlength: 1000 });
    const onsubmit = (event) => (event.preventDefault(), input.value.trim() && use(input.value.trim()));
    return el("form.row", { onsubmit }, field(label, input), el("button.plain", null, action));
  }

  switchConcept(name, value) {
    const concepts = { ...this.state.concepts, [name]: value };
    if (value == null) delete concepts[name];
    this.add({ concepts });
  }

  showConcepts(detected) {
    const set = this.state.concepts ?? {};
    const shares = new Map([...Object.entries(set), ...detected]);
    const chips = [...shares].map(([name, share]) => {
      const isSet = Object.hasOwn(set, name);
      const title = isSet ? "Give it back to the detector" : "Switch it off";
      return button(`${name} ${percent(share)}`, () => this.switchConcept(name, isSet ? null : 0), { title, "aria-pressed": isSet });
    });
    fill(this.concepts, el("span", null, "Switch a concept off"), chips);
  }
}

/** Where a model parts ways with a forced caption. */
function disagreement(record) {
  if (!record.probabilities || !record.rivals.every((rivals) => rivals.length)) return "";
  const odds = record.words.map((_, n) => record.rivals[n][0][1] / Math.max(record.probabilities[n], 1e-4));
  const n = odds.indexOf(Math.max(...odds));
  if (odds[n] < 2) return el("p.small", null, "The model has no quarrel with any word.");
  const [rival, chance] = record.rivals[n][0];
  const instead = rival === "<end>" ? "stop" : `say “${rival}”`;
  return el("p", null, `It disagrees most at “${record.words[n]}” (${percent(record.probabilities[n])}): it would rather ${instead} (${percent(chance)}).`);
}
