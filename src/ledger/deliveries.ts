import { interrupts } from "../faults/kinds.ts";
import { type History, measuredWindow, type ProcessFacts } from "../history/history.ts";
import { keyOf } from "../history/identity.ts";
import { Flag, type JournalReader, Kind } from "../history/journal.ts";
import { hasPrograms, membersOf, queuesReadBy } from "../workload/workload.ts";
import { Durations } from "./durations.ts";
import { Endings, type Marks } from "./endings.ts";
import { Hands } from "./hands.ts";
import { Outages } from "./outage.ts";
import { dueTime, laneOf, type Publishes } from "./publishes.ts";
import { Redeliveries } from "./redeliveries.ts";
import { Stakes } from "./stakes.ts";
import { Tally } from "./tally.ts";
import { Verified } from "./verified.ts";

/** Wrong deliveries that keep their story, in one round. */
export const MOST_STORIES = 1_000_000;

export interface QueueBook {
  expected: number;
  completed: number;
  duplicated: number;
  /** Of those completed, the ones that had been dead-lettered. */
  revived: number;
  redeliveries: Redeliveries;
  /** Of its own consumers' faults, which the other queues' completions must not hide. */
  outages: Outages;
}

/** The kinds of record that say what a consumer did with a message that it failed on. */
export function isFailure(kind: number): boolean {
  return kind === Kind.requeued || kind === Kind.rejected || kind === Kind.crashed;
}

/** A delivery that is wrong in itself. `producer` is -1 where its identity cannot be read. */
export interface Stray {
  kind: number;
  process: ProcessFacts;
  time: number;
  queue: number;
  producer: number;
  sequence: number;
}

/** The consumers' side of the ledger. It takes every record in time order and holds it against what was published. */
export class Deliveries {
  readonly queues: QueueBook[];
  readonly endings: Endings;
  readonly hands = new Hands();
  /** Null without `verify`. */
  readonly effects: Verified | null;
  /** By producer. */
  readonly marks: Marks[];
  readonly tallies: Map<ProcessFacts, Tally>;
  readonly strays: Stray[] = [];
  readonly stakes: Stakes;
  readonly latency: Durations;
  readonly deliveryLatency: Durations;
  readonly workTime = new Durations();
  readonly redeliveryDelay: Durations;
  /** Of the faults that touch every queue. */
  readonly outages: Outages;
  redelivered = 0;
  rejected = 0;
  /** Reported done by a program that acknowledged nothing, and found in the queue. */
  neverAcked = 0;
  reordered = 0;
  unexpected = 0;
  corrupt = 0;
  /** First completions that took longer than an RPC call may. */
  late = 0;
  /** First completions within the measured window. */
  measured = 0;
  lastAt: number | null = null;
  readonly #window: { from: number; to: number };
  /** What auditors found, where it can be judged only once all is read. */
  readonly #finds: { forwarded: boolean; find: Parameters<Endings["find"]> }[] = [];
  /** When a consumer first lost its connection to a fault. */
  readonly #firstBlowAt: number;
  /** The producers that may have published more than is on record. */
  readonly #cutOff: Set<number>;

  constructor(readonly history: History, readonly publishes: Publishes) {
    const { faults, processes, workload } = history;
    const { books, oracle, counts } = publishes;

    this.queues = oracle.expected(counts).map((expected, queue) => ({
      ...{ expected, completed: 0, duplicated: 0, revived: 0 },
      redeliveries: new Redeliveries(queue, faults),
      outages: new Outages(faults.filter(({ queues }) => queues.includes(queue))),
    }));
    this.endings = new Endings(workload, books);
    this.effects = history.effects ? new Verified(history.effects, history.token, books) : null;
    this.#firstBlowAt = Math.min(
      faults.find((fault) => fault.target !== "producer" && interrupts(fault))?.at ?? Infinity,
      history.restarts[0]?.at ?? Infinity,
    );
    this.marks = this.endings.marks;
    const receivers = processes.filter(({ role }) => role !== "producer" || workload.rpc !== null);
    this.tallies = new Map(receivers.map((process) => [process, new Tally(process, faults)]));
    this.stakes = new Stakes(history);
    this.outages = new Outages(faults.filter(({ queues }) => queues.length === 0));
    this.#cutOff = new Set(processes.flatMap(({ role, index, cutOff }) => cutOff && role === "producer" ? index : []));

    const error = history.pods?.clockError ?? 0;
    [this.latency, this.deliveryLatency, this.redeliveryDelay] = [0, 1, 2].map(() => new Durations(3, error));
    this.#window = measuredWindow(history);
  }

  /** The queue whose delivery a record is about; -1 if no publish and binding explain it. */
  originOf({ producer, sequence, queue, origin }: JournalReader): number {
    const book = this.publishes.books[producer];
    if (book === undefined || sequence >= book.sent.length) return -1;
    const found = book.routes.originOf(queue, origin, sequence);
    return found >= 0 ? found : this.hands.forwarded.get(keyOf(producer, sequence)) ?? -1;
  }

  /** To be called once every journal is read. */
  settle(): void {
    const { workload: { consumers }, processes } = this.history;
    this.effects?.settle(this, new Set(consumers.flatMap(queuesReadBy)));
    const acking = new Set(processes.filter(({ program }) => program?.acks !== 0).map(({ queue }) => queue));
    for (const { find: [producer, delivery, queue, origin] } of this.#finds) {
      // What such a program reports done would come again at every restart, for ever.
      const neverAcked = !acking.has(queue) && queue === origin && consumers.some((group) => group.queue === queue);
      if (!neverAcked || !this.marks[producer].done.has(delivery)) continue;
      this.marks[producer].done.delete(delivery);
      this.queues[origin].completed--;
      this.endings.counts[queue].completed--;
      this.neverAcked++;
    }
    for (const { forwarded, find } of this.#finds) if (!forwarded) this.endings.find(...find);
    this.endings.findForwarded(this.#finds.flatMap(({ forwarded, find }) => forwarded ? [find] : []));
  }

  /** The number of that delivery; -1 likewise. */
  deliveryOf(record: JournalReader, origin = this.originOf(record)): number {
    return origin < 0 ? -1 : this.publishes.books[record.producer].routes.delivery(origin, record.sequence);
  }

  visitorFor(process: ProcessFacts): (record: JournalReader) => void {
    const tally = this.tallies.get(process)!;
    const acks = process.role === "consumer" && membersOf(this.history.workload.consumers)[process.index].ack;
    const programs = hasPrograms(this.history.workload.consumers);
    return (record) => {
      const { kind, flags } = record;
      const time = record.time - this.history.start;
      tally.reach(time);
      if (kind === Kind.disconnected && process.role !== "producer") {
        this.publishes.breaks.note(process, time, record);
        if (acks && !process.program) tally.holding = 0;
      }
      if (kind === Kind.vanished && process.role !== "producer") this.publishes.vanishings.note(record.queue, time);
      if (isFailure(kind)) return this.#fail(tally, record, time);
      if (kind >= Kind.acked && process.role === "consumer") return this.#handle(tally, record, time);
      if (kind < Kind.delivery || kind > Kind.foreign) return;
      if (flags & Flag.redelivered && !(flags & Flag.found)) {
        this.redelivered++;
        this.publishes.parts?.countAt("redelivered", process);
      }
      const origin = kind === Kind.delivery ? this.originOf(record) : -1;
      if (origin < 0) {
        const unrecorded = this.#cutOff.has(record.producer) &&
          record.sequence >= this.publishes.books[record.producer].sent.length;
        if (kind === Kind.delivery && unrecorded) return;
        // An RPC client has only the completion, and so may a program that reports what it never got.
        const first = flags & Flag.arrived || process.role === "producer" ||
          (process.program && record.sequence >= (this.publishes.counts[record.producer] ?? 0));
        return void ((kind !== Kind.delivery || first) && this.#stray(process, record, time));
      }
      const delivery = this.deliveryOf(record, origin);
      const forwarded = programs && this.hands.forwarded.has(keyOf(record.producer, record.sequence));
      if (flags & Flag.found) {
        const find: Parameters<Endings["find"]> = [record.producer, delivery, record.queue, origin];
        return programs ? void this.#finds.push({ forwarded, find }) : this.endings.find(...find);
      }
      if (flags & Flag.dead || (forwarded && flags & Flag.arrived)) this.marks[record.producer].revived.add(delivery);
      if (flags & Flag.arrived) this.#arrive(tally, record, delivery, time);
      if (flags & (Flag.worked | Flag.completed)) this.#finish(tally, record, time);
      if (flags & Flag.completed) this.#complete(process, record, origin, delivery, time);
    };
  }

  /** What the tap saw a user's consumer do with a message. */
  #handle(tally: Tally, record: JournalReader, time: number): void {
    const { kind, flags, producer, sequence } = record;
    const origin = this.originOf(record);
    const delivery = this.deliveryOf(record, origin);
    if (kind === Kind.acked || kind === Kind.released) this.#worked(tally, record, time);
    if (kind === Kind.acked) this.queues[record.queue].redeliveries.finish(producer, sequence, false);
    if (origin < 0) return;
    if (kind === Kind.forwarded) {
      this.hands.forwarded.set(keyOf(producer, sequence), origin);
      if (!(flags & Flag.loose)) this.hands.forget(keyOf(producer, delivery));
    } else if (kind === Kind.acked && !(flags & Flag.loose)) {
      this.hands.ack(tally.process, keyOf(producer, delivery), this.marks[producer].done.has(delivery));
    }
  }

  #fail(tally: Tally, record: JournalReader, time: number): void {
    this.queues[record.queue].redeliveries.finish(record.producer, record.sequence, record.kind !== Kind.rejected);
    this.#worked(tally, record, time);
    if (record.kind === Kind.crashed) return this.publishes.breaks.noteCrash(tally.process, time);
    this.rejected++;
    this.publishes.parts?.countAt("rejected", tally.process);
  }

  #stray(process: ProcessFacts, { kind, queue, producer, sequence }: JournalReader, time: number): void {
    if (kind === Kind.damaged || kind === Kind.corrupt) this.corrupt++;
    else this.unexpected++;
    if (this.strays.length === MOST_STORIES) return;
    const identified = kind === Kind.damaged || kind === Kind.delivery;
    this.strays.push({ kind, process, time, queue, producer: identified ? producer : -1, sequence });
  }

  #arrive(tally: Tally, { flags, producer, sequence, queue }: JournalReader, delivery: number, time: number): void {
    const redelivered = (flags & Flag.redelivered) !== 0;
    if (redelivered || tally.diesAt !== null) {
      const delay = this.queues[queue].redeliveries.arrive(tally.diesAt, producer, sequence, time, redelivered);
      if (delay !== null) this.redeliveryDelay.record(delay);
    }
    const book = this.publishes.books[producer];
    const lane = laneOf(book, sequence);
    const inTurn = !redelivered && !(flags & Flag.dead);
    const newest = tally.newest.get(lane) ?? -1;
    if (this.marks[producer].seen.add(delivery)) {
      if (inTurn && sequence < newest) this.reordered++;
      if (inTurn && sequence < (tally.oldest.get(lane) ?? Infinity)) tally.oldest.set(lane, sequence);
      const sentAt = book.sent.at(sequence);
      const due = dueTime(book, sequence, sentAt);
      if (due >= this.#window.from) this.deliveryLatency.record(time - sentAt);
      this.stakes.arrive(tally.process, queue, time, due);
    } else if (tally.process.program) {
      this.marks[producer].again.add(delivery);
      if (redelivered && time > this.#firstBlowAt) this.hands.cameAgain++;
    }
    if (sequence > newest && !(flags & Flag.dead)) tally.newest.set(lane, sequence);
    tally.holding++;
  }

  #finish(tally: Tally, record: JournalReader, time: number): void {
    tally.finished++;
    if (record.flags & Flag.rushed) tally.rushed++;
    // A program holds a message until it acknowledges that.
    if (tally.process.program) return;
    if (record.flags & Flag.worked) {
      this.queues[record.queue].redeliveries.finish(record.producer, record.sequence, false);
    }
    this.#worked(tally, record, time);
  }

  #worked(tally: Tally, { extra }: JournalReader, time: number): void {
    if (tally.holding > 0) tally.holding--;
    if (extra === 0) return;
    const work = tally.running(time - extra / 1000, time);
    tally.workTime += work;
    this.publishes.timeline.work(tally.process.index, time - work, time);
    if (time < this.#window.from) return;
    this.workTime.record(work);
    this.publishes.parts?.work(tally.process, work);
  }

  #complete(process: ProcessFacts, record: JournalReader, origin: number, delivery: number, time: number): void {
    const { producer, sequence, queue } = record;
    const { parts } = this.publishes;
    this.outages.complete(time);
    this.queues[queue].outages.complete(time);
    // With verify, a program's word only says when; and repeats are counted at the end.
    if (this.effects && (this.marks[producer].done.has(delivery) || !this.effects.take(producer, sequence))) return;
    if (process.program) this.hands.complete(keyOf(producer, delivery));
    const completion = this.endings.complete(producer, delivery, queue, origin);
    if (completion === "repeat") this.queues[origin].duplicated++;
    if (completion !== "first") return parts?.countAt(completion === "repeat" ? "duplicated" : "completed", process);
    this.queues[origin].completed++;
    if (this.marks[producer].revived.has(delivery)) this.queues[origin].revived++;
    const book = this.publishes.books[producer];
    const sentAt = book.sent.at(sequence);
    const due = dueTime(book, sequence, sentAt);
    if (due >= this.#window.from) this.latency.record(time - due);
    if (time >= this.#window.from && time <= this.#window.to) this.measured++;
    if (time - sentAt > (this.history.workload.rpc?.timeout ?? Infinity)) this.late++;
    this.stakes.complete(producer, time, sentAt, due);
    this.publishes.timeline.complete(time, time - due);
    parts?.complete(process, producer, sequence, time, due);
    this.lastAt = time;
  }
}
