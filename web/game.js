// A line of takes, a position in it, and the server's verdicts. An action changes the position at
// once and needs no server; `#work` then fetches whatever is missing, and plays on.

import { Connection, wait } from "./connection.js";
import { legalTake, moverOf } from "./line.js";
import { listMoves, playGame, solve } from "./service.js";
import { OPPONENT, seedOf, strategyOf } from "./setup.js";

/** @import { Line } from "./line.js" */
/** @import { Choices, Move, Solution } from "./service.js" */
/** @import { Setup } from "./setup.js" */

/** A game without a pace is read in pieces, so that an endless one leaves the page time to draw. */
const PIECE = 500;
const ROWS = 100;
const MOST_CHOICES = 200;

export class Game {
  /** @type {Map<number, Move>} */
  verdicts = new Map();
  /** @type {Solution | undefined} */
  start;
  /** The moves from the board on screen. @type {Choices | undefined} */
  choices;
  /** The move to play up to. */
  #goal;
  #movedAt = performance.now();
  #task = new AbortController();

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
    return !this.isOver && !(this.isRunning && this.canAdvance);
  }

  /** Who wins from here with perfect play, and in how many moves if that is known. */
  get outlook() {
    if (this.at > 0) return this.verdicts.get(this.at);
    return this.start && { expectedWinner: this.start.winner, movesLeft: this.start.gameLength };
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

  forward() {
    if (this.at < this.line.length || !this.canAdvance) this.goTo(this.at + 1);
    else this.#playTo(this.at + 1);
  }

  play() {
    this.#playTo(Infinity);
  }

  /** @param {string} pace */
  setPace(pace) {
    this.setup.pace = pace;
    this.#playTo(this.#goal);
  }

  /** @param {string} text */
  take(text) {
    const take = legalTake(text, this.board);
    const isRecorded = this.at < this.line.length;
    const isReview = this.setup.alice === "you" && this.setup.bob === "you";
    if (isReview && isRecorded && take === this.line.takeOf(this.at + 1)) return this.forward();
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
    this.#work(signal).catch((error) => signal.aborted || reportError(error));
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
    this.#movedAt = performance.now();
  }

  #cut() {
    this.line.cut(this.at);
    this.verdicts = new Map([...this.verdicts].filter(([number]) => number <= this.at));
  }

  /** @param {AbortSignal} signal */
  async #work(signal) {
    for (;;) {
      this.start ??= await this.connection.call(solve, { n: this.line.start }, signal);
      await this.#judge(signal);
      const player = `PLAYER_${this.onTurn.toUpperCase()}`;
      const request = { n: this.board, player, pageSize: MOST_CHOICES };
      this.choices ??= await this.connection.call(listMoves, request, signal);
      this.connection.status = "";
      this.changed();
      if (this.at >= this.#goal || !this.canAdvance) return;

      const pace = this.isRunning ? Number(this.setup.pace) : 0;
      await wait(this.#movedAt + pace - performance.now(), signal);
      const isInstant = this.isRunning && pace === 0;
      if (this.at === this.line.length) await this.#extend(isInstant, signal);
      this.#show(isInstant ? this.line.length : this.at + 1);
    }
  }

  /**
   * Gets the verdicts that the list and the chart show, and drops the others. Taking 1 is never
   * a blunder, so for the chart the first move of a run stands for all of it.
   * @param {AbortSignal} signal
   */
  async #judge(signal) {
    const needed = new Set([...this.rows, ...this.line.runs.map(({ first }) => first)]);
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

  /** @param {boolean} isInstant @param {AbortSignal} signal */
  async #extend(isInstant, signal) {
    const [aliceStrategy, bobStrategy] = [this.setup.alice, this.setup.bob].map(strategyOf);
    const request = {
      n: this.line.start,
      aliceStrategy,
      bobStrategy,
      seed: seedOf(this.setup),
      maxMoves: isInstant && aliceStrategy && bobStrategy ? PIECE : 1,
      resumeAfter: this.at > 0 ? { number: this.at, after: this.board } : undefined,
    };
    for (const move of await this.connection.call(playGame, request, signal)) {
      this.line.add(BigInt(move.take));
      this.verdicts.set(Number(move.number), move);
    }
  }
}
