// A page has one state, and all that it shows is drawn from that. Whoever changes the state calls `redraw`.

/** @type {() => void} */
let drawEverything = () => {};
let isDue = false;

// At this width and under, the styles put things below one another.
const narrowScreen = matchMedia("(max-width: 700px)");
narrowScreen.addEventListener("change", redraw);

export function isNarrow() {
  return narrowScreen.matches;
}

/** @param {() => void} drawFromTheState */
export function startDrawing(drawFromTheState) {
  drawEverything = drawFromTheState;
  redraw();
}

/** Many changes in a row lead to one drawing. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    drawEverything();
  });
}

/**
 * A listener that puts the value that it is given into one field of the state.
 * @template {object} Part
 * @template {keyof Part} Field
 * @param {Part} part
 * @param {Field} field
 * @returns {(value: Part[Field]) => void}
 */
export function setter(part, field) {
  return (value) => {
    part[field] = value;
  };
}

/**
 * Remembers a slow function's results for as long as its first argument lives. Replies never change, so what is
 * worked out from one can be kept. The other arguments are compared as JSON.
 * @template {object} Source
 * @template {unknown[]} Rest
 * @template Result
 * @param {(source: Source, ...rest: Rest) => Result} compute
 * @returns {(source: Source, ...rest: Rest) => Result}
 */
export function remembered(compute) {
  /** @type {WeakMap<Source, Map<string, Result>>} */
  const bySource = new WeakMap();
  return (source, ...rest) => {
    const results = bySource.get(source) ?? new Map();
    bySource.set(source, results);
    const key = JSON.stringify(rest);
    if (!results.has(key)) results.set(key, compute(source, ...rest));
    return results.get(key);
  };
}
