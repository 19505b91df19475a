// Starts the page inside the element that Gradio gives it, and draws what stands around every tab.

import { leftOutOfLink, link, openAddress, readAddress, writeAddress } from "./address.js";
import { figureExports } from "./demo/explorer.js";
import { addPictures } from "./demo/pictures.js";
import { demoTab, followDemo } from "./demo/tab.js";
import { webcamDialog } from "./demo/webcam.js";
import { useUndoKey } from "./demo/what_ifs.js";
import { useCaseKey } from "./errors/case.js";
import { watchOtherWindows } from "./errors/notes.js";
import { recallOwnRuns } from "./errors/ranking.js";
import { errorsExports, errorsTab, followErrors } from "./errors/tab.js";
import { followHow, howTab } from "./how/tab.js";
import { popUp, problem, waiting } from "./parts.js";
import { restore, save, saveSoon } from "./saved.js";
import { ask, connect, messageOf, perform, watchProgress } from "./server.js";
import { adoptSetup, newTask, shownDemo, shownExplorer, state } from "./state.js";
import { button } from "./viewer/controls.js";
import { draw, h, redraw, startDrawing } from "./viewer/dom.js";

/**
 * @import { Backbone } from "./viewer/api.js"
 * @import { Child } from "./viewer/dom.js"
 * @import { Tab } from "./state.js"
 * @typedef {object} TabParts
 * @property {string} title
 * @property {() => void} follow Asks for whatever replies the state now calls for.
 * @property {() => Child} view
 * @property {() => (() => Child) | null} exports
 */

const STYLES = ["viewer/base.css", "viewer/viewer.css", "page.css", "errors/errors.css", "how/how.css"];

/** @param {HTMLElement} element @param {string} address The app's. */
export async function start(element, address) {
  fitIntoFrame();
  connect(address);
  // A shadow root keeps our styles and Gradio's apart.
  const shadow = element.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
  const styled = Promise.all(STYLES.map((path) => addStyles(shadow, path)));
  const root = shadow.appendChild(Object.assign(document.createElement("div"), { className: "lens" }));

  async function load() {
    try {
      const [setup] = await Promise.all([ask("setup", {}), styled.then(() => draw(root, waiting("Loading…")))]);
      adoptSetup(setup);
    } catch (error) {
      await styled;
      draw(root, problem(messageOf(error), load));
      return;
    }
    recallOwnRuns();
    openAddress({ isRestored: restore() });
    listen(root);
    watchProgress(); // even if the warm-up is over, since it may have failed
    startDrawing(() => {
      TABS[state.tab].follow();
      writeAddress();
      saveSoon();
      draw(root, page());
    });
  }
  await load();
}

/**
 * A Space sizes its frame to the content, and then `svh`, `fixed` and `sticky` no longer refer to what a visitor sees.
 * With this attribute, Gradio asks for a frame that just fills the visitor's window instead.
 */
function fitIntoFrame() {
  document.documentElement.toggleAttribute("data-gradio-cover", window.parent !== window);
}

/** @param {ShadowRoot} shadow @param {string} path */
function addStyles(shadow, path) {
  return new Promise((resolve) => {
    const href = new URL(path, import.meta.url).href;
    shadow.append(
      Object.assign(document.createElement("link"), { rel: "stylesheet", href, onload: resolve, onerror: resolve }),
    );
  });
}

/**
 * For what happens to the whole window, and not to one element.
 * @param {HTMLElement} root
 */
function listen(root) {
  window.addEventListener("popstate", () => {
    readAddress();
    redraw();
  });
  window.addEventListener("pagehide", save);
  document.addEventListener("paste", (event) => {
    const files = [...(event.clipboardData?.files ?? [])];
    const demo = shownDemo();
    if (files.length && demo) addPictures(demo, files);
    redraw();
  });
  document.addEventListener("pointerdown", (event) => {
    const isInside = event.composedPath().some((node) => node instanceof Element && node.matches(".pop-up"));
    if (!isInside) state.popUp = "";
    redraw();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && state.popUp) {
      /** @type {HTMLElement | null} */ (root.querySelector(".pop-up > [aria-expanded=true]"))?.focus();
      state.popUp = "";
    } else {
      useUndoKey(event, shownExplorer());
      useCaseKey(event, root);
    }
    redraw();
  });
  // A file that misses its target would make the browser leave the page.
  for (const name of /** @type {const} */ (["dragover", "drop"])) {
    window.addEventListener(name, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  }
  watchOtherWindows();
}

// The header, and the note on backbones that are still on their way.

const COPIED_MILLISECONDS = 5000;
const MEGABYTE = 1e6;

/** @param {"change" | "photo"} name @param {string} title @returns {TabParts} */
function demoParts(name, title) {
  return {
    title,
    follow: () => followDemo(state[name]),
    view: () => demoTab(state[name]),
    exports: () => () => figureExports(state[name].explorer),
  };
}

/** @type {Record<Tab, TabParts>} */
const TABS = {
  change: demoParts("change", "What changed?"),
  photo: demoParts("photo", "What and where"),
  errors: { title: "Errors", follow: followErrors, view: errorsTab, exports: errorsExports },
  how: { title: "How it works", follow: followHow, view: howTab, exports: () => null },
};
const TAB_NAMES = /** @type {Tab[]} */ (Object.keys(TABS));

function page() {
  const { view, exports } = TABS[state.tab];
  const exportsOfTab = exports();
  return [
    h(
      "header.top",
      null,
      h("h1", null, "Caption Lens"),
      h("div.tabs", { role: "tablist", "aria-label": "Caption Lens" }, TAB_NAMES.map(tabButton)),
      h("p.tagline", null, "See why a captioning model said what it said"),
      h(
        "div.row.actions",
        null,
        copyLink(),
        exportsOfTab && popUp("Export", "Export", exportsOfTab, { class: "primary" }),
      ),
    ),
    h(
      "div.content",
      { key: state.tab, role: "tabpanel", "aria-labelledby": `tab-${state.tab}` },
      problem(state.readiness.problem ?? ""),
      view(),
    ),
    backboneNote(),
    webcamDialog(),
  ];
}

/** @param {Tab} name @param {number} place */
function tabButton(name, place) {
  const isSelected = name === state.tab;
  /** @param {KeyboardEvent & {currentTarget: Element}} event */
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const next = (place + step + TAB_NAMES.length) % TAB_NAMES.length;
    state.tab = TAB_NAMES[next];
    event.currentTarget.parentElement?.querySelectorAll("button")[next].focus();
  }
  function onclick() {
    state.tab = name;
  }
  const attributes = { role: "tab", id: `tab-${name}`, "aria-selected": isSelected, tabindex: isSelected ? 0 : -1 };
  return h("button", { ...attributes, onclick, onkeydown }, TABS[name].title);
}

/**
 * The older command comes first, as it needs neither https nor the permission of a page that frames this one.
 * @param {string} text
 */
async function copyText(text) {
  /** @param {ClipboardEvent} event */
  function fill(event) {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  }
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) await navigator.clipboard.writeText(text);
}

function copyLink() {
  async function copy() {
    const task = newTask();
    state.copying = task;
    await perform(task, "", async () => {
      try {
        await copyText(link());
      } catch {
        throw new Error("This browser does not let the page copy. Here is the link:");
      }
      return `Link copied. ${leftOutOfLink()}`;
    });
    if (task.problem) return;
    setTimeout(() => {
      task.message = "";
      redraw();
    }, COPIED_MILLISECONDS);
  }
  const { message, problem: failure } = state.copying;
  /** @param {HTMLElement} input */
  const select = (input) => /** @type {HTMLInputElement} */ (input).select();
  const byHand =
    failure &&
    h("input", {
      type: "text",
      readonly: true,
      "aria-label": "Link",
      value: link(),
      created: select,
      onblur: () => Object.assign(state.copying, newTask()),
    });
  return h(
    "div.pop-up",
    null,
    button("Copy link", copy),
    (message || failure) && h("div.card.sheet.brief", { role: "status" }, message || failure, byHand),
  );
}

/** @param {Backbone} backbone */
function backboneLine({ name, downloaded, size }) {
  const megabytes = `${Math.round(downloaded / MEGABYTE)} of ${Math.round(size / MEGABYTE)} MB`;
  const text = size ? `Downloading the backbone ${name}: ${megabytes}` : `Loading the backbone ${name}…`;
  const amount = size ? { max: size, value: downloaded } : {};
  return h("div.row", { key: `${name} ${size}` }, h("progress", { "aria-label": text, ...amount }), text);
}

function backboneNote() {
  const { backbones, isWarmingUp } = state.readiness;
  if (!backbones.length && !isWarmingUp) return null;
  return h(
    "div.card.readiness",
    { role: "group", "aria-label": "The models are getting ready" },
    backbones.length
      ? backbones.map(backboneLine)
      : h("div.row", null, h("progress", { "aria-label": "Starting" }), "Starting the models…"),
    h("span.small", null, "The examples and Errors work meanwhile. Your own pictures wait their turn."),
  );
}
