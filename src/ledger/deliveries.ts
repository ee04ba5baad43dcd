import { Bitset } from "./bitset.ts";
import { Durations } from "./durations.ts";
import { type FaultFacts, type History, type LifeFacts, measuredWindow } from "./history.ts";
import { Flag, type JournalReader, Kind } from "./journal.ts";
import { Outages } from "./outage.ts";
import { dueTime, type Publishes } from "./publishes.ts";
import { Redeliveries } from "./redeliveries.ts";

export interface QueueBook {
  expected: number;
  completed: number;
  duplicated: number;
  /** By producer. */
  arrived: Bitset[];
  done: Bitset[];
  held: Bitset[];
  redeliveries: Redeliveries;
  /** Of its own consumers' faults, which the other queues' completions must not hide. */
  outages: Outages;
}

export interface LifeTally {
  finished: number;
  workTime: number;
}

/** The consumers' side of the ledger. It takes every record in time order and holds it against what was published. */
export class Deliveries {
  readonly queues: QueueBook[];
  readonly byLife = new Map<LifeFacts, LifeTally>();
  readonly latency = new Durations();
  readonly deliveryLatency = new Durations();
  readonly redeliveryDelay = new Durations();
  /** Of the faults that touch every queue. */
  readonly outages: Outages;
  redelivered = 0;
  reordered = 0;
  unexpected = 0;
  corrupt = 0;
  rushed = 0;
  /** First completions that took longer than an RPC call may. */
  late = 0;
  /** First completions within the measured window. */
  measured = 0;
  lastAt: number | null = null;
  /** When each queue saw its last completion; infinite while a delivery is missing. */
  readonly #finishedAt: number[];
  readonly #window: { from: number; to: number };

  constructor(readonly history: History, readonly publishes: Publishes) {
    const { books, routes } = publishes;
    const sized = (): Bitset[] => books.map((book) => new Bitset(book.sent.length));
    this.queues = routes.subscriptions.map((_, queue) => ({
      expected: publishes.total((published) => routes.expected(queue, published)),
      completed: 0,
      duplicated: 0,
      arrived: sized(),
      done: sized(),
      held: books.map(() => new Bitset()),
      redeliveries: new Redeliveries(queue, history.faults),
      outages: new Outages(history.faults.filter((fault) => fault.queue === queue)),
    }));
    this.#finishedAt = this.queues.map((queue) => queue.expected === 0 ? -Infinity : Infinity);
    this.#window = measuredWindow(history);
    this.outages = new Outages(history.faults.filter((fault) => fault.queue === null));
  }

  /** Whether any message that the fault could touch was queued, in flight or still to come. */
  struck({ at, queue, publishing, target }: FaultFacts): boolean {
    if (queue !== null) return this.#finishedAt[queue] > at;
    return (publishing && target === "producer") || this.#finishedAt.some((finishedAt) => finishedAt > at);
  }

  visitorFor(life: LifeFacts): (record: JournalReader) => void {
    const { books, routes, timeline } = this.publishes;
    const queue = this.queues[life.queue];
    const tally = { finished: 0, workTime: 0 };
    const newest = books.map(() => -1);
    this.byLife.set(life, tally);
    return (record) => {
      const { kind, flags, producer, sequence } = record;
      if (kind < Kind.delivery) return;
      if (flags & Flag.redelivered) this.redelivered++;
      if (kind === Kind.corrupt) return void this.corrupt++;
      const explained = kind === Kind.delivery && producer < books.length &&
        sequence < books[producer].sent.length && routes.reaches(life.queue, sequence);
      if (!explained) {
        // Harrier's consumers record an arrival and then a completion; it is one delivery.
        if (kind === Kind.foreign || flags & Flag.arrived || !this.#seesArrivals(life)) this.unexpected++;
        return;
      }
      if (flags & Flag.held) return void queue.held[producer].add(sequence);
      const time = record.time - this.history.start;
      if (flags & Flag.arrived) this.#arrive(life, record, time, newest);
      if (flags & (Flag.worked | Flag.completed)) tally.finished++;
      if (flags & Flag.worked) queue.redeliveries.finish(producer, sequence);
      if (flags & Flag.rushed) this.rushed++;
      if (record.extra > 0) {
        tally.workTime += record.extra / 1000;
        timeline.work(life.index, time - record.extra / 1000, time);
      }
      if (flags & Flag.completed) this.#complete(life.queue, record, time);
    };
  }

  #seesArrivals(life: LifeFacts): boolean {
    return life.role === "consumer" && this.history.settings.consumers.command === undefined;
  }

  #arrive(life: LifeFacts, { flags, producer, sequence }: JournalReader, time: number, newest: number[]): void {
    const queue = this.queues[life.queue];
    const redelivered = (flags & Flag.redelivered) !== 0;
    if (redelivered || life.diedAt !== null) {
      const delay = queue.redeliveries.arrive(life, producer, sequence, time, redelivered);
      if (delay !== null) this.redeliveryDelay.record(delay);
    }
    if (queue.arrived[producer].add(sequence)) {
      if (!redelivered && sequence < newest[producer]) this.reordered++;
      const book = this.publishes.books[producer];
      const sentAt = book.sent.at(sequence);
      if (dueTime(book, sequence, sentAt) >= this.#window.from) this.deliveryLatency.record(time - sentAt);
    }
    newest[producer] = Math.max(newest[producer], sequence);
  }

  #complete(position: number, { producer, sequence }: JournalReader, time: number): void {
    const queue = this.queues[position];
    this.outages.complete(time);
    queue.outages.complete(time);
    const first = queue.done[producer].add(sequence);
    if (first) queue.completed++;
    if (queue.completed === queue.expected) this.#finishedAt[position] = time;
    if (!first) return void queue.duplicated++;
    const book = this.publishes.books[producer];
    const sentAt = book.sent.at(sequence);
    const due = dueTime(book, sequence, sentAt);
    if (due >= this.#window.from) this.latency.record(time - due);
    if (time >= this.#window.from && time <= this.#window.to) this.measured++;
    if (time - sentAt > this.history.settings.rpc.timeout) this.late++;
    this.publishes.timeline.complete(time, time - due);
    this.lastAt = time;
  }
}
