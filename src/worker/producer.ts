import { Cut, Kind } from "../history/journal.ts";
import { until } from "../support/deadline.ts";
import { Schedule } from "../workload/schedule.ts";
import { largestBody, type ProducerGroup } from "../workload/workload.ts";
import type { Timer } from "./alarms.ts";
import type { Context, Role } from "./context.ts";
import { type Line, Link } from "./link.ts";
import { Publisher } from "./publisher.ts";
import { recover } from "./recovery.ts";

/** One turn of the event loop publishes at most this much, so that confirms are read in between. */
const BATCH_MESSAGES = 1024;
const BATCH_BYTES = 256 * 1024;
/** At high rates, waking for every message would cost more than sending it. In milliseconds. */
const SHORTEST_SLEEP = 0.25;
/** Milliseconds that an orderly stop waits for confirms and replies. */
const STOP_MS = 5000;

/** Refused messages that may pile up before new ones are held back, where the schedule has an end. */
const MOST_REFUSED = 1_000_000;

/** Decides what to publish and when: by the schedule, within the window, and again after a failure if told to. */
export class Producer implements Role {
  readonly link: Link;
  readonly #publisher: Publisher;
  readonly #schedule: Schedule;
  readonly #batch: number;
  readonly #resends: boolean;
  #again: number[];
  #startAt = Infinity;
  /** No new message is published from this time on. */
  #closesAt = Infinity;
  #notBefore = 0;
  #heldSince: number | null = null;
  #pumpQueued = false;
  #retryTimer: ReturnType<typeof setTimeout> | null = null;

  /** A set rate needs an alarm. */
  constructor(readonly context: Context, readonly group: ProducerGroup, readonly alarm: Timer | null) {
    const { job, status } = context;
    this.#publisher = new Publisher(context, group, () => this.#queuePump(queueMicrotask));
    this.#schedule = new Schedule(context.commons.scheduleOf(group), job.index);
    this.#batch = Math.min(BATCH_MESSAGES, Math.ceil(BATCH_BYTES / largestBody(group)));
    const settledBy = this.#publisher.calls ? Kind.delivery : group.confirm ? Kind.confirmed : null;
    this.#resends = group.resend && settledBy !== null;
    ({ next: status.published, open: this.#again } = recover(job, this.#resends ? settledBy : null));
    this.link = new Link(context, this, group.confirm);
  }

  async attach(line: Line): Promise<void> {
    await this.#publisher.attach(line, () => this.link.drop(new Error("the broker cancelled the reply consumer")));
    this.#queuePump(setImmediate);
  }

  detach(): void {
    const open = this.#publisher.detach();
    if (this.#resends) this.#again = [...open, ...this.#again].sort((a, b) => a - b);
    this.#queuePump(setImmediate);
  }

  start(at: number): void {
    const { workload } = this.context.job;
    const duration = this.group.messages === undefined ? workload.duration! : Infinity;
    this.#startAt = at;
    // Messages that fell due in a stall still go out after the duration, or the stall would vanish from the latency.
    this.#closesAt = Math.min(this.#closesAt, at + duration + (this.#schedule.paced ? workload.drain + 1000 : 0));
    // Nothing else is going on yet, and this sleep is far finer than a timer.
    const wait = at - this.context.now();
    if (wait > 0 && !this.alarm) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, wait);
    this.#queuePump(setImmediate);
  }

  halt(): void {
    this.#closesAt = -Infinity;
  }

  giveUp(): void {
    this.#publisher.retrying = false;
    this.#publisher.retries.clear();
  }

  reconnect(): void {
    if (this.#publisher.unconfirmed > 0) this.link.drop(new Error("its confirms never came"), Cut.unanswered);
  }

  tick(): void {
    this.#publisher.calls?.expire(this.context.now());
    this.#pump();
  }

  async release(): Promise<boolean> {
    const { line } = this.#publisher;
    // Any call will do: the channel answers it only after it has routed all that was published before.
    await line?.channel.prefetch(0);
    return line !== null && this.context.status.finished && this.#publisher.retries.size === 0;
  }

  async probe(): Promise<boolean> {
    const { line, calls } = this.#publisher;
    return line !== null && (calls === null || await calls.probe(line.channel));
  }

  async stop(): Promise<void> {
    this.halt();
    this.giveUp();
    this.#again = [];
    await until(() => this.#publisher.outstanding === 0, STOP_MS, () => new Error("late")).catch(() => {});
    await this.finish();
  }

  async finish(): Promise<void> {
    const { line } = this.#publisher;
    this.#publisher.line = null;
    await this.link.close(line);
  }

  #queuePump(defer: (run: () => void) => unknown): void {
    if (this.#pumpQueued) return;
    this.#pumpQueued = true;
    defer(() => {
      this.#pumpQueued = false;
      this.#pump();
    });
  }

  readonly #pump = (): void => {
    const { status, journal, now: clock } = this.context;
    const now = clock();
    const { retries } = this.#publisher;
    const renewing = retries.size > 0 && this.#retry(now);
    const owed = now < this.#closesAt ? Math.max(0, this.#schedule.dueBy(now - this.#startAt) - status.published) : 0;
    const wanted = now >= this.#startAt ? this.#again.length + owed : 0;
    const crowded = retries.size >= (this.#schedule.quota === Infinity ? this.group.window : MOST_REFUSED);
    const allowed = renewing ? 0 : crowded ? this.#again.length : Infinity;
    const count = Math.max(0, Math.min(wanted, allowed, this.#publisher.room, this.#batch));
    if (count > 0) this.#send(count, now);

    const more = wanted > count;
    const heldBack = more && (count === allowed || this.#publisher.room <= 0);
    if (this.#heldSince !== null) status.heldBack += now - this.#heldSince;
    this.#heldSince = heldBack ? now : null;

    const over = status.published >= this.#schedule.quota || now >= this.#closesAt;
    // The last messages reach the socket only after this turn, so it takes another to see that all is sent.
    if ((more && !heldBack) || (over && count > 0)) this.#queuePump(setImmediate);
    else if (!more && !over && this.#startAt < Infinity) this.#sleepUntilDue(now, count > 0);
    journal.flush();
    this.#noteFinished(over && count === 0);
  };

  /** Lines up the refused messages that are due. True while the channel is to be left for a new one. */
  #retry(now: number): boolean {
    const { retries, line, outstanding } = this.#publisher;
    if (line !== null && retries.suspectsChannel(now)) {
      if (outstanding === 0) this.#renewChannel(line);
      return true;
    }
    if (this.#again.length === 0) this.#again = retries.take(now);
    if (retries.dueAt < Infinity) {
      this.#retryTimer ??= setTimeout(() => {
        this.#retryTimer = null;
        this.#pump();
      }, Math.max(1, retries.dueAt - now));
    }
    return false;
  }

  #renewChannel(old: Line): void {
    this.detach();
    // This fails only when the connection does, and the link then brings a new channel itself.
    old.channel.close().then(() => this.link.openLine()).then((line) => this.attach(line)).catch(() => {});
  }

  #send(count: number, now: number): void {
    const { job, status, journal } = this.context;
    const again = this.#again.splice(0, count);
    const first = status.published;
    status.published += count - again.length;
    if (status.published > first) journal.append(Kind.published, 0, job.index, first, now, status.published - first);
    for (const sequence of again) journal.append(Kind.resent, 0, job.index, sequence, now, 1);
    // On record before the library has it: a kill can then never leave a message that the ledger does not know.
    journal.flush();
    for (const sequence of again) this.#publisher.publish(sequence, now);
    for (let sequence = first; sequence < status.published; sequence++) this.#publisher.publish(sequence, now);
    if (first < status.published && status.published === this.#schedule.quota) {
      journal.append(Kind.sentAll, 0, job.index, 0, this.context.now(), 0);
    }
    status.activity += status.published - first;
  }

  #sleepUntilDue(now: number, justSent: boolean): void {
    const due = this.#startAt + this.#schedule.dueAt(this.context.status.published);
    if (justSent) this.#notBefore = now + SHORTEST_SLEEP;
    if (this.alarm) this.alarm.set(Math.max(due, this.#notBefore), this.#pump);
    else this.#queuePump(setImmediate);
  }

  #noteFinished(quiet: boolean): void {
    const { status, report } = this.context;
    const { unconfirmed, line, retries } = this.#publisher;
    // Whatever is still under way has been refused before.
    const settled = this.#again.length + unconfirmed + retries.waiting <= retries.size &&
      !line?.outbox.socket.writableLength;
    const finished = settled && (quiet || status.finished);
    status.retrying = retries.size;
    if (status.finished === finished) return;
    status.finished = finished;
    report();
  }
}
