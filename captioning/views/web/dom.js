// Builds elements. Text is only ever added as text nodes, so no caption, name or note can become markup.

/** el("button.chip", {onclick, "aria-pressed": true}, "text", child); false, null and undefined children are left out. */
function el(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const isDrawing = ["svg", "line", "polyline", "circle", "text", "title"].includes(tag);
  const node = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) node.setAttribute(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null && child !== ""));
  return node;
}

const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

/** [n, value, low, high] as "4.2% (3.1 to 5.6)". */
function estimate([, value, low, high], unit = "%", signed = false) {
  const number = (x) => (signed && x > 0 ? "+" : "") + x.toFixed(1).replace("-", "−");
  return `${number(value)}${unit} (${number(low)} to ${number(high)})`;
}

/** @param {{cases: number, of: number, wrong: number[], "not judged": number}} summary */
function mistakeRate(summary) {
  const [judged] = summary.wrong;
  const unjudged = summary["not judged"] > 0 && `Not judged: ${summary["not judged"]}. `;
  return [judged > 0 && `With a mistake: ${estimate(summary.wrong)} of the ${judged} judged. `, unjudged];
}

/** @param {{CHAIRs?: number[], CHAIRi?: number[], slices: object}} summary @param {string} protocol */
function chairRates({ CHAIRs, CHAIRi, slices }, protocol) {
  const rates = CHAIRs && `A thing that is not there: ${estimate(CHAIRs)} of ${CHAIRs[0]} captions (CHAIRs), ${estimate(CHAIRi)} of ${CHAIRi[0]} things named (CHAIRi). `;
  return rates && el("p", null, rates, el("span.small", null, protocol, slices.overruled && " Your own verdicts do not change CHAIR."));
}

/** Rows of [label, share]; `pick`, if given, makes each label a button. */
function bars(rows, pick, hint) {
  return el(
    "div.bars",
    null,
    rows.map(([label, share], n) => [
      pick ? el("button.link", { title: hint, onclick: () => pick(label, n) }, label) : el("span", null, label),
      el("span.track", null, el("span", { style: `width:${100 * share}%` })),
      el("span.number", null, percent(share)),
    ]),
  );
}
