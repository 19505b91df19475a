// A picture with a 14×14 map stretched over exactly the whole of it.

const GRID = 14;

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

const cellBox = (cell) => [cell % GRID, Math.floor(cell / GRID), (cell % GRID) + 1, Math.floor(cell / GRID) + 1].map((x) => x / GRID);

function boxElement(kind, [left, top, right, bottom]) {
  const style = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;height:${100 * (bottom - top)}%`;
  return el(`span.box.${kind}`, { style });
}

class Overlay {
  /** `handlers`: point(cell or null), press(cell) and release(). With them, arrows and Enter do what the pointer does. */
  constructor(url, label, handlers) {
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
    const side = look.smooth ? GRID * 6 : GRID;
    const positions = values.map((value) => colorAt(scale, value));
    const near = (x) => Math.min(Math.max(((x + 0.5) * GRID) / side - 0.5, 0), GRID - 1);
    const image = new ImageData(side, side);
    for (let pixel = 0; pixel < side * side; pixel++) {
      // Values are blended before they are coloured, so that every colour shown is on the colour bar.
      const [x, y] = [near(pixel % side), near(Math.floor(pixel / side))];
      const [left, top] = [Math.min(Math.floor(x), GRID - 2), Math.min(Math.floor(y), GRID - 2)];
      const along = (row) => positions[row * GRID + left] * (left + 1 - x) + positions[row * GRID + left + 1] * (x - left);
      image.data.set(scale.colors[Math.round(along(top) * (top + 1 - y) + along(top + 1) * (y - top))], pixel * 4);
    }
    this.canvas.width = this.canvas.height = side;
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    Object.assign(this.canvas.style, { opacity: look.opacity, imageRendering: look.smooth ? "auto" : "pixelated" });
    fill(this.outlines, Object.entries(outlines).map(([kind, boxes]) => boxes.map((box) => boxElement(kind, box))));
  }

  mark(cell, text) {
    fill(this.cursor, cell != null && [boxElement("cursor", cellBox(cell)), text && el("span.readout", null, text)]);
  }

  listen({ point, press = () => {}, release = () => {} }, label) {
    const node = this.node;
    const within = (x) => Math.min(Math.max(x, 0), GRID - 1);
    let [cell, pressed] = [7 * GRID + 7, false];
    const follow = (event) => {
      const area = node.getBoundingClientRect();
      const [x, y] = [(event.clientX - area.left) / area.width, (event.clientY - area.top) / area.height];
      cell = within(Math.floor(y * GRID)) * GRID + within(Math.floor(x * GRID));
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
      if (step) cell = within(Math.floor(cell / GRID) + step[0]) * GRID + within((cell % GRID) + step[1]);
      else if (event.key === "Enter" || event.key === " ") press(cell), release();
      else return;
      event.preventDefault();
      point(cell);
    });
  }
}
