// The link to the server: requests, uploads, how far it is with whatever is slow, and replies that follow the state.

import { state } from "./state.js";
import { redraw } from "./viewer/dom.js";

/**
 * @import { Actions } from "./viewer/api.js"
 * @import { Fetched, Task } from "./state.js"
 */

const SLOW_MILLISECONDS = 1000; // a request that takes longer is asked after, at this interval
const WRITING_MILLISECONDS = 250; // the interval while a slow model's words come in
const TOO_LARGE = 413;
const SERVER_ERROR = 500;
const VISITOR_KEY = "caption-lens-visitor";
const PAUSE_MILLISECONDS = 200; // long enough for the next key, or the next step of a slider

/** Trying again may help, as it would not with a request that was refused. */
export class Unreachable extends Error {
  constructor(message = "The server cannot be reached. Check the connection and try again.") {
    super(message);
  }
}

/** The visitor stopped it, and may want it after all. */
export class Stopped extends Error {}

let root = "";
const visitor = visitorName();
/** @type {Set<string>} */
const stoppedJobs = new Set();
/** @type {Set<string>} */
const slowJobs = new Set();
/** @type {Promise<void> | null} */
let watching = null;

/** @param {string} address The app's, without a slash at its end. */
export function connect(address) {
  root = address;
}

/** @param {string} path Among the page's routes. */
export function addressOf(path) {
  return `${root}/lens_api/${path}`;
}

export function newJob() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * @template {keyof Actions} Action
 * @param {Action} action
 * @param {Actions[Action]["request"]} request
 * @param {{signal?: AbortSignal, job?: string}} [options]
 * @returns {Promise<Actions[Action]["reply"]>}
 */
export async function ask(action, request, { signal, job = newJob() } = {}) {
  const becomingSlow = setTimeout(() => {
    slowJobs.add(job);
    watchProgress();
  }, SLOW_MILLISECONDS);
  // Nobody will read the reply, so a slow model need not finish it.
  const abandon = () => slowJobs.has(job) && stop(job);
  signal?.addEventListener("abort", abandon);
  try {
    return await post(action, request, { signal, job });
  } catch (error) {
    throw isStopping(job) ? new Stopped(messageOf(error)) : error;
  } finally {
    stoppedJobs.delete(job);
    signal?.removeEventListener("abort", abandon);
    clearTimeout(becomingSlow);
    slowJobs.delete(job);
  }
}

/**
 * The job's own request then fails with "Stopped.".
 * @param {string} job
 */
export function stop(job) {
  stoppedJobs.add(job);
  post("stop", { stopped: job }).catch(() => null);
}

/**
 * A model stops at its next token, so not while it is encoding a picture.
 * @param {string} job
 */
export function isStopping(job) {
  return stoppedJobs.has(job);
}

/** A random name by which a public host tells whose runs are whose. It lasts as long as the browser allows. */
function visitorName() {
  const made = crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    if (!localStorage.getItem(VISITOR_KEY)) localStorage.setItem(VISITOR_KEY, made);
    return localStorage.getItem(VISITOR_KEY) ?? made;
  } catch {
    return made;
  }
}

/** @param {keyof Actions} action @param {object} request @param {{signal?: AbortSignal, job?: string}} [options] */
async function post(action, request, { signal, job = "" } = {}) {
  const options = {
    method: "POST",
    headers: { "content-type": "application/json", "x-job": job, "x-visitor": visitor },
    body: JSON.stringify(request),
    signal,
  };
  const response = await fetch(addressOf(action), options).catch(() => null);
  if (response?.status === TOO_LARGE) throw new Error("The request is too large for the server.");
  if (response?.status === SERVER_ERROR) {
    throw new Error("The app could not answer that request. The server's log has the details.");
  }
  const reply = await response?.json().catch(() => undefined);
  if (response?.ok && reply !== undefined) return reply;
  if (typeof reply?.detail === "string") throw new Error(reply.detail);
  const [fault] = reply?.detail ?? []; // FastAPI's list of what does not fit the request's type
  if (fault) throw new Error(`The request cannot be used (${fault.loc.slice(1).join(".")}: ${fault.msg}).`);
  throw new Unreachable();
}

/** Keeps `state.readiness` up to date. It is done when no backbone is loading and no request is slow. */
export function watchProgress() {
  watching ??= pollUntilIdle().finally(() => {
    watching = null;
  });
  return watching;
}

async function pollUntilIdle() {
  for (;;) {
    const idle = { isWarmingUp: false, backbones: [], jobs: {}, words: {} };
    state.readiness = await post("readiness", { jobs: [...slowJobs] }).catch(() => idle);
    redraw();
    const pause = Object.keys(state.readiness.words).length ? WRITING_MILLISECONDS : SLOW_MILLISECONDS;
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!(state.readiness.isWarmingUp || state.readiness.backbones.length || slowJobs.size)) return;
  }
}

/**
 * Sends the files untouched, in one request, and gives their paths on the server.
 * @param {File[]} files
 * @param {(share: number) => void} [onProgress]
 * @returns {Promise<string[]>}
 */
export async function upload(files, onProgress) {
  const limit = state.setup.limits.bytes;
  const form = new FormData();
  for (const file of files) {
    if (file.size > limit) throw new Error(`${file.name}: more than the limit of ${limit / 1e6} MB.`);
    if (!file.size) throw new Error(`${file.name}: the file is empty.`);
    form.append("files", file);
  }
  const request = new XMLHttpRequest(); // fetch cannot tell how far an upload is
  request.open("POST", `${root}/gradio_api/upload`);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => {
    onProgress?.(loaded / total);
    redraw();
  };
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(form);
  });
  if (Array.isArray(request.response)) return request.response;
  throw new Unreachable(`${files.map(({ name }) => name).join(" and ")}: the upload failed. Try again.`);
}

// Replies that follow from the state. Before each drawing, a view says which request it wants the reply to.
// A reply to any other request is never called fresh, however late it comes.

/**
 * @template {keyof Actions} Action
 * @param {Fetched<Action>} fetched
 * @param {Actions[Action]["request"] | null} request Null if nothing is wanted.
 * @param {(reply: Actions[Action]["reply"]) => void} [onReply]
 */
export function follow(fetched, request, onReply) {
  const key = request ? JSON.stringify(request) : "";
  if (key === fetched.key) return;
  const isInABurst = fetched.status === "waiting";
  fetched.controller?.abort();
  Object.assign(fetched, { key, problem: "", status: request ? "waiting" : "idle", job: newJob() });
  if (!request) {
    fetched.reply = null;
    return;
  }

  fetched.controller = new AbortController();
  const { signal } = fetched.controller;
  async function send() {
    if (signal.aborted) return;
    try {
      const reply = await ask(fetched.action, JSON.parse(key), { signal, job: fetched.job });
      if (signal.aborted) return;
      Object.assign(fetched, { reply, status: "fresh" });
      onReply?.(reply);
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(fetched, { reply: null, status: "failed", problem: messageOf(error) });
    }
    redraw();
  }
  setTimeout(send, isInABurst ? PAUSE_MILLISECONDS : 0);
}

/**
 * @template {keyof Actions} Action
 * @param {Fetched<Action>} fetched
 */
export function fresh(fetched) {
  return fetched.status === "fresh" ? fetched.reply : null;
}

/** @param {{key: string}} fetched */
export function askAgain(fetched) {
  fetched.key = "";
}

/**
 * Runs something that the visitor set going, and keeps in `task` how it went.
 * @param {Task} task
 * @param {string} message
 * @param {() => Promise<string>} work Gives the message that stays when it is done.
 */
export async function perform(task, message, work) {
  Object.assign(task, { isRunning: true, message, problem: "", job: newJob() });
  redraw();
  try {
    task.message = await work();
  } catch (error) {
    Object.assign(task, { message: "", problem: messageOf(error) });
  }
  task.isRunning = false;
  redraw();
}
