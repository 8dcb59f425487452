// Calls that outlast a slow, hung or restarting server, and what to say meanwhile.

import { call, FinalRefusal, Refusal } from "./service.js";

const WAITING = "Waiting for the server…";
/** Only silence counts towards these two, and not the time that a whole answer takes. */
const SLOW_MS = 800;
const PATIENCE_MS = 3000;
/** How long that message outlasts a slow answer, so that it does not blink between two. */
const LINGER_MS = 1500;
const RETRY_MS = 500;

export class Connection {
  /** Empty while all is well. */
  status = "";
  #lingering = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /** @param {string} method @param {object} request @param {AbortSignal} signal */
  async ask(method, request, signal) {
    for await (const answer of this.answers(method, () => request, signal)) return answer;
  }

  /**
   * Yields a call's answers as they arrive. It tries until the call ends well, is refused for
   * good, or `signal` calls it off. Each try asks `request` anew, and so can go on from the last.
   * @param {string} method @param {() => object} request @param {AbortSignal} signal
   */
  async *answers(method, request, signal) {
    // Patience grows, or a slow network would never get an answer through.
    for (let factor = 1; ; factor = Math.min(factor + 1, 5)) {
      signal.throwIfAborted();
      // `AbortSignal.any` would do this, but needs Safari 17.4.
      const attempt = new AbortController();
      signal.addEventListener("abort", () => attempt.abort(), { signal: attempt.signal });
      /** @type {import("./service.js").Watch} */
      const watch = (step) => this.#watch(step, PATIENCE_MS * factor, attempt);
      try {
        for await (const answer of call(method, request(), attempt.signal, watch)) {
          signal.throwIfAborted();
          this.settle();
          yield answer;
        }
        return;
      } catch (error) {
        signal.throwIfAborted();
        const cause = error instanceof Refusal ? `refused: ${error.message}` : "does not answer";
        this.#say(`${error instanceof FinalRefusal ? "" : "Trying again. "}The server ${cause}.`);
        if (error instanceof FinalRefusal) throw error;
      } finally {
        attempt.abort();
      }
      await wait(RETRY_MS * factor, signal);
    }
  }

  /** Notes that nothing is overdue. */
  settle() {
    if (this.status !== WAITING) this.#say("");
    else this.#lingering ||= setTimeout(() => this.#say(""), LINGER_MS);
  }

  /**
   * Waits for the server's next bytes.
   * @template T
   * @param {Promise<T>} step @param {number} patience @param {AbortController} attempt
   */
  async #watch(step, patience, attempt) {
    const slow = setTimeout(() => this.#say(this.status || WAITING), SLOW_MS);
    const silent = setTimeout(() => attempt.abort(), patience);
    try {
      return await step;
    } finally {
      for (const timer of [slow, silent]) clearTimeout(timer);
    }
  }

  /** @param {string} status */
  #say(status) {
    clearTimeout(this.#lingering);
    this.#lingering = 0;
    if (status === this.status) return;
    this.status = status;
    this.changed();
  }
}

/** @param {number} milliseconds @param {AbortSignal} signal */
export async function wait(milliseconds, signal) {
  if (milliseconds > 0) await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
