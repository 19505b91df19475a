// A picture with a map stretched over exactly the whole of it. A grid is [rows, columns].

/** Where a value falls among the scale's colours. */
function colorAt(scale, value) {
  const clamped = Math.min(Math.max(value, scale.low), scale.high);
  const position = scale.logarithmic
    ? Math.log(clamped / scale.low) / Math.log(scale.high / scale.low)
    : (clamped - scale.low) / (scale.high - scale.low);
  return position * (scale.colors.length - 1);
}

function colorBar(scale) {
  const stops = scale.colors.filter((_, n) => n % 4 === 0).map(([r, g, b, a]) => `rgba(${r},${g},${b},${a / 255})`);
  return el(
    "div.color-bar",
    { role: "img", "aria-label": `Colour scale: ${scale.label}, from ${scale.ticks[0]} to ${scale.ticks.at(-1)}` },
    el("div.ramp", { style: `background:linear-gradient(90deg,${stops}),#a0a0a0` }),
    el("div.ticks", null, scale.ticks.map((tick) => el("span", null, tick))),
    el("div.small", null, scale.label),
  );
}

/** @param {number} cell @param {[number, number]} grid */
function cellBox(cell, [rows, columns]) {
  const [row, column] = [Math.floor(cell / columns), cell % columns];
  return [column / columns, row / rows, (column + 1) / columns, (row + 1) / rows];
}

/**
 * The cell of the grid `to` that lies under the centre of a cell of the grid `from`.
 * @param {number} cell @param {[number, number]} from @param {[number, number]} to
 */
function cellUnder(cell, from, [rows, columns]) {
  const [left, top, right, bottom] = cellBox(cell, from);
  return Math.floor(((top + bottom) / 2) * rows) * columns + Math.floor(((left + right) / 2) * columns);
}

function boxElement(kind, [left, top, right, bottom]) {
  const style = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
  return el(`span.box.${kind}`, { style });
}

class Overlay {
  /** `handlers`: point(cell or null), press(cell) and release(). With them, arrows and Enter do what the pointer does. */
  constructor(url, label, grid, handlers) {
    this.grid = grid;
    this.canvas = el("canvas");
    this.outlines = el("div.outlines");
    this.cursor = el("div.outlines");
    const image = el("img", { src: url || null, alt: label, draggable: "false" });
    this.node = el("div.overlay", null, image, this.canvas, this.outlines, this.cursor);
    image.addEventListener("load", () => this.node.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight));
    if (handlers) this.listen(handlers, label);
  }

  /** `look` is {opacity, smooth}; `outlines` maps a CSS class to boxes. */
  draw(values, scale, look, outlines = {}) {
    const [rows, columns] = this.grid;
    const zoom = look.smooth ? Math.ceil(84 / Math.max(rows, columns)) : 1;
    const positions = values.map((value) => colorAt(scale, value));
    const near = (x, count) => Math.min(Math.max((x + 0.5) / zoom - 0.5, 0), count - 1);
    const image = new ImageData(columns * zoom, rows * zoom);
    for (let pixel = 0; pixel < image.width * image.height; pixel++) {
      // Values are blended before they are coloured, so that every colour shown is on the colour bar.
      const [x, y] = [near(pixel % image.width, columns), near(Math.floor(pixel / image.width), rows)];
      const [left, top] = [Math.floor(x), Math.floor(y)];
      const along = (row) => positions[row * columns + left] * (left + 1 - x) + positions[row * columns + Math.ceil(x)] * (x - left);
      image.data.set(scale.colors[Math.round(along(top) * (top + 1 - y) + along(Math.ceil(y)) * (y - top))], pixel * 4);
    }
    Object.assign(this.canvas, { width: image.width, height: image.height });
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    Object.assign(this.canvas.style, { opacity: look.opacity, imageRendering: look.smooth ? "auto" : "pixelated" });
    fill(this.outlines, Object.entries(outlines).map(([kind, boxes]) => boxes.map((box) => boxElement(kind, box))));
  }

  mark(cell, text) {
    fill(this.cursor, cell != null && [boxElement("cursor", cellBox(cell, this.grid)), text && el("span.readout", null, text)]);
  }

  listen({ point, press = () => {}, release = () => {} }, label) {
    const node = this.node;
    const [rows, columns] = this.grid;
    const within = (x, count) => Math.min(Math.max(Math.floor(x), 0), count - 1);
    const cellAt = (row, column) => within(row, rows) * columns + within(column, columns);
    let [cell, pressed] = [cellAt(rows / 2, columns / 2), false];
    const follow = (event) => {
      const area = node.getBoundingClientRect();
      const [x, y] = [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height];
      cell = cellAt(y * rows, x * columns);
      point(cell);
      if (pressed) press(cell);
    };
    const finish = () => {
      if (pressed) release();
      pressed = false;
    };
    node.tabIndex = 0;
    node.setAttribute("role", "application");
    node.setAttribute("aria-label", `${label}. Arrow keys move over its cells; Enter picks or paints one.`);
    node.addEventListener("pointerdown", (event) => {
      pressed = true;
      node.setPointerCapture(event.pointerId);
      follow(event);
    });
    node.addEventListener("pointermove", follow);
    for (const name of ["pointerup", "pointercancel"]) node.addEventListener(name, finish);
    for (const name of ["pointerleave", "blur"]) node.addEventListener(name, () => point(null));
    node.addEventListener("focus", () => node.matches(":focus-visible") && point(cell));
    node.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
      if (step) cell = cellAt(Math.floor(cell / columns) + step[0], (cell % columns) + step[1]);
      else if (event.key === "Enter" || event.key === " ") press(cell), release();
      else return;
      event.preventDefault();
      point(cell);
    });
  }
}
