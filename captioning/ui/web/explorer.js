// One photo or pair, with every model's explanation and all that can be tried on it. All three tabs use it.

const MAP_KINDS = [["changed", "Changed"], ["unchanged", "Unchanged"], ["perturbed", "Perturbed"], ["difference", "Difference"]];
const PAPER_NOISE = { gamma: 0.025, c: 0.1 };
const STRONG_NOISE = { gamma: 0.2, c: 0.3 };

class Explorer {
  constructor(app) {
    Object.assign(this, { app, scales: app.scales, kind: "changed", records: [], layout: {} });
    this.look = { opacity: 0.6, smooth: true, boxes: false };
    this.noise = { ...PAPER_NOISE, seed: 0, draws: 32 };
    this.whatIf = new WhatIf(() => this.askAgain(), () => this.draw());
    this.stage = el("div.stage");
    this.status = new Status(this.stage);
    this.noisePanel = el("div.noise");
    this.noiseStatus = new Status(this.noisePanel);
    for (const part of ["toolbar", "bar", "notices", "truth", "curves"]) this[part] = el(`div.${part}`);
    this.doubtStatus = new Status(this.curves);
    const about = "If the map is why the model said it, deleting its top cells should hurt the caption. On a photo, hiding random cells should not. On a pair, moving the top cells elsewhere should hurt too, or only their amount matters and not their place. Any what-if stays in force.";
    this.doubt = fold("Doubt the map", el("p.small", null, about), this.doubtStatus.node, this.curves);
    this.doubt.addEventListener("toggle", () => this.askDoubt());
    const exported = (format) => app.ask("figure", { ...this.request(), format, look: { ...this.look, ...this.layout, view: this.kind } });
    this.body = el("div.shown", { hidden: true }, this.toolbar, this.noisePanel, this.notices, this.stage, this.whatIf.banner, this.truth, this.whatIf.node, this.doubt, figureOptions(this.layout), downloads("Download the figure", FIGURE_FORMATS, exported));
    this.waiting = el("p.small", null, "Asking the model…");
    this.node = el("div.explorer", null, this.status.node, this.waiting, this.body);
    this.showNoiseControls();
  }

  request() {
    return { ...this.question, whatIf: { ...this.whatIf.state, grid: this.whatIf.grid }, noise: this.noise };
  }

  /** `question` is {subject, models, beam}, or a function that finds it, as by uploading. A stored case opens as stored. */
  show(question, shown) {
    const ask = async () => {
      const found = typeof question === "function" ? await question() : question;
      return [found, await this.app.ask(found.subject.run ? "open_case" : "explain", { ...found, pictures: true })];
    };
    const use = ([found, view]) => {
      Object.assign(this, { question: found, view, records: [] });
      this.whatIf.clear();
      this.whatIf.offer(view);
      const { records, nodes } = drawnRecords(view, this);
      this.records = records;
      fill(this.stage, nodes);
      fill(this.truth, truthLines(view));
      this.showToolbar();
      this.waiting.hidden = true;
      this.body.hidden = false;
      this.refreshed();
      shown?.(found, view);
    };
    return this.status.run(ask, use, () => (this.waiting.hidden = true));
  }

  askAgain() {
    this.whatIf.describe();
    const isStored = this.question.subject.run && !this.whatIf.inForce().length;
    const use = (view) => {
      view.records.forEach((record, n) => this.records[n].update(record));
      this.refreshed();
    };
    this.status.run(() => this.app.ask(isStored ? "open_case" : "explain", this.request()), use, () => (this.whatIf.refuse(), this.draw()));
  }

  refreshed() {
    const records = this.records.map(({ record }) => record);
    this.whatIf.describe();
    this.toolbar.hidden = !records.some((record) => record.grid);
    this.whatIf.node.hidden = !records.some((record) => record.accepts.some((ability) => ability !== "beam"));
    this.doubt.hidden = this.toolbar.hidden || this.whatIf.node.hidden;
    fill(this.notices, [...new Set(records.flatMap((record) => record.remarks))].map((text) => el("p.notice", null, text)));
    const detected = records.find((record) => record.detected)?.detected;
    if (detected) this.whatIf.showConcepts(detected);
    if (this.whatIf.state.caption != null) this.records.forEach((shown) => shown.record.edits.length > 0 && shown.text.children[1].after(disagreement(shown.record)));
    this.draw();
    this.askDoubt();
    if (this.whatIf.can("perturb")) this.askNoise(); // ahead of need, so that choosing a map makes no request
  }

  askNoise() {
    const [asked, draws] = [this.records.map(({ record }) => record), this.noise.draws];
    this.noiseStatus.run(
      () => this.app.ask("noise", this.request()),
      (reply) => (reply.records.forEach((noisy, n) => noisy && (asked[n].perturbed = { ...noisy, draws })), this.draw()),
    );
  }

  askDoubt() {
    if (!this.doubt.open || this.doubt.hidden) return;
    const use = ({ curves }) => fill(this.curves, Object.entries(curves).map(([title, found]) => deletionChart(title, found)));
    this.doubtStatus.run(() => this.app.ask("deletion_test", this.request()), use);
  }

  draw() {
    const isPair = this.view?.pictures.length === 2;
    const isNoisy = isPair && ["perturbed", "difference"].includes(this.kind);
    this.noisePanel.hidden = !isNoisy;
    this.stage.classList.toggle("painting", this.whatIf.brush !== "look");
    fill(this.bar, colorBar(this.scales[isPair ? this.kind : "attention"]));
    for (const shown of this.records) {
      const { changed, perturbed, grid, accepts } = shown.record;
      const hidden = accepts.includes("hidden") ? this.whatIf.hiddenBoxes() : [[], []];
      if (!changed) {
        shown.draw(hidden[0]);
        continue;
      }
      const stroke = (side, cell) => (accepts.includes("changed") ? this.whatIf.strokeAt(side, cell, grid) : null);
      shown.draw(this.kind, changed.map((cells, side) => cells.map((value, cell) => stroke(side, cell) ?? value)), hidden);
      fill(shown.extra, isNoisy && perturbed && [el("b", null, "Perturbed:"), plainCaption(perturbed), el("p.flips", null, `${perturbed.flips} of ${perturbed.draws} draws change what the caption says, and ${perturbed.rewordings} only reword it.`)]);
    }
  }

  showToolbar() {
    const { look, view } = this;
    const set = (name) => (value) => ((look[name] = value), this.draw());
    const boxes = el("input", { type: "checkbox", checked: look.boxes, onchange: () => set("boxes")(boxes.checked) });
    const kinds = this.whatIf.can("perturb") ? MAP_KINDS : MAP_KINDS.slice(0, 2);
    if (!kinds.some(([kind]) => kind === this.kind)) this.kind = "changed";
    fill(
      this.toolbar,
      view.pictures.length === 2 && segments("Map", kinds, this.kind, (kind) => ((this.kind = kind), this.draw())),
      segments("Drawing", [[false, "Cells"], [true, "Smooth"]], look.smooth, set("smooth")),
      slider("Opacity", [0, 1, 0.05], look.opacity, set("opacity"), "input"),
      view.boxes.some((found) => found.length) && field("True box", boxes),
      this.bar,
    );
  }

  showNoiseControls() {
    const set = (name) => (value) => ((this.noise[name] = value), this.askNoise());
    const controls = el("span.row");
    const showValues = () =>
      fill(
        controls,
        slider("Share of cells (γ)", [0, 1, 0.005], this.noise.gamma, set("gamma")),
        slider("Strength (c)", [0, 1, 0.01], this.noise.c, set("c")),
        wholeNumber("Seed", [0, 1e9], this.noise.seed, set("seed")),
        wholeNumber("Draws", [1, this.app.limits.draws], this.noise.draws, set("draws")),
      );
    const preset = (values) => () => (Object.assign(this.noise, values()), showValues(), this.askNoise());
    showValues();
    fill(
      this.noisePanel,
      el("p.small", null, "RAF learns by adding noise to random cells (outlined) and keeping what improves the caption. Eq. 17"),
      row(controls, button("Draw again", preset(() => ({ seed: this.noise.seed + 1 }))), button("As in the paper", preset(() => PAPER_NOISE)), button("Stronger", preset(() => STRONG_NOISE))),
      this.noiseStatus.node,
    );
  }

  // What a record asks of its host.
  press(side, cell, grid) {
    return this.whatIf.press(side, cell, grid);
  }

  release() {
    this.whatIf.release();
  }

  continueWith = (words, rival) => this.whatIf.continueWith(words, rival);
}
