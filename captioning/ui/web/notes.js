// A run's tags and notes: on the server's disk when the app is the user's own, in this browser on a public host.

const NOTES_FORMAT = 2;

class Notes {
  /** `run` is the reply to "open_run"; `changed()` is called after each save. */
  constructor(app, name, run, changed) {
    Object.assign(this, { app, name, changed, key: `caption-lens-notes-${run.id}`, earlierKey: `caption-lens-notes-${run.earlierId || run.id}`, saving: Promise.resolve() });
    this.all = new Map(Object.entries(run.notes ?? this.inBrowser()));
  }

  inBrowser() {
    let stored;
    try {
      stored = localStorage.getItem(this.key) ?? localStorage.getItem(this.earlierKey);
    } catch {
      return {}; // storage is blocked; saving will say so
    }
    const content = JSON.parse(stored ?? `{"format":${NOTES_FORMAT},"notes":{}}`);
    if (content.format > NOTES_FORMAT) throw new Error("This browser holds notes in a newer format. They were left as they are.");
    return content.notes;
  }

  keep(notes) {
    if (this.app.public) localStorage.setItem(this.key, JSON.stringify({ format: NOTES_FORMAT, notes }));
    this.all = new Map(Object.entries(notes));
    this.changed();
  }

  /** Saves go one after another, so that an earlier text never lands on a later one. */
  save(id, note) {
    const write = async () => {
      if (!this.app.public) return this.keep((await this.app.ask("save_note", { run: this.name, case: id, note })).notes);
      const notes = { ...this.inBrowser(), [id]: note }; // read again: another window may have written
      if (!note.text && !note.tags.length && !Object.keys(note.verdicts).length) delete notes[id];
      this.keep(notes);
    };
    return (this.saving = this.saving.then(write, write));
  }

  plain() {
    return Object.fromEntries(this.all);
  }

  /** What a request carries: only a public host has no notes of its own. */
  toSend() {
    return this.app.public ? this.plain() : {};
  }

  /** `records` are the case's captions, on which a verdict can be given; `overruled()` is called once one is saved. */
  editor(id, records, overruled) {
    const note = this.all.get(id) ?? { tags: [], text: "" };
    const verdicts = new Map(Object.entries(note.verdicts ?? {}));
    const tags = el("input", { type: "text", value: note.tags.join(", "), maxlength: 500, placeholder: "separated by commas" });
    const text = el("textarea", { rows: 2, maxlength: this.app.limits.note - 500, "aria-label": "Note" }, note.text);
    const saved = el("span.small", { role: "status" });
    const status = new Status(saved);
    const save = (then) => {
      const edited = { tags: tags.value.split(",").map((tag) => tag.trim()).filter(Boolean), text: text.value, verdicts: Object.fromEntries(verdicts) };
      fill(saved, "Saving…");
      status.run(() => this.save(id, edited).then(then), () => fill(saved, this.app.public ? "Saved in this browser" : "Saved on this computer"), () => fill(saved, "Not saved"));
    };
    tags.oninput = text.oninput = () => save();
    const options = [["", "the judge's"], ["right", "right"], ["wrong", "wrong"], ["not judged", "not judged"]];
    const menus = [...new Set(records.map(({ caption }) => caption))].map((caption) => {
      const whose = records.filter((record) => record.caption === caption).map(({ title }) => title).join(" and ");
      const set = (outcome) => (outcome ? verdicts.set(caption, outcome) : verdicts.delete(caption), save(overruled));
      return choice(`Verdict on ${whose}`, options, verdicts.get(caption) ?? "", set);
    });
    return el("div.notes.stack", null, row(menus), row(field("Tags", tags), field("Note", text), saved), status.node);
  }

  transfer(imported) {
    const done = el("span.small", { role: "status" });
    const status = new Status(done);
    const bring = ([file]) =>
      status.run(
        async () => this.app.ask("import_notes", { run: this.name, upload: await this.app.upload(file), notes: this.plain() }),
        ({ notes, read }) => (this.keep(notes), fill(done, `Notes read: ${read}`), imported()),
      );
    const save = () => saveFile("caption-lens-notes.json", JSON.stringify({ format: NOTES_FORMAT, notes: this.plain() }, null, 1));
    return el("div", null, row(button("Export notes", save), fileButton("Import notes", bring), done), status.node);
  }
}
