// Draws the static report from the JSON that report.py puts in the page.

const report = JSON.parse(document.getElementById("data").textContent);
const host = { scales: report.scales, look: { opacity: 0.6, smooth: true, boxes: true } };

function reportedCase(view) {
  const records = view.records.map((record) => new (record.changed ? ChangeRecord : ThemeRecord)(view, record, host));
  records.forEach((record) => record.draw());
  const note = view.note && el("p.note", null, view.note.tags.map((tag) => el("span.tag", null, tag)), view.note.text);
  const bare = !records.length && view.pictures.map((url) => el("img.bare", { src: url || null, alt: "" }));
  return el("article", null, el("h2", null, view.id), bare, records.map((record) => record.node), truthLines(view), note);
}

const { summary } = report;
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
document.body.append(
  el("h1", null, `${report.model} on ${report.data}`),
  el(
    "p",
    null,
    report.filter.length > 0 && `Filter: ${report.filter.join("; ")}. `,
    `${summary.cases} of ${summary.of} cases. `,
    summary.wrong[0] > 0 && `With a mistake: ${estimate(summary.wrong)}, a 95% interval. `,
    `${report.cases.length} are shown. Point at a word or a cell to see more. Blue words agree with the truth; red ones do not.`,
  ),
  colorBar(report.scales[report.cases[0]?.pictures.length === 2 ? "changed" : "attention"]),
  ...report.cases.map(reportedCase),
);
