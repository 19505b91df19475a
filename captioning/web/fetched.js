// Replies that follow from the state. Before each drawing, a view says which request it wants the reply to.
// A reply to any other request is never called fresh, however late it comes.

import { ask, messageOf, newJob } from "./server.js";
import { redraw } from "./viewer/store.js";

/**
 * @import { Actions } from "./viewer/api.js"
 * @import { Fetched, Task } from "./state.js"
 */

const PAUSE_MILLISECONDS = 200; // long enough for the next key, or the next step of a slider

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
  fetched.asking?.abort();
  Object.assign(fetched, { key, problem: "", status: request ? "waiting" : "idle", job: newJob() });
  if (!request) {
    fetched.reply = null;
    return;
  }

  fetched.asking = new AbortController();
  const { signal } = fetched.asking;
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
