import type { History } from "../history/history.ts";
import { formatTime } from "../metrics/format.ts";
import { sum } from "../support/sum.ts";
import { unreadQueuesOf } from "../workload/unread-queues.ts";
import { hasPrograms, longestWork } from "../workload/workload.ts";
import type { RoundContext } from "./context.ts";
import { stallTimeoutOf, Stillness } from "./deadlines.ts";
import type { FaultScheduler } from "./fault-scheduler.ts";
import { HeldBack } from "./held-back.ts";
import type { Programs } from "./programs.ts";
import { ProgramsDone } from "./programs-done.ts";
import { addsUp } from "./progress.ts";
import type { Queues } from "./queues.ts";
import { isGone, processOf, type Worker } from "./worker.ts";
import { Unanswered, type WorkerPool } from "./worker-pool.ts";

/** Milliseconds between looks. Looking costs the workers nothing. */
const LOOK_EVERY = 10;
const AFTER_A_FAILED_PROOF = 40;
/** How long all must be still before the queues are examined, and how often they must be found empty. */
const WHEN_ALL_ADDS_UP = { quiet: 0, proofs: 2 };
const WHEN_IN_DOUBT = { quiet: 350, proofs: 3 };
/** The least time that messages get to come round, and the most queues that are audited though no message should be there. */
const LEAST_PATIENCE = 1000;
const MOST_SEARCHED = 200;
/** Milliseconds that a program gets to exit once it has finished. */
const RETIRE_MS = 3000;
/** Milliseconds that a cluster gets to become whole where nothing seems to be missing. */
const BRIEF_WAIT = 5000;

/**
 * Ends a round on evidence. When nothing moves, the producers make sure that the broker has routed all they sent,
 * the consumers give back whatever is unacknowledged, and then each asks its queue for a message. Only if every
 * queue is empty, several times over, with no fault in between and the cluster whole, is a missing message lost.
 */
export class Drain {
  /** Why it stopped the consumers before they had finished, if it did. */
  collected: History["collected"] = null;
  readonly #allowance = new Stillness();
  readonly #heldBack: HeldBack;

  #rushing = false;
  /** For a whole cluster. */
  #waits = 0;

  constructor(
    readonly context: RoundContext,
    readonly pool: WorkerPool,
    readonly faults: FaultScheduler,
    readonly programs: Programs,
    readonly queues: Queues,
  ) {
    this.#heldBack = new HeldBack(context, pool, faults);
  }

  /** For each queue, why it is not known to be empty with nothing in flight; null if it is. */
  async run(): Promise<(string | null)[]> {
    await this.#awaitPrograms();
    const gaveUp = await this.#untilEmpty().catch((error) => {
      if (error instanceof Unanswered) return error.message;
      throw error;
    });
    this.faults.cancel();
    return this.programs.doubts().map((doubt, queue) => gaveUp ?? doubt ?? this.#unseen(queue));
  }

  /** Programs are ended, so that what they left unacknowledged goes back to where an auditor can find it. */
  async #awaitPrograms(): Promise<void> {
    const { context, pool, faults, programs } = this;
    if (hasPrograms(context.workload.consumers)) {
      const done = new ProgramsDone(context, pool, faults, () => this.#depths());
      const unfinished = await done.wait(() => this.#overtime());
      faults.cancel();
      await pool.retire(
        pool.consumers.filter((worker) => worker.client.kind === "program" && !isGone(worker)),
        RETIRE_MS,
      );
      if (unfinished) await this.#collect(unfinished);
      done.checkReported();
    }
    await programs.learn();
  }

  async #depths(): Promise<{ ready: number; waiting: number }> {
    const { context, pool } = this;
    await this.programs.learn();
    const depthOf = (positions: Iterable<number>): Promise<number> =>
      this.queues.depthOf(
        [...new Set(positions)].map((queue) => context.scoped.topology.queues[queue]).filter(({ temporary, type }) =>
          !temporary && type !== "stream"
        ),
        context.signal,
      );
    const read = pool.consumers.filter((worker) => !isGone(worker)).flatMap(({ queues }) => queues);
    // A message on its way back from a retry queue is in the one or, later, in the other.
    const waiting = await depthOf(unreadQueuesOf(context.workload).retry);
    return { waiting, ready: await depthOf(read) };
  }

  /** Where messages of this queue may be that no examination finds. */
  #unseen(queue: number): string | null {
    const { consumers, producers } = this.pool;
    const { rpc } = this.context.workload;
    const suspended = consumers.find(({ queues, state }) => queues[0] === queue && state === "suspended");
    if (suspended) return `consumer ${suspended.index} never came back, and may hold them`;
    const client = rpc &&
      producers.find((each) => each.state === "suspended" || (isGone(each) && rpc.replyQueues.length));
    if (client) return `client ${client.index} never came back, and their replies may wait for it`;
    return this.#heldBack.doubt(queue);
  }

  /** Null once the queues are empty; otherwise why that could not be shown. */
  async #untilEmpty(): Promise<string | null> {
    const { context, pool, faults } = this;
    const timeout = stallTimeoutOf(context.workload, context.spec.deadlines);
    const [stillness, progress] = [new Stillness(), new Stillness()];
    let proofs = 0;
    let provedAt = { events: NaN, still: 0 };
    let surrenders = 0;
    let churned = { activity: NaN, churn: 0 };
    const { retry, parking } = unreadQueuesOf(context.workload);
    // These are emptied only when all else is still, since that lifts their limits.
    const parkingQueues = [...parking].filter((queue) =>
      parking.size <= MOST_SEARCHED || context.oracle.reached.has(queue)
    );
    if (retry.size > 0) await pool.audit([...retry], true);
    for (;; await context.pause(LOOK_EVERY)) {
      if (!this.#rushing && this.#overtime()) {
        this.#rushing = true;
        pool.order("rush");
      }
      const events = this.#events();
      const still = stillness.measure(events, faults.active);
      const heldBack = this.#heldBack.wait(this.#allCompleted());
      const [activity, churn] = [pool.total("activity"), pool.total("churn")];
      if (activity !== churned.activity) churned = { activity, churn };
      // Reconnecting voids a proof, but is no progress.
      const stuckFor = progress.measure(
        activity + surrenders + this.#waits + Number(this.collected !== null),
        faults.active,
      );
      if (!this.collected && (churn > churned.churn || this.#waiting())) {
        if (stuckFor > this.#patience + heldBack && !faults.active) await this.#collect("stuck");
      } else if (stuckFor > timeout + heldBack) {
        if (surrenders++ > 0 || !this.#retrying()) return `nothing moved for ${formatTime(timeout)}`;
        pool.order("giveUp");
      }
      if (events !== provedAt.events) [proofs, provedAt] = [0, { events, still: 0 }];
      if (faults.active || await this.#audit() || !this.#idle()) continue;
      if (parkingQueues.length > 0) {
        if (still >= WHEN_IN_DOUBT.quiet) await pool.audit(parkingQueues.splice(0), false);
        continue;
      }
      if (still < heldBack) continue;
      const needed = addsUp(pool, faults) ? WHEN_ALL_ADDS_UP : WHEN_IN_DOUBT;
      if (still - provedAt.still < needed.quiet) continue;
      const empty = await this.#wasWhole() && await this.#examine() && await this.#wasWhole();
      provedAt.still = stillness.measure(events, false);
      if (empty && this.#events() === events && !faults.active) {
        if (++proofs >= needed.proofs) return null;
      } else {
        proofs = 0;
        this.#resume();
        await context.pause(AFTER_A_FAILED_PROOF);
      }
    }
  }

  /** A node that is away may have messages of which the others know nothing. False if it had to be waited for. */
  async #wasWhole(): Promise<boolean> {
    const { context, faults: { nodes } } = this;
    if (nodes.count === 1 || nodes.impaired !== null || await nodes.watch.flaw() === null) return true;
    const ms = this.#allCompleted() ? BRIEF_WAIT : context.spec.deadlines.whole;
    const flaw = await nodes.awaitWhole({ ms, unless: () => nodes.hurt });
    if (flaw !== null && !nodes.hurt) nodes.impair(flaw, ms);
    this.#waits++;
    return false;
  }

  /** How long messages may go round, or wait in a retry queue, while none gets any further. */
  get #patience(): number {
    const { workload } = this.context;
    return Math.max(workload.drain, LEAST_PATIENCE) + longestWork(workload);
  }

  #waiting(): boolean {
    return this.pool.auditors.some((auditor) => processOf(auditor).status.holding > 0);
  }

  /** Stops the consumers, so that auditors can find out which messages are left, and where. */
  async #collect(why: History["collected"]): Promise<void> {
    const { context: { workload }, pool, faults } = this;
    this.collected = why;
    faults.cancel();
    pool.order("collect");
    await pool.retire(pool.consumers.filter((worker) => !isGone(worker)), RETIRE_MS + longestWork(workload));
  }

  /** Whether a round of a set duration has used up its drain time. Faults stop that clock. */
  #overtime(): boolean {
    const { duration, drain } = this.context.workload;
    return duration !== undefined && this.#allowance.measure(0, this.faults.active) >= drain;
  }

  /** Changes whenever anything happens that would void a proof. */
  #events(): number {
    const { pool } = this;
    const processes = sum(pool.workers.map(({ lives }) => lives.length));
    return pool.total("activity") + pool.total("churn") + pool.total("disconnects") + this.faults.records.length +
      processes;
  }

  #retrying(): boolean {
    return this.pool.running.some((worker) => processOf(worker).status.retrying > 0);
  }

  #idle(): boolean {
    return !this.#retrying() && !this.pool.workers.some(({ state }) => state === "starting") &&
      this.pool.running.map(processOf).every(({ status }) => status.connected && status.holding === 0);
  }

  #allCompleted(): boolean {
    return this.pool.total("completed") >= this.context.oracle.deliveries(this.pool.sent);
  }

  /** A fault may freeze a worker or the broker meanwhile; then there is no answer to wait for, and no proof. */
  async #examine(): Promise<boolean> {
    const { context, pool, faults } = this;
    const { producers = [], readers = [] } = Object.groupBy(
      pool.running,
      ({ role }) => role === "producer" ? "producers" : "readers",
    );
    const before = faults.records.length;
    const struck = (): boolean => faults.records.length > before;
    const ask = async (workers: Worker[], request: "release" | "probe"): Promise<boolean> =>
      !struck() && await pool.ask(workers, request);
    let over = false;
    const proof = (async () =>
      await ask(producers, "release") && await ask(readers, "release") &&
      await ask([...readers, ...producers], "probe"))();
    return await Promise.race([proof, context.until(() => over || struck()).then(() => false)])
      .finally(() => over = true);
  }

  /** Every worker is told, even one that a fault has frozen: it hears when it thaws. */
  #resume(): void {
    for (const worker of this.pool.workers) {
      if (!isGone(worker) && worker.lives.at(-1)?.process.status.connected) void processOf(worker).ask("resume");
    }
  }

  /** What is left in a queue with no consumer is not lost. An auditor takes it out to learn which messages they are. */
  async #audit(): Promise<boolean> {
    const { consumers, auditors } = this.pool;
    const read = new Set([...consumers, ...auditors].flatMap((worker) => isGone(worker) ? [] : worker.queues));
    const { queues } = this.context.workload.topology;
    const unread = [...new Set(consumers.flatMap((worker) => worker.queues))].filter((queue) =>
      !read.has(queue) && !queues[queue].temporary
    );
    if (unread.length > 0) await this.pool.audit(unread, false);
    return unread.length > 0;
  }
}
