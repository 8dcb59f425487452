// What defines a game, and its form in the page's address.

import { Strategy } from "../gen/divisorgame/v1/divisor_game_pb";

/** A side without a strategy is played by the user. */
export const SIDES = new Map<string, { label: string; strategy?: Strategy }>([
  ["optimal", { label: "Optimal", strategy: Strategy.OPTIMAL }],
  ["take-one", { label: "Take one", strategy: Strategy.TAKE_ONE }],
  ["take-largest", { label: "Take largest", strategy: Strategy.TAKE_LARGEST }],
  ["random", { label: "Random", strategy: Strategy.RANDOM }],
  ["you", { label: "You" }],
]);

export const PACES = new Map([
  ["0", { label: "Instant" }],
  ["100", { label: "Fast" }],
  ["400", { label: "Steady" }],
  ["1200", { label: "Slow" }],
]);

export const DEFAULTS = {
  n: "1e6",
  alice: "optimal",
  bob: "optimal",
  pace: "400",
  seed: "0",
  takes: "",
  server: "http://127.0.0.1:50051",
};

/** A game as text, the way the form and the address hold it. */
export type Fields = typeof DEFAULTS;

export interface Setup {
  n: bigint;
  alice?: Strategy;
  bob?: Strategy;
  paceMs: number;
  seed: bigint;
  /** The takes of a shared game in which the user plays. */
  takes: bigint[];
  server: string;
}

/** Its message is written for the user. */
export class BadInput extends Error {}

const LARGEST = 2n ** 63n - 1n;

export function fieldsFrom(source: URLSearchParams | FormData): Fields {
  const entries = Object.entries(DEFAULTS);
  return Object.fromEntries(
    entries.map(([key, fallback]) => [key, String(source.get(key) ?? fallback).trim()]),
  ) as Fields;
}

/** The game itself is always spelt out, so that a link outlives a change of defaults. */
export function queryOf({ takes, server, ...game }: Fields): string {
  const query = new URLSearchParams(game);
  if (takes) query.set("takes", takes);
  if (server !== DEFAULTS.server) query.set("server", server);
  return `?${query}`;
}

export function parse(fields: Fields): Setup {
  if (!/^https?:\/\//.test(fields.server) || !URL.canParse(fields.server)) {
    throw new BadInput(`The server “${fields.server}” should be like ${DEFAULTS.server}.`);
  }
  choice("pace", fields.pace, PACES);
  return {
    n: integer("board", fields.n, 1n),
    alice: choice("strategy", fields.alice, SIDES).strategy,
    bob: choice("strategy", fields.bob, SIDES).strategy,
    paceMs: Number(fields.pace),
    seed: integer("seed", fields.seed || "0", -LARGEST - 1n),
    takes: fields.takes ? fields.takes.split("-").map((take) => integer("take", take, 1n)) : [],
    server: fields.server,
  };
}

function choice<T>(what: string, text: string, choices: Map<string, T>): T {
  const chosen = choices.get(text);
  if (chosen) return chosen;
  throw new BadInput(`The ${what} “${text}” should be one of ${[...choices.keys()].join(", ")}.`);
}

/** Reads the same spellings as the command line, exactly. */
export function integer(what: string, text: string, least: bigint): bigint {
  const [, minus, digits, operator, exponent = "0"] =
    /^(-?)(\d+(?:_\d+)*)(?:([e^])(\d+))?$/.exec(text) ?? [];
  if (digits === undefined) {
    throw new BadInput(
      `The ${what} “${text}” should be a whole number like 1000000, 1_000_000, 1e6 or 2^20.`,
    );
  }
  // An exponent of 64 is already out of range, and a larger one could take minutes.
  const [base, power] = [BigInt(digits.replaceAll("_", "")), BigInt(Math.min(+exponent, 64))];
  const value = (minus ? -1n : 1n) * (operator === "^" ? base ** power : base * 10n ** power);
  if (value < least || value > LARGEST) {
    throw new BadInput(`The ${what} “${text}” should be from ${least} to ${LARGEST}.`);
  }
  return value;
}
