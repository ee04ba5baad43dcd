import type { ClockExchange } from "../worker/clock.ts";

/** The most by which two clocks are taken to part between samples: the rate at which NTP slews one. */
const MOST_DRIFT = 500e-6;
/** A drift is given once it is known to within so many parts per million. */
const DRIFT_KNOWN = 50;

/**
 * Follows another host's monotonic clock, which drifts. Its wall clock plays no part. A reading was taken between
 * question and answer, so each exchange bounds the offset, whatever the delay in each direction was.
 */
export class PodClock {
  /** Added to that clock, it gives ours. */
  offset = 0;
  /** The most by which any `offset` can have been wrong while it was in force, since `restart`. */
  error = 0;
  #bounds = { least: -Infinity, most: Infinity, at: -Infinity };
  #first = this.#bounds;

  /** Parts per million by which it has run fast since `restart`; null while that cannot be told. */
  get drift(): number | null {
    const [first, last] = [this.#first, this.#bounds];
    const [low, high] = [first.least - last.most, first.most - last.least].map((ms) => ms / (last.at - first.at) * 1e6);
    return high - low <= 2 * DRIFT_KNOWN ? (low + high) / 2 : null;
  }

  get sampledAt(): number {
    return this.#bounds.at;
  }

  restart(): void {
    this.#first = this.#bounds;
    this.error = (this.#bounds.most - this.#bounds.least) / 2;
  }

  sample(exchanges: ClockExchange[]): void {
    const { answered: at } = exchanges.at(-1)!;
    const since = (time: number): number => MOST_DRIFT * (at - time);
    const seen = {
      least: Math.max(...exchanges.map(({ asked, now }) => asked - now - since(asked))),
      most: Math.min(...exchanges.map(({ asked, answered, now }) => answered - now + since(asked))),
    };
    const before = this.#bounds;
    const least = Math.max(seen.least, before.least - since(before.at));
    const most = Math.min(seen.most, before.most + since(before.at));
    // Otherwise it has jumped, as when its machine was paused.
    this.#bounds = least <= most ? { least, most, at } : { ...seen, at };
    this.error = Math.max(
      this.error,
      Math.abs(this.offset - this.#bounds.least),
      Math.abs(this.#bounds.most - this.offset),
    );
    this.offset = (this.#bounds.least + this.#bounds.most) / 2;
  }
}
