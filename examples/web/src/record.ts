// The moves of a game so far, in bounded memory.

import type { Move } from "../gen/divisorgame/v1/divisor_game_pb";

/** The longest opening that the server takes, and so the longest game that a user can play. */
const RECENT = 10_000;
const SAMPLES = 600;

export class GameRecord {
  /** The latest moves, oldest first. */
  recent: Move[] = [];
  private samples: Move[] = [];
  private stride = 1;

  get last(): Move | undefined {
    return this.recent.at(-1);
  }

  get count(): number {
    return Number(this.last?.number ?? 0);
  }

  /** Moves from all over the game, evenly thinned out, and the last one. */
  get outline(): Move[] {
    const { samples, last } = this;
    return last && last !== samples.at(-1) ? [...samples, last] : samples;
  }

  add(move: Move): void {
    if (this.recent.push(move) > 2 * RECENT) this.recent = this.recent.slice(-RECENT);
    const isSample = ({ number }: Move): boolean => Number(number) % this.stride === 0;
    if (isSample(move) && this.samples.push(move) > SAMPLES) {
      // An odd stride keeps moves of both players.
      this.stride *= 3;
      this.samples = this.samples.filter(isSample);
    }
  }

  /** Forgets `move` and all after it. */
  rewind(move: Move): void {
    const isEarlier = ({ number }: Move): boolean => Number(number) < Number(move.number);
    this.recent = this.recent.filter(isEarlier);
    this.samples = this.samples.filter(isEarlier);
  }
}
