// Parts that several tabs use: messages, signs of waiting, pop-ups, and ways to give a file.

import { askAgain, isStopping, stop } from "./server.js";
import { state } from "./state.js";
import { button } from "./viewer/controls.js";
import { h } from "./viewer/dom.js";

/**
 * @import { Attributes, Child } from "./viewer/dom.js"
 * @import { Task } from "./state.js"
 */

/** @param {string} message @param {() => void} [retry] */
export function problem(message, retry) {
  if (!message) return null;
  /** @param {HTMLElement} element */
  const created = (element) => element.scrollIntoView({ block: "nearest" });
  return h(
    "div.problem",
    { role: "alert", key: message, created },
    h("span", null, message),
    retry && button("Try again", retry),
  );
}

/**
 * The styles show it only once it has been there for a moment, so quick replies do not flicker.
 * @param {string} message @param {string} [job] If the server knows how far this is, the bar says so.
 * A slow model's words stand in for the message as they come.
 */
export function waiting(message, job = "") {
  const [done, total] = state.readiness.jobs[job] ?? [];
  const words = state.readiness.words[job];
  const bar = h("progress", {
    "aria-label": message,
    key: total ? "known" : "",
    ...(total ? { max: total, value: done } : {}),
  });
  return h(
    "div.waiting",
    { "aria-busy": true },
    bar,
    words?.length && !total
      ? h("span.written", { role: "status", "aria-label": "The words so far" }, `${words.join(" ")} …`)
      : h("span", null, total ? `${message} ${done} of ${total}` : message),
    words && button(isStopping(job) ? "Stopping…" : "Stop", () => stop(job), { enabled: !isStopping(job) }),
  );
}

/**
 * The sign that a reply is on the way, or why it did not come.
 * @param {{status: string, problem: string, job: string, key: string}} fetched @param {string} message
 */
export function statusOf(fetched, message) {
  if (fetched.status === "waiting") return waiting(message, fetched.job);
  return problem(fetched.problem, () => askAgain(fetched));
}

/** @param {Task} task */
export function taskStatus({ isRunning, message, job, problem: failure }) {
  if (isRunning) return waiting(message, job);
  return problem(failure) ?? (message && h("p.small", { role: "status" }, message));
}

/**
 * Escape and a click elsewhere close it; see main.js.
 * @param {string} name Only one pop-up is open at a time.
 * @param {Child} label
 * @param {() => Child} content
 * @param {Attributes} [attributes] Of its button.
 */
export function popUp(name, label, content, attributes) {
  const isOpen = state.popUp === name;
  function toggle() {
    state.popUp = isOpen ? "" : name;
  }
  return h(
    "div.pop-up",
    { key: name },
    button([label, h("span.icon.down")], toggle, { "aria-expanded": isOpen, ...attributes }),
    isOpen && h("div.card.sheet", { role: "group", "aria-label": name }, content()),
  );
}

/**
 * @param {Child} text
 * @param {(files: File[]) => void} use
 * @param {{label?: string, multiple?: boolean, class?: string}} [options]
 */
export function fileButton(text, use, { label, multiple = false, class: kind } = {}) {
  /** @param {{currentTarget: HTMLInputElement}} event */
  function onchange({ currentTarget: input }) {
    const files = [...(input.files ?? [])];
    input.value = ""; // or choosing the same file again would do nothing
    if (files.length) use(files);
  }
  return h(
    "label.button.file",
    { class: kind },
    text,
    h("input", { type: "file", multiple, "aria-label": label, onchange }),
  );
}

/**
 * Attributes that make an element take dropped files. Of two such, one inside the other, the inner takes them.
 * @param {string} name @param {(files: File[]) => void} use
 * @returns {Attributes}
 */
export function dropTarget(name, use) {
  return {
    "data-dropping": state.dropTarget === name,
    ondragover(event) {
      if (event.defaultPrevented || !event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      state.dropTarget = name;
    },
    ondragleave() {
      if (state.dropTarget === name) state.dropTarget = "";
    },
    ondrop(event) {
      const files = [...(event.dataTransfer?.files ?? [])];
      if (event.defaultPrevented || !files.length) return;
      event.preventDefault();
      state.dropTarget = "";
      use(files);
    },
  };
}

/**
 * A text field with a button that sends it.
 * @param {{label: string, action: string, value: string, type: (text: string) => void, send: (text: string) => void}} parts
 */
export function textForm({ label, action, value, type, send }) {
  /** @type {Attributes} */
  const input = {
    type: "text",
    maxlength: 5000,
    placeholder: label,
    "aria-label": label,
    value,
    oninput: (event) => type(event.currentTarget.value),
  };
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    if (value.trim()) send(value.trim());
  }
  return h("form.text-form", { key: label, onsubmit }, h("input", input), h("button.button", null, action));
}
