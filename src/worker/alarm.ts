import { once } from "node:events";
import { Worker } from "node:worker_threads";

/**
 * Sleeps for the time in `wait`, starting over whenever `order` changes, and says when a sleep has ended. One can end
 * early, if it began between a change and that change's notify; the main thread then orders another.
 */
const SLEEPER = `
const { parentPort, workerData: { order, wait } } = require("node:worker_threads");
parentPort.postMessage(0);
for (let seen = 0;;) {
  Atomics.wait(order, 0, seen);
  seen = Atomics.load(order, 0);
  Atomics.wait(order, 0, seen, wait[0]);
  if (Atomics.load(order, 0) === seen) parentPort.postMessage(seen);
}`;

/** The most that is ever spent spinning before one ring, in milliseconds. */
const LONGEST_SPIN = 0.2;

/**
 * A timer good to some tens of microseconds, where `setTimeout` is late by a millisecond or two.
 * A second thread does the sleeping, so the event loop stays free for confirms and deliveries. It wakes the main
 * thread early by about its own usual lateness, and the small remainder is spun away.
 */
export class Alarm {
  readonly #order = new Int32Array(new SharedArrayBuffer(4));
  readonly #wait = new Float64Array(new SharedArrayBuffer(8));
  readonly #now: () => number;
  #thread: Worker | null = null;
  #lead = 0.08;
  #pending: { time: number; ring: () => void } | null = null;

  private constructor(now: () => number) {
    this.#now = now;
  }

  static async start(now: () => number): Promise<Alarm> {
    const alarm = new Alarm(now);
    alarm.#thread = new Worker(SLEEPER, { eval: true, workerData: { order: alarm.#order, wait: alarm.#wait } });
    await once(alarm.#thread, "message");
    alarm.#thread.on("message", (order: number) => alarm.#wake(order));
    return alarm;
  }

  /** Calls `ring` at `time` and never before, in place of whatever was set. */
  set(time: number, ring: () => void): void {
    if (this.#pending?.time === time) return;
    this.#pending = { time, ring };
    this.#sleep(time);
  }

  async close(): Promise<void> {
    this.#pending = null;
    await this.#thread?.terminate();
  }

  #sleep(time: number): void {
    this.#wait[0] = Math.max(0, time - this.#now() - this.#lead);
    Atomics.add(this.#order, 0, 1);
    Atomics.notify(this.#order, 0);
  }

  #wake(order: number): void {
    if (this.#pending === null || order !== Atomics.load(this.#order, 0)) return;
    const { time, ring } = this.#pending;
    const early = time - this.#now();
    if (early > LONGEST_SPIN) return this.#sleep(time);
    // Uneven steps settle the lead where three wakes in four are early.
    this.#lead = Math.min(LONGEST_SPIN, Math.max(0, this.#lead + (early > 0 ? -0.002 : 0.006)));
    while (this.#now() < time);
    this.#pending = null;
    ring();
  }
}
