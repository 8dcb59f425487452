// One game against the service. The server keeps no game, so pausing is cancelling the
// stream, and going on is resuming after the last move.

import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import {
  DivisorGameService,
  type ListMovesResponse,
  type Move,
  Player,
  type SolveResponse,
} from "../gen/divisorgame/v1/divisor_game_pb";
import { GameRecord } from "./record";
import type { Setup } from "./setup";

/** A game without a pace is read in pieces, so that an endless one leaves the page time to draw. */
const PIECE = 500;
const MOST_CHOICES = 200;
const PATIENCE_MS = 10_000;

export class Game {
  readonly record = new GameRecord();
  /** The outlook before the first move, once the server has answered. */
  start?: SolveResponse;
  /** The user's legal moves, while it is their turn. */
  choices?: ListMovesResponse;
  problem = "";
  private task?: AbortController;
  private readonly client: Client<typeof DivisorGameService>;

  constructor(
    readonly setup: Setup,
    private readonly changed: () => void,
  ) {
    this.client = createClient(
      DivisorGameService,
      createGrpcWebTransport({ baseUrl: setup.server }),
    );
  }

  get board(): bigint {
    return BigInt(this.record.last?.after ?? this.setup.n);
  }

  get isOver(): boolean {
    return this.board === 1n;
  }

  get isRunning(): boolean {
    return this.task !== undefined;
  }

  get hasUser(): boolean {
    return this.isUser(Player.ALICE) || this.isUser(Player.BOB);
  }

  get onTurn(): Player {
    return this.record.count % 2 === 0 ? Player.ALICE : Player.BOB;
  }

  /** Who wins from here with perfect play, and in how many moves if that is known. */
  get outlook(): { winner?: Player; movesLeft?: number } {
    const { last } = this.record;
    return last
      ? { winner: last.expectedWinner, movesLeft: last.movesLeft }
      : { winner: this.start?.winner, movesLeft: this.start?.gameLength };
  }

  get usersLastMove(): Move | undefined {
    return this.record.recent.findLast((move) => this.isUser(move.player));
  }

  /** Both players' takes so far. Only a game with a user needs them, to be told again. */
  get takes(): string[] {
    return this.hasUser ? this.record.recent.map((move) => move.take) : [];
  }

  isUser(player: Player): boolean {
    return (player === Player.ALICE ? this.setup.alice : this.setup.bob) === undefined;
  }

  /** Plays `takes`, then goes on until the game ends or the user is to move. */
  play(takes: bigint[] = []): void {
    this.run(async (signal) => {
      this.start ??= await this.client.solve(
        { n: `${this.setup.n}` },
        { signal, timeoutMs: PATIENCE_MS },
      );
      if (takes.length > 0) await this.stream(signal, takes.length, 0, takes);
      const { paceMs } = this.setup;
      while (!this.isOver && !this.isUser(this.onTurn)) {
        this.changed();
        await new Promise((resolve) => setTimeout(resolve, paceMs));
        await this.stream(signal, this.hasUser ? 1 : PIECE, paceMs);
      }
      if (!this.isOver) {
        const request = { n: `${this.board}`, player: this.onTurn, pageSize: MOST_CHOICES };
        this.choices = await this.client.listMoves(request, { signal, timeoutMs: PATIENCE_MS });
      }
    });
  }

  pause(): void {
    this.task?.abort();
    this.task = undefined;
    this.changed();
  }

  step(): void {
    this.run((signal) => this.stream(signal, 1, 0));
  }

  undo(): void {
    const move = this.usersLastMove;
    if (!move) return;
    this.record.rewind(move);
    this.choices = undefined;
    this.play();
  }

  private async stream(
    signal: AbortSignal,
    count: number,
    paceMs: number,
    takes: bigint[] = [],
  ): Promise<void> {
    const request = {
      n: `${this.setup.n}`,
      aliceStrategy: this.setup.alice,
      bobStrategy: this.setup.bob,
      seed: `${this.setup.seed}`,
      opening: [...this.takes, ...takes.map(String)],
      pace: durationFromMs(paceMs),
      maxMoves: `${count}`,
      resumeAfter: this.record.last,
    };
    const timeoutMs = PATIENCE_MS + 2 * count * paceMs;
    for await (const { event } of this.client.playGame(request, { signal, timeoutMs })) {
      // Events that had already arrived must not follow a pause.
      signal.throwIfAborted();
      if (event.case !== "move") continue;
      this.record.add(event.value);
      this.choices = undefined;
      this.changed();
    }
  }

  /** Starts `work` in place of whatever is running. */
  private run(work: (signal: AbortSignal) => Promise<void>): void {
    this.pause();
    const task = new AbortController();
    this.task = task;
    this.problem = "";
    work(task.signal)
      .catch((error: unknown) => {
        if (!task.signal.aborted) this.problem = this.describe(ConnectError.from(error));
      })
      .finally(() => {
        if (this.task === task) this.pause();
      });
  }

  private describe(error: ConnectError): string {
    if ([Code.InvalidArgument, Code.ResourceExhausted].includes(error.code)) {
      // The user typed a take, and knows of no opening.
      return `The server refused: ${error.rawMessage.replace(/^opening\[\d+\]/, "the take")}.`;
    }
    // A browser does not tell a page whether the server is absent or bars its origin.
    return `No answer from the server at ${this.setup.server}. Start it with: divisor-game serve --allow-origin ${location.origin}`;
  }
}
