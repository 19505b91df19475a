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
  const { comparison } = summary;
  const shown = report.cases.length < summary.cases ? `The worst ${report.cases.length} are shown. ` : "All are shown. ";
  const heading = [
    el("h1", null, `${report.model} on ${report.data}`),
    el("p", null, el("b", null, `${summary.cases} of ${summary.of} cases`), report.filter.length > 0 && ` (${report.filter.join("; ")})`, ". ", shown, mistakeRate(summary), "Brackets hold 95% intervals."),
    chairRates(summary, report.chairProtocol),
    comparison && el("p", null, `Against ${report.against}: ${comparison.fixed} fixed, ${comparison.broken} broken, ${comparison.unchanged} unchanged.`),
    report.others.length > 0 && el("p", null, `Also shown, and not counted: ${report.others.join(", ")}.`),
    report.notices.map((text) => el("p.notice", null, text)),
    el("p.small", null, "Point at a word or a cell to see more. Blue words agree with the truth; red ones do not."),
  ];
  document.body.append(el("div", null, heading, bar, report.cases.map(reportedCase)));
} else {
  // One explanation in a notebook's frame, which follows its height.
  document.body.classList.add("inline");
  document.body.append(el("div", null, report.cases.map(reportedCase), bar));
  const fit = () => window.frameElement?.style.setProperty("height", `${document.body.offsetHeight}px`);
  new ResizeObserver(fit).observe(document.body);
}
