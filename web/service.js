// The service's JSON, at the address that the page came from.

/**
 * @typedef {object} Move
 * @property {string} number
 * @property {string} player
 * @property {string} take
 * @property {string} expectedWinner
 * @property {number} [movesLeft]
 * @property {string} [missedTake]
 *
 * @typedef {{ moves?: Move[], totalSize?: number }} Choices
 * @typedef {{ winner: string, gameLength?: number }} Solution
 */

/** The server answered, with an error. */
export class Refusal extends Error {}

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
  const response = await fetch(`divisorgame.v1.DivisorGameService/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(request, (_, value) => (typeof value === "bigint" ? `${value}` : value)),
    signal,
  });
  if (!response.ok) throw new Refusal((await response.json()).message);
  return response.text();
}
