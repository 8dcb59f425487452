// A line of takes, a position in it, and the server's verdicts. An action changes the position at
// once and needs no server; `#work` then fetches whatever is missing, and plays on.

import { Connection, wait } from "./connection.js";
import { legalTake, moverOf } from "./line.js";
import { BadInput, grouped, quote } from "./numbers.js";
import { FinalRefusal, listMoves, playGame, solve } from "./service.js";
import { OPPONENT, seedOf, strategyOf } from "./setup.js";

/** @import { Line } from "./line.js" */
/** @import { Choices, Move, Solution } from "./service.js" */
/** @import { Setup } from "./setup.js" */

/** A game without a pace is read in pieces, so that an endless one leaves the page time to draw. */
const PIECE = 500;
const ROWS = 100;
/** In a longer game, the slips within a run of ones are known only for the rows in the list. */
const MOST_JUDGED = 2000;
const MOST_CHOICES = 200;

export class Game {
  /** @type {Map<number, Move>} */
  verdicts = new Map();
  /** @type {Solution | undefined} */
  start;
  /** The moves from the board on screen. @type {(Choices & { suggestion?: string }) | undefined} */
  choices;
  /** The mistake that the user has chosen to look at, from the board before it. */
  chosen = 0;
  /** The move to play up to. */
  #goal;
  #movedAt = performance.now();
  #task = new AbortController();
  #isWorking = false;

  /**
   * @param {Setup} setup @param {Line} line
   * @param {number | undefined} pausedAt
   * @param {(isBranch?: boolean) => void} changed
   */
  constructor(setup, line, pausedAt, changed) {
    this.setup = setup;
    this.line = line;
    /** The number of moves that lead to the board on screen. */
    this.at = Math.min(pausedAt ?? Infinity, line.length);
    this.#goal = pausedAt === undefined ? Infinity : this.at;
    this.changed = changed;
    this.connection = new Connection(changed);
  }

  get board() {
    return this.line.boardAfter(this.at);
  }

  get isOver() {
    return this.board === 1n;
  }

  get isRunning() {
    return this.#goal === Infinity;
  }

  get onTurn() {
    return moverOf(this.at + 1);
  }

  /** Whether there is a next move that needs no user. */
  get canAdvance() {
    return this.at < this.line.length || !(this.isOver || this.setup[this.onTurn] === "you");
  }

  get canTake() {
    return !this.isOver && !(this.at < this.#goal && this.canAdvance);
  }

  /** Who wins from here with perfect play, and in how many moves if that is known. */
  get outlook() {
    if (this.at > 0) return this.verdicts.get(this.at);
    return this.start && { expectedWinner: this.start.winner, movesLeft: this.start.gameLength };
  }

  /** Whether the server does not know how long the game lasts from here. */
  get isPastTable() {
    return this.outlook?.movesLeft === undefined;
  }

  /** The numbers of the moves on the current page of the list. */
  get rows() {
    const skipped = Math.max(0, Math.ceil(this.at / ROWS) - 1) * ROWS;
    const length = Math.min(ROWS, this.line.length - skipped);
    return Array.from({ length }, (_, index) => skipped + index + 1);
  }

  /** @param {number} number */
  goTo(number) {
    this.#show(Math.max(0, Math.min(number, this.line.length)));
    this.#playTo(this.at);
  }

  /** Goes to a move, or to the board before it if it is a mistake. @param {number} number */
  review(number) {
    const { missedTake, betterTake } = this.verdicts.get(number) ?? {};
    this.goTo(missedTake || betterTake ? number - 1 : number);
    this.chosen = missedTake || betterTake ? number : 0;
  }

  /**
   * Steps count from the goal, and leave a call that is under way alone, so that quick ones add up.
   * @param {1 | -1} by
   */
  step(by) {
    const goesOn = this.#isWorking && !this.isRunning;
    const goal = Math.max(0, (this.isRunning ? this.at : this.#goal) + by);
    this.#show(Math.min(goal, this.line.length));
    this.#goal = this.canAdvance ? goal : this.at;
    this.changed();
    if (!goesOn) this.resume();
  }

  play() {
    this.#playTo(Infinity);
  }

  /** @param {string} pace */
  setPace(pace) {
    this.setup.pace = pace;
    this.#playTo(this.#goal);
  }

  /** @param {string} text @param {bigint} seen The board that was on screen. */
  take(text, seen) {
    const refusal = `The take ${quote(text)} was not played`;
    if (seen !== this.board) throw new BadInput(`${refusal}: the game had left ${grouped(seen)}.`);
    if (!this.canTake && !this.isOver) {
      throw new BadInput(`${refusal}: a strategy was moving. Pause to move for it.`);
    }
    const take = legalTake(text, this.board);
    const isRecorded = this.at < this.line.length;
    const isReview = this.setup.alice === "you" && this.setup.bob === "you";
    if (isReview && isRecorded && take === this.line.takeOf(this.at + 1)) return this.step(1);
    this.setup[this.onTurn] = "you";
    this.#cut();
    this.line.add(take);
    this.#show(this.at + 1);
    this.#playTo(Infinity, isRecorded);
  }

  /** @param {"alice" | "bob"} side */
  takeOver(side) {
    const other = side === "alice" ? "bob" : "alice";
    this.setup[side] = "you";
    if (this.setup[other] === "you") this.setup[other] = OPPONENT;
    this.#cut();
    this.#playTo(Infinity, true);
  }

  /** Fetches and plays as the position calls for, in place of whatever was under way. */
  resume() {
    this.stop();
    this.#task = new AbortController();
    const { signal } = this.#task;
    this.#isWorking = true;
    this.#work(signal).catch((error) => {
      if (signal.aborted) return;
      this.#rest(this.at);
      if (!(error instanceof FinalRefusal)) reportError(error);
    });
  }

  stop() {
    this.#task.abort();
  }

  /** @param {number} goal */
  #playTo(goal, isBranch = false) {
    this.#goal = goal;
    this.changed(isBranch);
    this.resume();
  }

  /** @param {number} number */
  #show(number) {
    if (number === this.at) return;
    this.at = number;
    this.choices = undefined;
    this.chosen = 0;
    this.#movedAt = performance.now();
  }

  #cut() {
    this.line.cut(this.at);
    this.verdicts = new Map([...this.verdicts].filter(([number]) => number <= this.at));
  }

  /** @param {AbortSignal} signal */
  async #work(signal) {
    this.start ??= await this.connection.call(solve, { n: this.line.start }, signal);
    for (;;) {
      if (this.isRunning || this.at === this.#goal || !this.canAdvance) {
        const { at } = this;
        await this.#judge(signal);
        // A step may come during either call.
        if (at !== this.at) continue;
        const choices = this.choices ?? (await this.#listChoices(signal));
        if (at !== this.at) continue;
        this.choices = choices;
        this.connection.settle();
        if (at >= this.#goal || !this.canAdvance) return this.#rest(this.isRunning ? Infinity : at);
        this.changed();
      }
      const pace = this.isRunning ? Number(this.setup.pace) : 0;
      await wait(this.#movedAt + pace - performance.now(), signal);
      const next = () => (pace > 0 ? this.at + 1 : this.#goal);
      if (this.at === this.line.length && next() > this.at) {
        await this.#extend(next() - this.at, signal);
      }
      this.#show(Math.min(next(), this.line.length));
      this.changed();
    }
  }

  /** @param {number} goal */
  #rest(goal) {
    this.#goal = goal;
    this.#isWorking = false;
    this.changed();
  }

  /** @param {AbortSignal} signal */
  async #listChoices(signal) {
    const [n, player] = [this.board, `PLAYER_${this.onTurn.toUpperCase()}`];
    const [choices, advice] = await Promise.all([
      this.connection.call(listMoves, { n, player, pageSize: MOST_CHOICES }, signal),
      this.isPastTable ? this.connection.call(solve, { n, lookAhead: true }, signal) : undefined,
    ]);
    return { ...choices, suggestion: advice?.bestTake };
  }

  /**
   * Gets the verdicts that the list and the chart show, and drops the others. Taking 1 is never
   * a blunder, so in a long game the first move of a run stands for all of it.
   * @param {AbortSignal} signal
   */
  async #judge(signal) {
    const { length, runs } = this.line;
    const all = Array.from({ length: length > MOST_JUDGED ? 0 : length }, (_, index) => index + 1);
    const needed = new Set([...this.rows, ...all, ...runs.map(({ first }) => first)]);
    this.verdicts = new Map([...this.verdicts].filter(([number]) => needed.has(number)));
    for (const number of needed) {
      if (this.verdicts.has(number)) continue;
      // Any board with Alice to move can stand for the start of a game.
      const skipped = number - (moverOf(number) === "alice" ? 1 : 2);
      const length = Math.min(PIECE, this.line.length - skipped);
      const opening = Array.from({ length }, (_, index) => this.line.takeOf(skipped + index + 1));
      const request = { n: this.line.boardAfter(skipped), opening, maxMoves: length };
      for (const move of await this.connection.call(playGame, request, signal)) {
        this.verdicts.set(skipped + Number(move.number), move);
      }
    }
  }

  /** @param {number} count @param {AbortSignal} signal */
  async #extend(count, signal) {
    const number = this.line.length;
    const [aliceStrategy, bobStrategy] = [this.setup.alice, this.setup.bob].map(strategyOf);
    const request = {
      n: this.line.start,
      aliceStrategy,
      bobStrategy,
      seed: seedOf(this.setup),
      maxMoves: aliceStrategy && bobStrategy ? Math.min(count, PIECE) : 1,
      resumeAfter: number > 0 ? { number, after: this.line.boardAfter(number) } : undefined,
    };
    for (const move of await this.connection.call(playGame, request, signal)) {
      this.line.add(BigInt(move.take));
      this.verdicts.set(Number(move.number), move);
    }
  }
}
