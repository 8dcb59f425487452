// Calls that outlast a slow, hung or restarting server, and what to say meanwhile.

import { Refusal } from "./service.js";

const SLOW_MS = 400;
const PATIENCE_MS = 3000;
const RETRY_MS = 500;

export class Connection {
  /** Empty while all is well. */
  status = "";

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /**
   * Tries until there is an answer, so it fails only when `signal` calls it off.
   * @template T
   * @param {(request: object, signal: AbortSignal) => Promise<T>} method
   * @param {object} request @param {AbortSignal} signal
   */
  async call(method, request, signal) {
    // Patience grows, or a slow network would never get an answer through.
    for (let factor = 1; ; factor = Math.min(factor + 1, 5)) {
      const slow = setTimeout(() => this.#say(this.status || "Waiting for the server…"), SLOW_MS);
      try {
        const deadline = AbortSignal.timeout(PATIENCE_MS * factor);
        const answer = await method(request, AbortSignal.any([signal, deadline]));
        signal.throwIfAborted();
        this.#say("");
        return answer;
      } catch (error) {
        signal.throwIfAborted();
        const cause = error instanceof Refusal ? `refused: ${error.message}` : "does not answer";
        this.#say(`Trying again. The server ${cause}.`);
      } finally {
        clearTimeout(slow);
      }
      await wait(RETRY_MS * factor, signal);
    }
  }

  /** @param {string} status */
  #say(status) {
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
