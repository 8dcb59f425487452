// A line of takes, a position in it, and the server's verdicts. An action changes the position at
// once and needs no server; `#work` then fetches whatever is missing, and plays on.

import { Connection, wait } from "./connection.js";
import { legalTake, moverOf } from "./line.js";
import { FinalRefusal } from "./service.js";
import { levelOf, OPPONENT, seedOf, strategyOf } from "./setup.js";

/** @import { Line } from "./line.js" */
/** @import { Choices, Move, Solution } from "./service.js" */
/** @import { Setup } from "./setup.js" */

/** A game is asked for in pieces, since it may be endless, and a browser has few connections. */
const PIECE = 500;
/** For moves that are dear, or that a pause may leave unseen. */
const SHORT_PIECE = 50;
const ROWS = 100;
/** In a longer game, the slips within a run of ones are known only for the rows in the list. */
const MOST_JUDGED = 2000;
const MOST_CHOICES = 200;

export class Game {
  /** @type {Map<number, Move>} */
  verdicts = new Map();
  /** @type {Solution | undefined} */
  start;
  /** The moves from the board on screen. @type {Choices | undefined} */
  choices;
  /** The mistake that the user has chosen to look at, from the board before it. */
  chosen = 0;
  hasHints = true;
  /** The move to play up to. */
  #goal;
  #movedAt = performance.now();
  #task = new AbortController();

  /**
   * @param {Setup} setup @param {Line} line
   * @param {Line} given The takes with which this tab opened or began the game, for Play again.
   * @param {number | undefined} pausedAt
   * @param {(isBranch?: boolean) => void} changed
   */
  constructor(setup, line, given, pausedAt, changed) {
    this.setup = setup;
    this.line = line;
    this.given = given;
    /** The number of moves that lead to the board on screen. */
    this.at = Math.min(pausedAt ?? Infinity, line.length);
    this.#goal = pausedAt ?? Infinity;
    this.changed = changed;
    this.connection = new Connection(() => changed());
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

  /** Whether the game is going on by itself. Only when it is not can the user take. */
  get isMoving() {
    return this.at < this.#goal && this.canAdvance;
  }

  get hasOneUser() {
    return (this.setup.alice === "you") !== (this.setup.bob === "you");
  }

  /** Whether each control can act now, by the id of its button. @returns {Record<string, boolean>} */
  get enabled() {
    const { at, reach, rows, isOver, isMoving, canAdvance } = this;
    return {
      first: at > 0,
      back: at > 0,
      play: canAdvance,
      forward: canAdvance,
      last: at < reach,
      "as-alice": !isOver,
      "as-bob": !isOver,
      submit: !isOver && !isMoving,
      earlier: (rows[0] ?? 1) > 1,
      later: (rows.at(-1) ?? 0) < reach,
    };
  }

  /** The last move that the page may show or name. Later ones would tell how the game ends. */
  get reach() {
    return this.hasHints ? this.line.length : this.at;
  }

  /** Who wins from here with perfect play, and in how many moves if that is known. */
  get outlook() {
    if (this.at > 0) return this.verdicts.get(this.at);
    return this.start && { expectedWinner: this.start.winner, movesLeft: this.start.gameLength };
  }

  /** Whether a move has not been checked for a slip: past the table, or in a long run of ones. */
  get hasUncheckedMoves() {
    const { length, runs } = this.line;
    const isPastTable = this.start !== undefined && this.start.gameLength === undefined;
    return (isPastTable && length > 0) || (length > MOST_JUDGED && length > runs.length);
  }

  /** The numbers of the moves on the current page of the list. */
  get rows() {
    const skipped = Math.max(0, Math.ceil(this.at / ROWS) - 1) * ROWS;
    const length = Math.min(ROWS, this.reach - skipped);
    return Array.from({ length }, (_, index) => skipped + index + 1);
  }

  /** @param {number} number */
  goTo(number) {
    this.#show(Math.max(0, Math.min(number, this.reach)));
    this.#playTo(this.at);
  }

  /** Goes to a move, or to the board before it if it is marked as a mistake. @param {number} number */
  review(number) {
    const { missedTake, betterTake } = this.verdicts.get(number) ?? {};
    const isMarked = this.hasHints && (missedTake || betterTake);
    this.goTo(isMarked ? number - 1 : number);
    this.chosen = isMarked ? number : 0;
  }

  /** Quick steps add up, and leave the call that is under way alone. */
  stepForward() {
    if (this.at < this.line.length) {
      this.#show(this.at + 1);
      this.#playTo(this.at);
    } else if (this.isMoving && !this.isRunning) this.#goal += 1;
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

  /** This also sets a new game going. @param {boolean} hasHints */
  setHints(hasHints) {
    this.hasHints = hasHints;
    this.#playTo(this.#goal);
  }

  /** @param {string} text */
  take(text) {
    const take = legalTake(text, this.board);
    const isRecorded = this.at < this.line.length;
    const isReview = this.setup.alice === "you" && this.setup.bob === "you";
    if (isReview && isRecorded && take === this.line.takeOf(this.at + 1)) return this.stepForward();
    // A spectator takes that side over. A player may move for the opponent, and keeps it.
    if (this.setup.alice !== "you" && this.setup.bob !== "you") this.setup[this.onTurn] = "you";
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

  stop() {
    this.#task.abort();
  }

  /** Fetches and plays as `goal` calls for, in place of whatever was under way. @param {number} goal */
  #playTo(goal, isBranch = false) {
    this.#goal = goal;
    this.changed(isBranch);
    this.stop();
    // What was said of the calls that have just been called off holds no longer.
    this.connection.settle();
    this.#task = new AbortController();
    const { signal } = this.#task;
    this.#work(signal).catch((error) => {
      if (signal.aborted) return;
      this.#goal = this.at;
      this.changed();
      if (!(error instanceof FinalRefusal)) reportError(error);
    });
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
    this.start ??= await this.connection.ask("Solve", { n: this.line.start }, signal);
    await this.#judge(signal);
    while (this.isMoving) {
      if (this.at < this.line.length) await this.#replay(signal);
      else await this.#extend(signal);
      await this.#judge(signal);
    }
    signal.throwIfAborted();
    if (!this.isRunning) this.#goal = this.at;
    const player = `PLAYER_${this.onTurn.toUpperCase()}`;
    const request = { n: this.board, player, pageSize: MOST_CHOICES };
    this.choices ??= await this.connection.ask("ListMoves", request, signal);
    this.connection.settle();
    this.changed();
  }

  /** In milliseconds. Steps, and a jump that a link asks for, have none. */
  get #pace() {
    return this.isRunning ? Number(this.setup.pace) : 0;
  }

  /** @param {AbortSignal} signal */
  async #replay(signal) {
    await wait(this.#movedAt + this.#pace - performance.now(), signal);
    this.#show(this.#pace > 0 ? this.at + 1 : Math.min(this.#goal, this.line.length));
    this.changed();
  }

  /** Shows the moves of one piece as they come, or as the pace allows. @param {AbortSignal} signal */
  async #extend(signal) {
    const { setup, line } = this;
    const isShort = this.#pace > 0 || [setup.alice, setup.bob].includes("lookahead");
    const request = () => ({
      n: line.start,
      aliceStrategy: strategyOf(setup.alice),
      bobStrategy: strategyOf(setup.bob),
      randomPercent: levelOf(setup),
      seed: seedOf(setup),
      maxMoves: Math.min(this.#goal - this.at, isShort ? SHORT_PIECE : PIECE),
      resumeAfter: this.at > 0 ? { number: this.at, after: this.board } : undefined,
    });
    for await (const move of this.connection.answers("PlayGame", request, signal)) {
      await wait(this.#movedAt + this.#pace - performance.now(), signal);
      line.add(BigInt(move.take));
      this.verdicts.set(line.length, move);
      this.#show(line.length);
      this.changed();
      // A stream that broke just here must not be asked for again.
      if (!this.isMoving) break;
    }
  }

  /**
   * Gets the verdicts that the list and the chart show, and drops the others. Taking 1 is never
   * a blunder, so in a long game the first move of a run stands for all of it.
   * @param {AbortSignal} signal
   */
  async #judge(signal) {
    const { length, runs } = this.line;
    const all = Array.from({ length: length > MOST_JUDGED ? 0 : length }, (_, index) => index + 1);
    const firsts = runs.map(({ first }) => first);
    const needed = new Set([...this.rows, this.at - 1, ...all, ...firsts]);
    this.verdicts = new Map([...this.verdicts].filter(([number]) => needed.has(number)));
    for (const number of needed) {
      while (number > 0 && !this.verdicts.has(number)) await this.#judgeFrom(number, signal);
    }
  }

  /** @param {number} number @param {AbortSignal} signal */
  async #judgeFrom(number, signal) {
    // Any board with Alice to move can stand for the start of a game.
    const skipped = number - (moverOf(number) === "alice" ? 1 : 2);
    const length = Math.min(PIECE, this.line.length - skipped);
    const request = {
      n: this.line.boardAfter(skipped),
      opening: Array.from({ length }, (_, index) => this.line.takeOf(skipped + index + 1)),
      aliceStrategy: strategyOf("you"),
      bobStrategy: strategyOf("you"),
    };
    for await (const move of this.connection.answers("PlayGame", () => request, signal)) {
      this.verdicts.set(skipped + Number(move.number), move);
      this.changed();
    }
  }
}
