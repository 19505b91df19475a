// A run made from the visitor's own files.

function ownRun(app, opened) {
  const node = el("div.stack");
  const status = new Status(node);
  const working = el("span.small", { role: "status" });
  let kind = "wwt-rl wwt";
  const make = (files) => {
    const task = async () => {
      if (files.length > app.limits.files) throw new Error(`A run here takes up to ${app.limits.files} files, not ${files.length}.`);
      const uploads = [];
      for (const file of files) {
        fill(working, `Uploading ${uploads.length + 1} of ${files.length}…`);
        uploads.push(await app.upload(file));
      }
      fill(working, "Running the models…");
      const models = kind.startsWith("=") ? [kind.slice(1)] : kind.startsWith("no model") ? [] : kind.split(" ");
      return app.ask("upload_run", { uploads, models, pairs: app.models.find(({ name }) => name === models[0])?.pairs ?? kind === "no model, pairs" });
    };
    status.run(task, ({ run }) => (fill(working), opened(run)), () => fill(working));
  };
  const kinds = [["wwt-rl wwt", "Single photos"], ["mvam-photo", "Pairs of photos"], ["mvam-raf mvam", "Pairs of rendered scenes"]];
  const ours = kinds.flatMap(([names]) => names.split(" "));
  const theirs = app.models.filter(({ name }) => !ours.includes(name)).map(({ name }) => [`=${name}`, `For ${name}`]);
  const help = [
    `Choose up to ${app.limits.files} files at once. Pairs are taken in name order: 1a.jpg with 1b.jpg.`,
    "For references, add a CSV with the columns image and caption (or before, after and caption), or COCO's JSON.",
    "To rank another model's captions too, add its COCO results file. With words, probabilities and maps (and any .npy files), it gets the same viewer as ours.",
  ];
  return fill(node, el("ul", null, help.map((line) => el("li", null, line))), row(choice("They are", [...kinds, ...theirs, ["no model", "Single photos, with my predictions alone"], ["no model, pairs", "Pairs, with my predictions alone"]], kind, (value) => (kind = value)), fileButton("Choose files", make, { multiple: true }), working), status.node);
}
