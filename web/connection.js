// Calls that outlast a slow, hung or restarting server, and what to say meanwhile.

import { FinalRefusal, Refusal } from "./service.js";

const WAITING = "Waiting for the server…";
const SLOW_MS = 800;
/** How long that message outlasts a slow answer, so that it does not blink between two. */
const LINGER_MS = 2500;
const PATIENCE_MS = 3000;
const RETRY_MS = 500;

export class Connection {
  /** Empty while all is well. */
  status = "";
  /** When the last slow call was answered, or infinity while one is under way. */
  #slowAt = 0;

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /**
   * Tries until there is an answer, a final refusal, or `signal` calls it off.
   * @template T
   * @param {(request: object, signal: AbortSignal) => Promise<T>} method
   * @param {object} request @param {AbortSignal} signal
   */
  async call(method, request, signal) {
    // Patience grows, or a slow network would never get an answer through.
    for (let factor = 1; ; factor = Math.min(factor + 1, 5)) {
      // `AbortSignal.any` would do this, but needs Safari 17.4.
      const attempt = new AbortController();
      signal.addEventListener("abort", () => attempt.abort(), { signal: attempt.signal });
      const deadline = setTimeout(() => attempt.abort(), PATIENCE_MS * factor);
      const slow = setTimeout(() => {
        this.#slowAt = Infinity;
        this.#say(this.status || WAITING);
      }, SLOW_MS);
      try {
        const answer = await method(request, attempt.signal);
        signal.throwIfAborted();
        this.settle();
        return answer;
      } catch (error) {
        signal.throwIfAborted();
        const cause = error instanceof Refusal ? `refused: ${error.message}` : "does not answer";
        this.#say(`${error instanceof FinalRefusal ? "" : "Trying again. "}The server ${cause}.`);
        if (error instanceof FinalRefusal) throw error;
      } finally {
        for (const timer of [deadline, slow]) clearTimeout(timer);
        attempt.abort();
      }
      await wait(RETRY_MS * factor, signal);
    }
  }

  /** Notes that nothing is overdue. */
  settle() {
    if (this.status !== WAITING) return this.#say("");
    if (this.#slowAt !== Infinity) return;
    const slowAt = performance.now();
    this.#slowAt = slowAt;
    setTimeout(
      () => this.#slowAt === slowAt && this.status === WAITING && this.#say(""),
      LINGER_MS,
    );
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
