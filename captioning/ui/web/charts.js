// Small line charts, as SVG.

/** `series` is a list of {values, kind}; `dots` gives each point of the first a {kind, title, onclick}. */
function lineChart({ xLabel, yLabel, labels, series, top, dots }) {
  const [width, height, left, bottom] = [380, 190, 40, 38];
  const x = (n) => left + 12 + (n * (width - left - 28)) / (labels.length - 1);
  const y = (value) => 10 + (1 - value / top) * (height - bottom - 10);
  const text = (content, x, y, anchor, transform) => el("text", { x, y, "text-anchor": anchor, transform }, content);
  const dot = (value, n) => el(`circle.${dots[n].kind}`, { cx: x(n), cy: y(value), r: 5.5, onclick: dots[n].onclick }, el("title", null, dots[n].title));
  return el(
    "svg.chart",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yLabel} against ${xLabel}` },
    [0, top / 2, top].map((tick) => [el("line", { x1: left, x2: width - 8, y1: y(tick), y2: y(tick) }), text(String(tick), left - 5, y(tick) + 4, "end")]),
    labels.map((label, n) => text(String(label), x(n), height - bottom + 15, "middle")),
    text(xLabel, (left + width) / 2, height - 5, "middle"),
    text(yLabel, -y(top / 2), 10, "middle", "rotate(-90)"),
    series.map(({ values, kind }) => el(`polyline.${kind}`, { points: values.map((value, n) => `${x(n)},${y(value)}`).join(" ") })),
    dots && series[0].values.map(dot),
  );
}

function deletionChart(title, curves) {
  if (typeof curves === "string") return el("p.small", null, `${title}: ${curves}`);
  const ten = curves.deleted.indexOf(10);
  const [whole, top, random] = [curves.top[0], curves.top[ten], curves.random[ten]].map((p) => p.toFixed(2));
  const series = [{ values: curves.random, kind: "random" }, { values: curves.top, kind: "top" }];
  return el(
    "div",
    null,
    el("h4", null, title),
    lineChart({ xLabel: "cells deleted", yLabel: "probability", labels: curves.deleted, series, top: 1 }),
    el("p.small", null, `From ${whole} to ${top} without the ten top cells (solid), and to ${random} ${curves.control === "moved" ? "with those ten moved elsewhere" : "without ten random ones"} (dashed). Mean of ${curves.maps} ${curves.maps > 1 ? "maps" : "map"} from ${curves.cases} ${curves.cases > 1 ? "cases" : "case"}.`),
  );
}
