// A run's tags and notes: on the server's disk when the app is the user's own, in this browser on a public host.

const NOTES_FORMAT = 1;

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
      if (!note.text && !note.tags.length) delete notes[id];
      this.keep(notes);
    };
    return (this.saving = this.saving.then(write, write));
  }

  plain() {
    return Object.fromEntries(this.all);
  }

  tags() {
    return [...new Set([...this.all.values()].flatMap((note) => note.tags))].sort();
  }

  tagged(tag) {
    return [...this.all].filter(([, note]) => note.tags.includes(tag)).map(([id]) => id);
  }

  editor(id) {
    const note = this.all.get(id) ?? { tags: [], text: "" };
    const tags = el("input", { type: "text", value: note.tags.join(", "), maxlength: 500, placeholder: "separated by commas" });
    const text = el("textarea", { rows: 2, maxlength: this.app.limits.note - 500, "aria-label": "Note" }, note.text);
    const saved = el("span.small", { role: "status" });
    const status = new Status(saved);
    tags.oninput = text.oninput = () => {
      const edited = { tags: tags.value.split(",").map((tag) => tag.trim()).filter(Boolean), text: text.value };
      fill(saved, "Saving…");
      status.run(() => this.save(id, edited), () => fill(saved, this.app.public ? "Saved in this browser" : "Saved on this computer"), () => fill(saved, "Not saved"));
    };
    return el("div.notes", null, row(field("Tags", tags), field("Note", text), saved), status.node);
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
