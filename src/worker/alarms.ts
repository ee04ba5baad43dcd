import TinyQueue from "tinyqueue";
import type { Alarm } from "./alarm.ts";

/** One client's use of an alarm. */
export type Timer = Pick<Alarm, "set">;

interface Wish {
  time: number;
  /** Null once it is replaced, or has rung. */
  ring: (() => void) | null;
}

/** Shares one alarm, and its thread, among the clients of a process. */
export class Alarms {
  readonly #wishes = new TinyQueue<Wish>([], (a, b) => a.time - b.time);
  #ringing = false;

  constructor(readonly alarm: Timer, readonly now: () => number) {}

  timer(): Timer {
    let wish: Wish = { time: NaN, ring: null };
    return {
      set: (time, ring) => {
        if (wish.ring !== null && wish.time === time) return;
        wish.ring = null;
        this.#wishes.push(wish = { time, ring });
        if (!this.#ringing) this.#arm();
      },
    };
  }

  #arm(): void {
    while (this.#wishes.peek()?.ring === null) this.#wishes.pop();
    if (this.#wishes.length > 0) this.alarm.set(this.#wishes.peek()!.time, this.#ring);
  }

  /** What is set meanwhile waits for the next ring, so that the event loop gets its turn. */
  readonly #ring = (): void => {
    const due: Wish[] = [];
    for (const now = this.now(); (this.#wishes.peek()?.time ?? Infinity) <= now;) due.push(this.#wishes.pop()!);
    this.#ringing = true;
    for (const wish of due) {
      const { ring } = wish;
      wish.ring = null;
      ring?.();
    }
    this.#ringing = false;
    this.#arm();
  };
}
