// The service's JSON, at the address that the page came from.

/**
 * @typedef {object} Move
 * @property {string} number
 * @property {string} player
 * @property {string} take
 * @property {string} expectedWinner
 * @property {number} [movesLeft]
 * @property {string} [missedTake]
 * @property {number} [movesLost]
 * @property {string} [betterTake]
 *
 * @typedef {{ moves?: Move[], totalSize?: number }} Choices
 * @typedef {{ winner: string, gameLength?: number, bestTake?: string }} Solution
 */

/** The server, or a proxy before it, answered with an error. */
export class Refusal extends Error {}
/** The same request would only be refused again. */
export class FinalRefusal extends Refusal {}

/** @type {(request: object, signal: AbortSignal) => Promise<Solution>} */
export const solve = async (request, signal) => JSON.parse(await post("Solve", request, signal));

/** @type {(request: object, signal: AbortSignal) => Promise<Choices>} */
export const listMoves = async (request, signal) =>
  JSON.parse(await post("ListMoves", request, signal));

/**
 * The page keeps the pace itself, so it asks for a few moves and reads them whole.
 * @type {(request: object, signal: AbortSignal) => Promise<Move[]>}
 */
export const playGame = async (request, signal) => {
  const lines = (await post("PlayGame", request, signal)).trim().split("\n");
  return lines.flatMap((line) => {
    const { move, error } = JSON.parse(line);
    if (error) throw new Refusal(error.message);
    return move ?? [];
  });
};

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
  if (ok) return response.text();
  if (type === "opaqueredirect" || status === 401) {
    const answer = status === 401 ? "HTTP 401" : "a redirect";
    throw new FinalRefusal(`${answer}; reload the page to sign in`);
  }
  const body = await response.json().catch(() => undefined);
  const mayPass = status >= 500 || [404, 408, 429].includes(status);
  throw new (mayPass ? Refusal : FinalRefusal)(body?.message || `HTTP ${status}`);
}
