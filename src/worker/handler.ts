import type { Message } from "amqplib";
import { formatId } from "../history/identity.ts";
import { Flag, Kind } from "../history/journal.ts";
import { type ByMessage, workByMessage } from "../workload/draws.ts";
import { fib, quickFib } from "../workload/fib.ts";
import type { ConsumerGroup, Rpc } from "../workload/workload.ts";
import type { Timer } from "./alarms.ts";
import { Backlog, type Task } from "./backlog.ts";
import type { Context } from "./context.ts";
import { Failures } from "./failures.ts";
import { Inspector } from "./inspector.ts";
import type { Receipts } from "./receipts.ts";
import { offsetOf } from "./stream.ts";

/** Milliseconds of back-to-back work after which replies and acknowledgements get their turn. */
const SLICE = 1;
/** The share of its own work that a message may give up, and the milliseconds of lateness that are ever made up. */
const CATCH_UP = 0.25;
const MOST_LATE = 5;

/** A consumer's handling of messages: check, record, work on one at a time, record again, hand over for the ack. */
export class Handler {
  rushing = false;
  readonly #backlog = new Backlog();
  readonly #inspector: Inspector;
  readonly #rpc: Rpc | null;
  /** The flags of a message that is done with on arrival; 0 where there is work to do. */
  readonly #atOnce: number;
  readonly #callers: string[] = [];
  readonly #workOn: ByMessage;
  readonly #failures: Failures | null;
  readonly #readsStream: boolean;
  #current: Task | null = null;
  #running = false;
  #crashed = false;

  /** Simulated work needs an alarm. */
  constructor(
    readonly context: Context,
    readonly group: ConsumerGroup,
    readonly receipts: Receipts,
    readonly alarm: Timer | null,
  ) {
    this.#inspector = new Inspector(context);
    const { workload, seed } = context.job;
    this.#rpc = workload.rpc;
    this.#workOn = workByMessage(workload, seed, group);
    this.#failures = group.fail ? new Failures(context.job, group, group.fail) : null;
    this.#readsStream = workload.topology.queues[group.queue].type === "stream";
    this.#atOnce = alarm || this.#rpc || this.#failures ? 0 : Flag.worked | Flag.completed;
  }

  get holding(): number {
    return this.#backlog.size + Number(this.#current !== null);
  }

  receive(message: Message): void {
    const { status, now } = this.context;
    const { fields, properties } = message;
    const intact = this.#inspector.record(message, this.group.queue, this.#atOnce);
    if (this.#atOnce !== 0) {
      if (intact) status.completed++;
      if (this.#readsStream) this.#passOffset(offsetOf(message));
      return this.receipts.owe(fields.deliveryTag);
    }
    const { producer, sequence, origin } = this.#inspector;
    const detail = this.#readsStream
      ? offsetOf(message)
      : this.#rpc && intact
      ? this.#callerOf(String(properties.replyTo))
      : 0;
    this.#backlog.push(intact ? producer : -1, sequence, fields.deliveryTag, detail, origin);
    this.receipts.owe(0);
    if (this.#running) return;
    this.#running = true;
    queueMicrotask(() => this.#run(now()));
  }

  /** Drops the messages not yet begun, which the broker will deliver again, and gives the first of them. */
  dropWaiting(): Task | null {
    const first = this.#backlog.shift();
    this.#backlog.clear();
    return first;
  }

  /** The message in hand came on a channel that is gone, so it is finished but not acknowledged. */
  disown(): void {
    if (this.#current) this.#current.tag = 0;
  }

  /**
   * Works through the backlog. Each message starts when the one before it ended, so the gaps cost nothing, and makes
   * up for the time by which that one was `late`, so a machine that wakes us late does not slow the simulated consumer.
   */
  #run(from: number, late = 0): void {
    const { now } = this.context;

    const rpc = this.#rpc;
    for (let began = from; !this.#crashed && (this.#current = this.#backlog.shift());) {
      const task = this.#current;
      if (task.producer < 0) {
        this.receipts.owe(task.tag);
        continue;
      }
      const answer = rpc ? (this.rushing ? quickFib : fib)(rpc.fib) : 0;
      const simulated = this.#workOn(task.producer, task.sequence);
      if (simulated > 0 && !this.rushing) {
        const owed = (rpc ? now() : began) + simulated - late;
        return this.alarm!.set(owed + Math.max(0, late - simulated * CATCH_UP), () => {
          const ended = this.#finish(task, began, answer, false);
          this.#run(ended, Math.min(ended - owed, MOST_LATE));
        });
      }
      began = this.#finish(task, began, answer, this.rushing && (simulated > 0 || rpc !== null));
      if (began - from > SLICE) return void setImmediate(() => this.#run(now()));
    }
    this.#running = false;
  }

  #finish(task: Task, began: number, answer: number, rushed: boolean): number {
    const { job, journal, status, now } = this.context;
    const { producer, sequence, tag, detail, origin } = task;
    const time = now();
    const work = rushed || !(this.alarm || this.#rpc) ? 0 : Math.round((time - began) * 1000);
    const failure = this.#failures?.attempt(producer, sequence);
    this.#current = null;
    if (failure) {
      status[failure.progress ? "activity" : "churn"]++;
      this.#fail(task, time, work, rushed ? Flag.rushed : 0);
      return time;
    }
    const flags = Flag.worked | (this.#rpc ? 0 : Flag.completed) | (rushed ? Flag.rushed : 0);
    journal.append(Kind.delivery, flags, producer, sequence, time, work, this.group.queue, origin);
    if (this.#readsStream) this.#passOffset(detail);
    // Without its acknowledgement it will come again.
    status[tag === 0 && this.group.ack && !this.#readsStream ? "churn" : "activity"]++;
    if (this.#rpc) {
      const correlationId = formatId(job.token, producer, sequence);
      this.receipts.owe(tag, { to: this.#callers[detail], correlationId, answer });
    } else {
      status.completed++;
      this.receipts.owe(tag);
    }
    return time;
  }

  #fail({ producer, sequence, tag, origin }: Task, time: number, work: number, flags: number): void {
    const { journal, crash } = this.context;
    const { then } = this.group.fail!;
    const kind = { requeue: Kind.requeued, reject: Kind.rejected, crash: Kind.crashed }[then];
    journal.append(kind, flags, producer, sequence, time, work, this.group.queue, origin);
    if (then !== "crash") return this.receipts.reject(tag, then === "requeue");
    this.#crashed = true;
    this.#current = { producer, sequence, tag, origin, detail: 0 };
    crash();
  }

  #passOffset(finished: number): void {
    const { journal, now } = this.context;
    journal.append(Kind.offset, 0, 0, (finished + 1) % 2 ** 32, now(), Math.floor((finished + 1) / 2 ** 32));
  }

  #callerOf(replyTo: string): number {
    const known = this.#callers.lastIndexOf(replyTo);
    return known >= 0 ? known : this.#callers.push(replyTo) - 1;
  }
}
