// The link to the server, and the small controls that every tab uses.

/** Starts a tab. `start(root, app)` gets `app.ask(action, request)`, `app.upload(file)` and the server's set-up. */
async function mount(element, server, upload, start) {
  const root = element.querySelector(".lens");
  const app = {
    async ask(action, request = {}) {
      const text = await server.ask({ ...request, action }).catch(() => null);
      if (typeof text !== "string") throw new Error("The server cannot be reached. Check the connection and try again.");
      const reply = JSON.parse(text);
      if (reply.error) throw new Error(reply.error);
      return reply;
    },
    async upload(file) {
      const limit = app.limits.bytes;
      if (file.size > limit) throw new Error(`${file.name}: more than the limit of ${limit / 1e6} MB.`);
      if (!file.size) throw new Error(`${file.name}: the file is empty.`);
      const sent = await upload(file).catch(() => null);
      if (!sent?.path) throw new Error(`${file.name}: the upload failed. Try again.`);
      return sent.path;
    },
  };
  const load = async () => {
    fill(root, el("p.small", null, "Loading…"));
    try {
      Object.assign(app, await app.ask("setup", { pictures: start.pictures }));
      start(root, app);
    } catch (error) {
      fill(root, el("p.problem", { role: "alert" }, error.message), button("Try again", load));
    }
  };
  load();
}

/** Runs `redraw`. If that replaces the focused control, the focus goes to its namesake, or to what took its place. */
function keepingFocus(redraw) {
  const [focused, root] = [document.activeElement, document.activeElement?.closest(".lens")];
  if (!root) return redraw();
  const controls = () => [...root.querySelectorAll("button, input, select, summary")].filter((node) => node.offsetParent && !node.disabled);
  const nameOf = (node) => `${node.className} ${node.ariaLabel ?? node.textContent}`;
  const place = controls().indexOf(focused);
  redraw();
  if (focused.isConnected || root.contains(document.activeElement)) return;
  const now = controls();
  (now.find((node) => nameOf(node) === nameOf(focused)) ?? now[Math.min(place, now.length - 1)])?.focus({ preventScroll: true });
}

/** Shows that work is going on in `node`, and what went wrong. Only the latest task's result is used. */
class Status {
  constructor(node) {
    this.busy = node;
    this.node = el("div", { role: "alert" });
    this.latest = 0;
  }

  async run(task, use = () => {}, failed = () => {}) {
    const mine = ++this.latest;
    this.busy.setAttribute("aria-busy", true);
    try {
      const result = await task();
      if (mine === this.latest) keepingFocus(() => (fill(this.node), use(result)));
    } catch (error) {
      if (mine === this.latest) fill(this.node, el("p.problem", null, error.message)), failed();
    } finally {
      if (mine === this.latest) this.busy.setAttribute("aria-busy", false);
    }
  }
}

const button = (label, onclick, attributes) => el("button.plain", { onclick, ...attributes }, label);
const row = (...children) => el("div.row", null, children);
const field = (label, control) => el("label.field", null, el("span", null, label), control);
const fold = (title, ...content) => el("details", null, el("summary", null, title), content);

/** `options` is a list of [value, label]. */
function choice(label, options, value, onchange) {
  const menu = el("select", { "aria-label": label, onchange: () => onchange(menu.value) }, options.map(([value, text]) => el("option", { value }, text)));
  menu.value = value;
  return field(label, menu);
}

function segments(label, options, value, onchange) {
  const buttons = options.map(([option, text]) => el("button", { onclick: () => (group.show(option), onchange(option)) }, text));
  const group = el("div.segments", { role: "group", "aria-label": label }, buttons);
  group.show = (chosen) => buttons.forEach((node, n) => node.setAttribute("aria-pressed", options[n][0] === chosen));
  group.show(value);
  return group;
}

/** `event` is "input" for what is drawn in the browser, and "change" for what needs the server. */
function slider(label, [min, max, step], value, onchange, event = "change") {
  const shown = el("output", null, String(value));
  const input = el("input", { type: "range", min, max, step, value, "aria-label": label, oninput: () => fill(shown, input.value) });
  input.addEventListener(event, () => onchange(Number(input.value)));
  return field(label, [input, shown]);
}

function wholeNumber(label, [min, max], value, onchange) {
  const input = el("input", { type: "number", min, max, value });
  input.onchange = () => onchange((input.value = Math.min(Math.max(Math.round(input.value) || 0, min), max)));
  return field(label, input);
}

function fileButton(label, onfiles, attributes) {
  const input = el("input", { type: "file", hidden: true, "aria-label": label, ...attributes });
  input.onchange = () => {
    if (input.files.length) onfiles([...input.files]);
    input.value = "";
  };
  return el("span", null, button(label, () => input.click()), input);
}

function saveFile(name, content) {
  const link = el("a", { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** A button for each [format, label]; `request(format)` returns the server's {name, base64}. */
function downloads(label, formats, request) {
  const node = el("div.downloads");
  const status = new Status(node);
  const save = ({ name, base64 }) => saveFile(name, Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)));
  const buttons = formats.map(([format, text]) => button(text, () => status.run(() => request(format), save)));
  return fill(node, row(el("span.small", null, label), buttons), status.node);
}

/**
 * Controls for a figure's layout, which they write into `look`.
 * @param {Record<string, unknown>} look
 */
function figureOptions(look) {
  const set = (name) => (value) => (look[name] = value);
  const count = (label, name) => wholeNumber(label, [0, 80], 0, (value) => set(name)(Number(value) || null));
  const tick = (label, name, checked) => field(label, el("input", { type: "checkbox", checked, onchange: (event) => set(name)(event.target.checked) }));
  const words = el("input", { type: "text", placeholder: "content words; or all; or dog, ball" });
  words.oninput = () => set("words")(words.value.trim() === "all" ? "all" : words.value.match(/[^\s,]+/g));
  return fold(
    "Figure layout",
    row(
      choice("Width", [["two", "two columns of a paper"], ["one", "one column"]], "two", set("width")),
      count("Columns", "columns"),
      count("Rows", "rows"),
      el("span.small", null, "0 is automatic."),
      field("Tiles of a photo", words),
      tick("Case ids", "ids", false),
      tick("The truth", "truth", true),
    ),
  );
}

const FIGURE_FORMATS = [["png", "PNG"], ["svg", "SVG"], ["pdf", "PDF"], ["npz", "Arrays"]];
