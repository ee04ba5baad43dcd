import { alarmError } from "../amqp/explain.ts";
import { isOnBroker } from "../faults/kinds.ts";
import type { History } from "../history/history.ts";
import { titleOf } from "../history/journal.ts";
import type { WorkerProcess } from "../launch/launcher.ts";
import { formatCount, formatTime } from "../metrics/format.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import { broken } from "../support/errors.ts";
import { sum } from "../support/sum.ts";
import { hasPrograms } from "../workload/workload.ts";
import type { RoundContext } from "./context.ts";
import { stallTimeoutOf, Stillness } from "./deadlines.ts";
import { diskShortage } from "./disk.ts";
import type { FaultScheduler } from "./fault-scheduler.ts";
import type { NodePool } from "./node-pool.ts";
import { isGone, processOf } from "./worker.ts";
import type { WorkerPool } from "./worker-pool.ts";

const LOOK_EVERY = 200;

/** Milliseconds that a program gets to exit when it is given up on. */
const STOP_MS = 3000;
/** How long nothing must move, where a majority of the nodes is gone for good, before that is taken as the end. */
const WITHOUT_MAJORITY_MS = 3000;

/** Gives a round its deadlines: it ends one that has lost its broker, is blocked or is stuck, or is filling the disk. */
export class Watchdog {
  blocked: History["blocked"] = null;
  halted: History["halted"] = null;
  /** The cluster will not be whole again, and nothing moves any more. */
  stranded = false;
  readonly #impairment = new Stillness();
  readonly #offline = new Map<WorkerProcess, Stillness>();
  readonly #blockage = new Stillness();
  readonly #publishing = new Stillness();
  #unblockings = 0;
  /** How many faults had hit the broker when the producers were last told to reconnect. */
  #reconnectedAfter = 0;

  constructor(
    readonly context: RoundContext,
    readonly pool: WorkerPool,
    readonly faults: FaultScheduler,
    readonly nodes: NodePool,
  ) {}

  /** Rejects with the failure, or when the round is over. */
  async run(): Promise<never> {
    for (;;) {
      await this.context.pause(LOOK_EVERY);
      this.#checkConnections();
      this.#checkAlarm();
      this.#checkCluster();
      if (this.context.startAt === Infinity || this.pool.publishedAt !== null) continue;
      this.#checkProgress();
      this.#checkDisk();
    }
  }

  /** Ends the publishing early. */
  halt(reason: string): void {
    this.halted ??= { at: this.context.now(), reason };
    this.pool.order("halt");
    this.context.changed();
  }

  #checkConnections(): void {
    const { reconnect, subscribe } = this.context.spec.deadlines;
    for (const worker of this.pool.workers) {
      if (worker.lives.length === 0 || isGone(worker)) continue;
      const process = processOf(worker);
      const { connected, problem } = process.status;
      const program = worker.client.kind === "program" && worker.state === "running";
      if (connected || (problem === null && !program) || this.nodes.hurt || !process.child.alive) {
        this.#offline.delete(process);
        continue;
      }
      if (!this.#offline.has(process)) this.#offline.set(process, new Stillness());
      const offline = this.#offline.get(process)!.measure(0, worker.state === "struck");
      if (program && offline > subscribe) this.pool.giveUpOn(worker, STOP_MS).catch(this.context.fail);
      else if (problem && offline > reconnect) {
        const message = `${titleOf(worker)} has had no connection for ${formatTime(reconnect)}. ${problem.message}`;
        throw broken(message, problem.hint);
      }
    }
  }

  #checkAlarm(): void {
    const reason = this.pool.running.map((worker) => processOf(worker).status.blocked).find((reason) =>
      reason !== null
    );
    if (reason) this.blocked = { time: (this.blocked?.time ?? 0) + LOOK_EVERY, reason };
    else this.#unblockings++;
    const blockedFor = this.#blockage.measure(this.#unblockings, this.nodes.hurt);
    if (blockedFor > this.context.spec.deadlines.blocked) throw alarmError(reason!);
  }

  #checkCluster(): void {
    const { context, pool, nodes, faults } = this;
    const stall = nodes.majorityGone ? WITHOUT_MAJORITY_MS : context.spec.deadlines.stall;
    const still = this.#impairment.measure(pool.total("activity"), nodes.impaired === null || faults.inDowntime);
    if (nodes.impaired === null || still <= stallTimeoutOf(context.workload, { stall })) return;
    this.stranded = true;
    context.changed();
  }

  #checkProgress(): void {
    const { context, pool } = this;
    const timeout = stallTimeoutOf(context.workload, context.spec.deadlines);
    const excused = this.faults.active || this.nodes.impaired !== null;
    if (this.#publishing.measure(pool.total("activity"), excused) <= timeout) return;
    // A channel can miss the answers of a queue that was away, and only a later publish would make it ask again.
    const struck = this.faults.records.filter(isOnBroker).length;
    if (struck > this.#reconnectedAfter) {
      this.#reconnectedAfter = struck;
      this.#publishing.measure(NaN, false);
      return pool.running.forEach((worker) => void processOf(worker).ask("reconnect"));
    }
    // A broker that refuses is still answering, and giving up on those messages lets the publishing go on.
    if (pool.running.some((worker) => processOf(worker).status.retrying > 0)) {
      this.#publishing.measure(NaN, false);
      return pool.order("giveUp");
    }
    throw broken(
      `Publishing is stuck: no message, confirm or reply has moved for ${formatTime(timeout)}.`,
      "The broker has stopped answering. Check its log, and the network between here and there.",
    );
  }

  #checkDisk(): void {
    if (this.halted) return;
    const { context, pool } = this;
    const backlog = context.oracle.deliveries(pool.sent) - pool.total("completed");
    const crowded = hasPrograms(context.workload.producers) && sum(pool.sent) > LIMITS.ids;
    const reason = crowded
      ? `the publishers had reported over ${formatCount(LIMITS.ids)} messages, the most that a round follows`
      : diskShortage(context.folder, sum(pool.sent), Math.max(0, backlog));
    if (reason !== null) this.halt(reason);
  }
}
