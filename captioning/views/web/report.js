// Draws the static report from the JSON that report.py puts in the page.

const report = JSON.parse(document.getElementById("data").textContent);
const host = { scales: report.scales, look: { opacity: 0.6, smooth: true, boxes: true } };

function reportedCase(view) {
  const { records, nodes } = drawnRecords(view, host);
  for (const shown of records) {
    const { edits, remarks } = shown.record;
    const sentences = [edits.length > 0 && `What if: ${edits.join(" ")}`, ...remarks].filter(Boolean);
    shown.text.append(...sentences.map((text) => el("p.notice", null, text)));
    shown.draw();
  }
  const note = view.note && el("p.note", null, view.note.tags.map((tag) => el("span.tag", null, tag)), view.note.text);
  return el("article", null, report.summary && el("h2", null, view.id), nodes, truthLines(view), note);
}

const { summary } = report;
const hasMaps = report.cases.some((view) => view.records.some((record) => record.grid));
const bar = hasMaps && colorBar(report.scales[report.cases[0].pictures.length === 2 ? "changed" : "attention"]);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
if (summary) {
  const about = [
    report.filter.length > 0 && `Filter: ${report.filter.join("; ")}. `,
    `${summary.cases} of ${summary.of} cases. `,
    summary.wrong[0] > 0 && `With a mistake: ${estimate(summary.wrong)}, a 95% interval. `,
    `${report.cases.length} are shown. Point at a word or a cell to see more. Blue words agree with the truth; red ones do not.`,
  ];
  document.body.append(el("div", null, el("h1", null, `${report.model} on ${report.data}`), el("p", null, about), bar, report.cases.map(reportedCase)));
} else {
  // One explanation in a notebook's frame, which follows its height.
  document.body.classList.add("inline");
  document.body.append(el("div", null, report.cases.map(reportedCase), bar));
  const fit = () => window.frameElement?.style.setProperty("height", `${document.body.offsetHeight}px`);
  new ResizeObserver(fit).observe(document.body);
}
