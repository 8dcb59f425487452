// What defines a game, as the form and the address give it.

import { Line } from "./line.js";
import { BadInput, integer, LARGEST, quote } from "./numbers.js";

/** The service's strategies, under the command line's names, but with "you" for "caller". */
export const SIDES = new Map([
  ["you", "You"],
  ["optimal", "Optimal"],
  ["lookahead", "Lookahead"],
  ["take-one", "Take one"],
  ["take-largest", "Take largest"],
  ["random", "Random"],
]);

export const PACES = new Map([
  ["0", "Instant"],
  ["100", "Fast"],
  ["400", "Steady"],
  ["1200", "Slow"],
]);

/** By how often in 100 the computer takes at random. */
export const LEVELS = new Map([
  ["75", "Easy"],
  ["25", "Medium"],
  ["0", "Hard"],
]);

export const DEFAULTS = {
  n: "1e6",
  alice: "optimal",
  bob: "optimal",
  random_percent: "0",
  pace: "400",
  seed: "0",
};

/** Who gets the side that a user gives up. */
export const OPPONENT = "lookahead";

/** @typedef {typeof DEFAULTS} Setup */

/** Each is even, so that the user can win, and over in a minute. */
const SMALL_BOARDS = ["12", "10", "18", "16", "20", "24"];

/** A game for a newcomer, at the pace of the `last` one, but from another board. */
export function againstComputer(last = DEFAULTS) {
  const next = (SMALL_BOARDS.indexOf(last.n) + 1) % SMALL_BOARDS.length;
  return { ...DEFAULTS, n: `${SMALL_BOARDS[next]}`, alice: "you", pace: last.pace };
}

/** A level plays alike from one seed, so without a new one it would repeat its mistakes. */
export function freshSeed() {
  return `${Math.floor(Math.random() * 1e6)}`;
}

/** Says who takes at random, and how often. It is empty if nobody does. @param {Setup} setup */
export function chanceIn(setup) {
  const level = levelOf(setup);
  /** @param {string} side */
  const percentOf = (side) => (side === "you" ? 0n : side === "random" ? 100n : level);
  const [alice, bob] = [percentOf(setup.alice), percentOf(setup.bob)];
  /** @param {string} who @param {bigint} percent */
  const sentence = (who, percent) =>
    percent > 0n ? `${who} at random${percent < 100n ? ` ${percent}% of the time` : ""}.` : "";
  if (alice === bob) return sentence("Both take", alice);
  return `${sentence("Alice takes", alice)} ${sentence("Bob takes", bob)}`.trim();
}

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
  levelOf(setup);
  return line;
}

/** @param {Setup} setup */
export function seedOf({ seed }) {
  return integer("seed", seed || "0", -LARGEST - 1n);
}

/** @param {Setup} setup */
export function levelOf(setup) {
  return integer("random_percent", setup.random_percent, 0n, 100n);
}

/** @param {string} side */
export function strategyOf(side) {
  return `STRATEGY_${side.replace("you", "caller").replaceAll("-", "_").toUpperCase()}`;
}

/** @param {string} what @param {string} text @param {Map<string, string>} choices */
function checkChoice(what, text, choices) {
  if (choices.has(text)) return;
  const names = [...choices.keys()].join(", ");
  throw new BadInput(`The ${what} ${quote(text)} should be one of ${names}.`);
}
