// The service's JSON, at the address that the page came from.

/**
 * @typedef {object} Move
 * @property {string} number
 * @property {string} player
 * @property {string} before
 * @property {string} take
 * @property {string} expectedWinner
 * @property {number} [movesLeft]
 * @property {string} [missedTake]
 * @property {number} [movesLost]
 * @property {string} [betterTake]
 *
 * @typedef {{ moves?: Move[], totalSize?: number }} Choices
 * @typedef {{ winner: string, gameLength?: number }} Solution
 * @typedef {<T>(step: Promise<T>) => Promise<T>} Watch Passes on each wait for the server.
 */

/** The server, or a proxy before it, answered with an error. */
export class Refusal extends Error {}
/** The same request would only be refused again. */
export class FinalRefusal extends Refusal {}

/**
 * Yields a call's one answer, or the moves of a game, each of which comes as a line.
 * @param {string} method @param {object} request @param {AbortSignal} signal @param {Watch} watch
 * @returns {AsyncGenerator<any>}
 */
export async function* call(method, request, signal, watch) {
  const reader = await watch(post(method, request, signal));
  let [rest, hasAnswered] = ["", false];
  for (;;) {
    const { done, value = "\n" } = await watch(reader.read());
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const message of lines.filter(Boolean).map((line) => JSON.parse(line))) {
      if (message.error) throw new Refusal(message.error.message);
      const answer = method === "PlayGame" ? message.move : message;
      hasAnswered ||= !!answer;
      if (answer) yield answer;
    }
    // The page asks only when there is something to say, so an empty answer was cut off.
    if (done && !hasAnswered) throw new Error("the answer is empty");
    if (done) return;
  }
}

/** @param {string} method @param {object} request @param {AbortSignal} signal */
async function post(method, request, signal) {
  // `fetch` refuses a relative address if the page's own has a user and password.
  const page = location.origin + location.pathname;
  const response = await fetch(new URL(`divisorgame.v1.DivisorGameService/${method}`, page), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(request, (_, value) => (typeof value === "bigint" ? `${value}` : value)),
    redirect: "manual",
    signal,
  });
  const { ok, type, status } = response;
  if (ok && response.body) return response.body.pipeThrough(new TextDecoderStream()).getReader();
  if (type === "opaqueredirect" || status === 401) {
    const answer = status === 401 ? "HTTP 401" : "a redirect";
    throw new FinalRefusal(`${answer}; reload the page to sign in`);
  }
  const body = await response.json().catch(() => undefined);
  const mayPass = status >= 500 || [404, 408, 429].includes(status);
  throw new (mayPass ? Refusal : FinalRefusal)(body?.message || `HTTP ${status}`);
}
