// The Errors tab: a run's ranked table, its slices, and the case that is open.

class Workbench {
  constructor(app) {
    this.app = app;
    this.runs = app.runs.map((name) => [name, name]);
    for (const part of ["choices", "facets", "headline", "list", "pages", "panels", "keep", "heading", "editor"]) this[part] = el(`div.${part}`);
    this.status = new Status(this.list);
    this.explorer = new Explorer(app);
    this.explorer.look.boxes = true;
    this.case = el("section.case", { hidden: true, tabindex: -1, "aria-label": "The open case" }, this.heading, this.explorer.node, this.editor);
    const table = el("div", null, this.list, this.pages, this.keep);
    this.node = el("div.stack", null, this.choices, this.status.node, this.facets, this.headline, this.case, el("div.bench", null, table, this.panels));
  }

  open(name, caseId, newestFirst) {
    const use = (run) => {
      if (!this.runs.some(([known]) => known === name)) this.runs.push([name, `${run.data} ${this.runs.length}`]);
      Object.assign(this, { name, run, ticked: new Set() });
      this.filter = { model: run.models[0].name, against: "", word: "", facets: {}, sample: 0, seed: 0 };
      if (newestFirst) Object.assign(this.filter, { model: run.models.at(-1).name, against: run.models[0].name });
      this.notes = new Notes(this.app, name, run, () => this.recount());
      this.case.hidden = true;
      this.showChoices();
      this.rank();
      if (caseId) this.openCase(caseId);
    };
    this.status.run(() => this.app.ask("open_run", { run: name }), use, () => this.run || this.showRunChoice());
  }

  request() {
    return { run: this.name, filter: this.filter, notes: this.notes.toSend() };
  }

  /** Tags and verdicts are counted, so the summary follows them, once the typing pauses. */
  recount() {
    clearTimeout(this.recounting);
    this.recounting = setTimeout(() => this.rank(this.page), 300);
  }

  rank(page = 0) {
    const use = (ranked) => {
      Object.assign(this, { ranked, page });
      const narrow = (facets) => (Object.assign(this.filter.facets, facets), this.rank());
      fill(this.headline, headline(ranked.summary, narrow, this.run));
      fill(this.panels, slicePanels(ranked.summary, narrow));
      this.showRows();
    };
    this.status.run(() => this.app.ask("rank", { ...this.request(), page }), use);
  }

  showRunChoice(...more) {
    fill(this.choices, row(choice("Run", this.runs, this.name, (name) => this.open(name)), more));
  }

  showChoices() {
    const { filter, app, run } = this;
    const models = run.models.map(({ name, title }) => [name, title]);
    const set = (name) => (value) => {
      filter[name] = value;
      if (!filter.against) delete filter.facets.outcome;
      this.rank();
    };
    const word = el("input", { type: "search", oninput: () => set("word")(word.value) });
    this.showRunChoice(
      el("span.small", null, run.data),
      choice("Model", models, filter.model, set("model")),
      models.length > 1 && choice("Compare with", [["", "nothing"], ...models], filter.against, set("against")),
      field("Word", word),
      button("Only mistakes", () => ((filter.facets.verdict = "wrong"), this.rank())),
      wholeNumber("Random sample", [0, 1e6], filter.sample, (size) => set("sample")(Number(size))),
      wholeNumber("Seed", [0, 1e9], filter.seed, (seed) => set("seed")(Number(seed))),
      fileButton("Add predictions", (files) => this.addPredictions(files), { multiple: true }),
    );
    const layout = {};
    const exported = (format) => app.ask("export_run", { ...this.request(), format, ticked: [...this.ticked], look: { ...this.explorer.look, ...layout } });
    const formats = [...FIGURE_FORMATS, ["csv", "CSV"], ["html", "HTML report"]];
    const imported = () => this.case.hidden || this.showEditor();
    fill(this.keep, figureOptions(layout), downloads("Export the ticked cases in the order of ticking, or else the top of the list", formats, exported), this.notes.transfer(imported));
  }

  /** @param {File[]} files COCO results, and any .npy files that they name. They go into a copy of the run. */
  addPredictions(files) {
    const task = async () => {
      if (files.length > this.app.limits.files) throw new Error(`Choose up to ${this.app.limits.files} files, not ${files.length}.`);
      const uploads = [];
      for (const file of files) uploads.push(await this.app.upload(file));
      return this.app.ask("add_predictions", { run: this.name, uploads });
    };
    this.status.run(task, ({ run }) => this.open(run, null, true));
  }

  showRows() {
    if (!this.ranked) return;
    const { rows, summary, page: size } = this.ranked;
    const remove = (facet) => () => (delete this.filter.facets[facet], this.rank());
    const chips = Object.entries(this.filter.facets).map(([facet, value]) => button(`${FACET_NAMES[facet]}: ${value} ✕`, remove(facet), { "aria-pressed": true }));
    fill(this.facets, chips.length > 0 && row(chips));
    fill(this.list, rows.length ? rows.map((found) => this.listed(found)) : el("p", null, "No case passes the filter."));
    const [first, turn] = [this.page * size, (step) => () => this.rank(this.page + step)];
    const position = el("span.small", null, `${first + Math.min(rows.length, 1)}–${first + rows.length} of ${summary.cases}, worst first`);
    fill(this.pages, row(button("Previous", turn(-1), { disabled: !first }), button("Next", turn(1), { disabled: first + size >= summary.cases }), position));
  }

  listed(found) {
    const tick = el("input", { type: "checkbox", checked: this.ticked.has(found.id), "aria-label": `Tick ${found.id}` });
    tick.onchange = () => (tick.checked ? this.ticked.add(found.id) : this.ticked.delete(found.id));
    const numbers = [found.id, found.CIDEr != null && `CIDEr ${found.CIDEr.toFixed(0)}`, found.confidence != null && `confidence ${percent(found.confidence)}`];
    const text = [
      el("span", null, found.words.map((_, n) => [markedWord("span", found, n), " "])),
      found["compared model"] && el("span.small", null, `${found["compared model"]}: ${found["compared caption"]}`),
      found.verdict !== "right" && found.references.length + found.mistakes.length > 0 && el("span.small", null, found.reason),
      found.references.map((reference) => el("span.small", null, `Reference: ${reference}`)),
      el("span.small", null, found.tags.map((tag) => el("span.tag", null, tag)), numbers.filter(Boolean).join(" · "), verdictLine({ ...found, flat: found["flat map"] })),
    ];
    const thumbnails = el("span.thumbnails", null, found.thumbnails.map((src) => el("img", { src, alt: "" })));
    return el("div.listed", null, tick, el("button", { onclick: () => this.openCase(found.id) }, thumbnails, el("span.stack", null, text)));
  }

  showEditor() {
    const { explorer } = this;
    const overruled = () => ((explorer.question.notes = this.notes.toSend()), explorer.askAgain());
    fill(this.editor, this.notes.editor(this.caseId, explorer.view.records, overruled));
  }

  openCase(id) {
    const { model, against } = this.filter;
    const models = this.run.pairs ? [model, against].filter(Boolean) : [...new Set([model, ...this.run.models.map(({ name }) => name)])];
    const address = new URL(location.href);
    address.search = new URLSearchParams({ run: this.name, case: id });
    const link = this.app.runs.includes(this.name) && el("a", { href: address.href }, "Link to this case");
    const place = () => Math.max(this.ranked?.rows.findIndex((found) => found.id === id) ?? 0, 0);
    const close = () => ((this.case.hidden = true), this.list.querySelectorAll("button")[place()]?.focus());
    this.case.hidden = false;
    this.explorer.show({ subject: { run: this.name, case: id }, models, notes: this.notes.toSend() }, () => {
      this.caseId = id;
      fill(this.heading, row(el("h2", null, id), link, button("Close", close)));
      this.showEditor();
      this.case.focus({ preventScroll: true });
      this.case.scrollIntoView({ block: "start" });
    });
  }
}

function errorsTab(root, app) {
  const bench = new Workbench(app);
  const makers = { cases: () => bench.node, playground: () => playground(app), own: () => ownRun(app, (run) => (show("cases"), bench.open(run))) };
  const [parts, holder] = [{}, el("div")];
  const show = (name) => (sections.show(name), fill(holder, (parts[name] ??= makers[name]())));
  const sections = segments("Section", [["cases", "Ranked cases"], ["playground", "Playground"], ["own", "Run your own files"]], "cases", show);
  fill(root, el("p.lead", null, "Where does the model fail, and why? Click a slice to narrow the list, and a case to open it."), row(sections), holder);
  show("cases");
  const link = new URLSearchParams(location.search);
  bench.open(link.get("run") ?? app.runs[0], link.get("case"));
}
