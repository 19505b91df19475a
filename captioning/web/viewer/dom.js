// Describes elements, brings the document into line with a description, and redraws when the state has changed.
// Text is only ever added as text nodes, so no caption, name or note can become markup.

/**
 * @typedef {{[Name in keyof HTMLElementEventMap as `on${Name}`]?:
 *   (event: HTMLElementEventMap[Name] & {currentTarget: HTMLInputElement}) => unknown}} Listeners
 * @typedef {(canvas: HTMLCanvasElement) => void} Paint
 * @typedef {object} Hooks
 * @property {string | number} [key] Tells an element from its siblings of the same kind.
 * @property {Paint} [paint] Is called whenever it is another function than the last.
 * @property {(element: HTMLElement) => void} [created] Is called once, when the element is in the document.
 * @typedef {Listeners & Hooks & Record<string, unknown>} Attributes
 * @typedef {{kind: string, attributes: Attributes, children: Children}} Description
 * @typedef {Description | string | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "g", "path", "line", "polyline", "circle", "rect", "text"]);
const NOT_ATTRIBUTES = new Set(["key", "paint", "created", "class", "value", "checked"]);

/** @type {WeakMap<Node, {identity: string, attributes: Attributes}>} */
const drawn = new WeakMap();

/**
 * As in h("button.chip", {onclick}, "text", child). Children that are false, null or undefined are left out.
 * @param {string} kind A tag, with any classes that never change.
 * @param {Attributes | null} [attributes]
 * @param {Children} children
 * @returns {Description}
 */
export function h(kind, attributes, ...children) {
  return { kind, attributes: attributes ?? {}, children };
}

/**
 * An element that stays is changed in place, so it keeps its focus, its scrolling and a stroke that is under way.
 * @param {Element} parent
 * @param {Child} content
 */
export function draw(parent, content) {
  const wanted = identified(content);
  /** @type {Map<string, Node>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = drawn.get(node)?.identity ?? "";
    if (wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }

  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    const node = kept.get(identity) ?? create(child);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child === "string") updateText(node, identity, child);
    else updateElement(/** @type {HTMLElement} */ (node), identity, child);
  }
}

/**
 * Each child, by its kind and key and by how many such came before it.
 * @param {Child} content
 */
function identified(content) {
  /** @type {Map<string, Description | string>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @param {Child} child */
  function add(child) {
    if (!child) return;
    if (Array.isArray(child)) {
      child.forEach(add);
      return;
    }
    const name = typeof child === "string" ? "text" : `<${child.kind} ${child.attributes.key ?? ""}>`;
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    children.set(`${name} ${count}`, child);
  }
  add(content);
  return children;
}

/** @param {Description | string} child */
function create(child) {
  if (typeof child === "string") return document.createTextNode("");
  const [tag] = child.kind.split(".");
  return SVG_TAGS.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

/** @param {Node} node @param {string} identity @param {string} text */
function updateText(node, identity, text) {
  drawn.set(node, { identity, attributes: {} });
  if (node.nodeValue !== text) node.nodeValue = text;
}

/** @param {HTMLElement} element @param {string} identity @param {Description} description */
function updateElement(element, identity, { kind, attributes, children }) {
  const last = drawn.get(element)?.attributes;
  drawn.set(element, { identity, attributes });

  const classes = [...kind.split(".").slice(1), attributes.class].filter(Boolean).join(" ");
  if (classes !== (element.getAttribute("class") ?? "")) element.setAttribute("class", classes);
  for (const name of Object.keys({ ...last, ...attributes })) {
    if (name.startsWith("on")) {
      if (!last?.[name]) element.addEventListener(name.slice(2), handle);
    } else if (!NOT_ATTRIBUTES.has(name) && attributes[name] !== last?.[name]) {
      setAttribute(element, name, attributes[name]);
    }
  }
  draw(element, children);

  updateValue(/** @type {HTMLInputElement} */ (element), attributes, last);
  if (attributes.paint !== last?.paint) attributes.paint?.(/** @type {HTMLCanvasElement} */ (element));
  if (!last) attributes.created?.(element);
}

/** @param {Element} element @param {string} name @param {unknown} value */
function setAttribute(element, name, value) {
  const isAria = name.startsWith("aria-"); // these spell out true and false
  if (value === undefined || value === null || (value === false && !isAria)) element.removeAttribute(name);
  else element.setAttribute(name, value === true && !isAria ? "" : String(value));
}

/**
 * A control shows the state's value, except while the visitor is typing over it.
 * @param {HTMLInputElement} control
 * @param {Attributes} attributes
 * @param {Attributes | undefined} last
 */
function updateValue(control, attributes, last) {
  if ("checked" in attributes) control.checked = Boolean(attributes.checked);
  if (!("value" in attributes)) return;
  const value = String(attributes.value);
  const isBeingTypedOver = control.matches("input:focus") && attributes.value === last?.value;
  if (control.value !== value && !isBeingTypedOver) control.value = value;
}

/**
 * Any listener may have changed the state, so each is followed by a redraw.
 * @param {Event} event
 */
function handle(event) {
  const listener = drawn.get(/** @type {Node} */ (event.currentTarget))?.attributes[`on${event.type}`];
  if (typeof listener !== "function") return;
  listener(event);
  redraw();
}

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
