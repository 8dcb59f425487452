// What defines a game, as the form and the address give it.

import { Line } from "./line.js";
import { BadInput, integer, LARGEST, quote } from "./numbers.js";

/** Each but the user is a strategy of the service, under the command line's name for it. */
export const SIDES = new Map([
  ["optimal", "Optimal"],
  ["lookahead", "Lookahead"],
  ["take-one", "Take one"],
  ["take-largest", "Take largest"],
  ["random", "Random"],
  ["you", "You"],
]);

export const PACES = new Map([
  ["0", "Instant"],
  ["100", "Fast"],
  ["400", "Steady"],
  ["1200", "Slow"],
]);

const DEFAULTS = { n: "1e6", alice: "optimal", bob: "optimal", pace: "400", seed: "0" };

/** A link that leaves a side out means `optimal`. A new visitor gets the stronger opponent. */
export const OPPONENT = "lookahead";

/** @typedef {typeof DEFAULTS} Setup */

/** @param {URLSearchParams | FormData} source */
export function setupFrom(source) {
  const entries = Object.entries(DEFAULTS);
  return /** @type {Setup} */ (
    Object.fromEntries(entries.map(([key, value]) => [key, `${source.get(key) ?? value}`.trim()]))
  );
}

/**
 * Checks every field, and gives the game's empty line.
 * @param {Setup} setup
 */
export function lineOf(setup) {
  const line = new Line(integer("board", setup.n, 1n));
  checkChoice("strategy", setup.alice, SIDES);
  checkChoice("strategy", setup.bob, SIDES);
  checkChoice("pace", setup.pace, PACES);
  seedOf(setup);
  return line;
}

/** @param {Setup} setup */
export function seedOf({ seed }) {
  return integer("seed", seed || "0", -LARGEST - 1n);
}

/** @param {string} side */
export function strategyOf(side) {
  return side === "you" ? undefined : `STRATEGY_${side.toUpperCase().replaceAll("-", "_")}`;
}

/** @param {string} what @param {string} text @param {Map<string, string>} choices */
function checkChoice(what, text, choices) {
  if (choices.has(text)) return;
  const names = [...choices.keys()].join(", ");
  throw new BadInput(`The ${what} ${quote(text)} should be one of ${names}.`);
}
