// The takes of a game. Only taking 1 over and over makes a game endless, so such a run is kept as
// a count. That keeps memory and the address small, with every move still in reach.

import { BadInput, grouped, integer, quote } from "./numbers.js";

/** @typedef {{ first: number, count: number, before: bigint, take: bigint }} Run */

/** Keeps the numbers of moves exact. */
const MOST_MOVES = 10n ** 15n;
/** Keeps a written game within what an address can hold. */
const MOST_RUNS = 20_000;

export class Line {
  /** @type {Run[]} */
  runs = [];

  /** @param {bigint} start */
  constructor(start) {
    this.start = start;
  }

  get length() {
    const last = this.runs.at(-1);
    return last ? last.first + last.count - 1 : 0;
  }

  /** The board after its last move. */
  get board() {
    return this.boardAfter(this.length);
  }

  /** @param {number} number */
  boardAfter(number) {
    let [low, high] = [-1, this.runs.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.runs[middle]?.first ?? 0) <= number) low = middle;
      else high = middle - 1;
    }
    const run = this.runs[low];
    return run ? run.before - run.take * BigInt(number - run.first + 1) : this.start;
  }

  /** @param {number} number */
  takeOf(number) {
    return this.boardAfter(number - 1) - this.boardAfter(number);
  }

  /** @param {bigint} take */
  add(take, count = 1) {
    const { length } = this;
    const last = this.runs.at(-1);
    if (take === 1n && last?.take === 1n) last.count += count;
    else this.runs.push({ first: length + 1, count, before: this.board, take });
  }

  /** A new line of the first `length` moves. */
  copy(length = this.length) {
    const copy = new Line(this.start);
    copy.runs = this.runs.map((run) => ({ ...run }));
    copy.cut(Math.min(length, this.length));
    return copy;
  }

  /** @param {number} length */
  cut(length) {
    this.runs = this.runs.filter(({ first }) => first <= length);
    const last = this.runs.at(-1);
    if (last) last.count = length - last.first + 1;
  }

  /**
   * Adds written takes up to the first bad one, and returns what is wrong with that, if any.
   * @param {string} text
   */
  read(text) {
    try {
      // Not `\s`, which would also split the groups of a number.
      for (const word of text.match(/[^-‐‑‒–—− \t\r\n,;[\]"]+/g) ?? []) {
        if (this.runs.length === MOST_RUNS) throw new BadInput("The page holds no more of them.");
        if (/^0\d/.test(word)) {
          throw new BadInput(
            `${quote(word)} has a leading zero, so it may end the take before it. Write each take in plain digits.`,
          );
        }
        const { board } = this;
        const [, ones] = /^1x(.*)/.exec(word) ?? [];
        const take = legalTake(ones ? "1" : word, board);
        const room = MOST_MOVES - BigInt(this.length);
        const most = board <= room ? board - 1n : room;
        this.add(take, ones ? Number(integer("count of ones", ones, 1n, most)) : 1);
      }
      return "";
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      return `The takes stop before move ${grouped(this.length + 1)}. ${error.message}`;
    }
  }

  /** The takes of the first `length` moves, as `read` takes them. */
  written(length = this.length) {
    return this.runs
      .filter(({ first }) => first <= length)
      .map(({ first, count, take }) => ({ take, count: Math.min(count, length - first + 1) }))
      .flatMap(({ take, count }) => (count > 3 ? `1x${count}` : Array(count).fill(take)))
      .join("-");
  }
}

/** @param {string} text @param {bigint} board */
export function legalTake(text, board) {
  if (board === 1n) throw new BadInput("The board shows 1, so the game is over.");
  const take = integer("take", text, 1n, board - 1n);
  if (board % take === 0n) return take;
  throw new BadInput(`The take ${grouped(take)} does not divide ${grouped(board)}.`);
}

/**
 * Who makes the move with this number.
 * @param {number} number
 */
export function moverOf(number) {
  return number % 2 === 1 ? "alice" : "bob";
}
