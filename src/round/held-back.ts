import { effectsOf, isOnBroker } from "../faults/kinds.ts";
import { sum } from "../support/sum.ts";
import {
  DEAD_LETTER_RETRY,
  deadLettersSafely,
  DEFAULT_DELIVERY_LIMIT,
  hasLengthLimit,
  retryDelay,
} from "../topology/queue-rules.ts";
import type { RoundContext } from "./context.ts";
import type { FaultScheduler } from "./fault-scheduler.ts";
import type { WorkerPool } from "./worker-pool.ts";

/** A way in which a queue keeps messages while it answers that it is empty. */
interface Hold {
  /** The longest that it can last, in milliseconds. */
  time: number;
  why: string;
}

/** Knows for how long an empty queue proves nothing. */
export class HeldBack {
  constructor(readonly context: RoundContext, readonly pool: WorkerPool, readonly faults: FaultScheduler) {}

  /** How long all must be still. A hold past the longest wait is not awaited, except as long as the drain lasts. */
  wait(allCompleted: boolean): number {
    const { workload: { drain }, oracle } = this.context;
    const times = [...oracle.reached].flatMap((queue) => this.#holds(queue)).map(({ time }) => time);
    return times.reduce((most, time) => Math.max(most, time <= this.#longestWait ? time : allCompleted ? 0 : drain), 0);
  }

  /** Why a queue may still have messages after that wait; null if it cannot. */
  doubt(queue: number): string | null {
    return this.#holds(queue).find(({ time }) => time > this.#longestWait)?.why ?? null;
  }

  get #longestWait(): number {
    return Math.max(this.context.workload.drain, this.context.spec.deadlines.stall);
  }

  #holds(queue: number): Hold[] {
    return this.context.oracle.reached.has(queue) ? [this.#delayedRetry(queue), ...this.#deadLetters(queue)] : [];
  }

  #delayedRetry(queue: number): Hold {
    const { workload, spec: { broker: { info, control, management } } } = this.context;
    const groups = workload.consumers.filter((group) => group.queue === queue && group.ack);
    const lives = this.pool.consumers.filter(({ queues }) => queues[0] === queue).flatMap(({ lives }) => lives);
    const breaks = sum(lives.map(({ endedAt, process }) => process.status.disconnects + Number(endedAt !== null)));
    const requeues = sum(
      groups.map(({ fail }) =>
        fail?.then !== "requeue" ? 0 : fail.times === "always" ? DEFAULT_DELIVERY_LIMIT + 1 : fail.times
      ),
    );
    const returns = groups.length > 0 ? breaks + requeues : 0;
    return {
      time: retryDelay(workload.topology.queues[queue], info.version, returns, !control && !management),
      why: "the queue may be holding them back for a delayed retry, during which it answers that it is empty",
    };
  }

  /** An at-least-once queue keeps a dead letter until a target takes it, and tries again only now and then. */
  #deadLetters(queue: number): Hold[] {
    const { workload: { topology: { queues } }, oracle, spec: { broker } } = this.context;
    if (!deadLettersSafely(queues[queue])) return [];
    const targets = oracle.journeys.filter(({ onward }) => onward.has(queue)).map(({ onward }) => onward.get(queue)!);
    const why = `${queues[queue].name} may be holding them as dead letters`;
    if (targets.some(({ length }) => length === 0)) {
      return [{ time: Infinity, why: `${why}, which it sends at least once and has no route for` }];
    }
    const restarted = this.faults.records.some((fault) =>
      isOnBroker(fault) && (effectsOf(fault).endsProcess || effectsOf(fault).isolates)
    );
    if (!restarted && !targets.flat().some((target) => hasLengthLimit(queues[target]))) return [];
    return [{
      time: 2.5 * DEAD_LETTER_RETRY[broker.control ? "private" : "default"],
      why: `${why} that their target did not take`,
    }];
  }
}
