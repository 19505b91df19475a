// Starts the page inside the element that Gradio gives it. A shadow root keeps the two's styles apart.

import { openAddress, readAddress, writeAddress } from "./address.js";
import { bring } from "./demo/bringing.js";
import { recallOwnRuns } from "./errors/bench.js";
import { useCaseKey } from "./errors/case.js";
import { watchOtherWindows } from "./errors/notes.js";
import { useUndoKey } from "./explorer/what_ifs.js";
import { problem, waiting } from "./parts.js";
import { restore, save, saveSoon } from "./saved.js";
import { ask, connect, messageOf, watchProgress } from "./server.js";
import { page, TABS } from "./shell.js";
import { adoptSetup, shownDemo, shownExplorer, state } from "./state.js";
import { draw } from "./viewer/dom.js";
import { redraw, startDrawing } from "./viewer/store.js";

const STYLES = ["viewer/base.css", "viewer/viewer.css", "page.css", "errors/errors.css", "how/how.css"];

/** @param {HTMLElement} element @param {string} address The app's. */
export async function start(element, address) {
  fitIntoFrame();
  connect(address);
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
    if (files.length && demo) bring(demo, files);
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
