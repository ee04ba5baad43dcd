import type { History } from "../history/history.ts";
import { abortable } from "../support/deadline.ts";
import { broken } from "../support/errors.ts";
import { harmsBroker, hasPrograms, membersOf } from "../workload/workload.ts";
import { type Progress, RoundContext, type RoundSpec, STARTING } from "./context.ts";
import { Drain } from "./drain.ts";
import { FaultScheduler } from "./fault-scheduler.ts";
import { LiveLatencies } from "./live-latencies.ts";
import { LoadMeter } from "./load-meter.ts";
import { NodePool } from "./node-pool.ts";
import { placeWorkers } from "./placement.ts";
import { Programs } from "./programs.ts";
import { progressOf } from "./progress.ts";
import { Queues } from "./queues.ts";
import { Watchdog } from "./watchdog.ts";
import { isGone, type Worker } from "./worker.ts";
import { WorkerPool } from "./worker-pool.ts";

const PROGRESS_EVERY = 250;
/** How long deleting a user's broker's queues may hold up an interrupt. They expire if it is not done by then. */
const CLEAN_UP_MS = 2000;
/** How long a round that is cut short may drain, and then take to delete its queues. */
const BRIEF_DRAIN_MS = 1200;
const BRIEF_CLEAN_UP_MS = 1000;
const INTERRUPTED = "the run was interrupted";

/** How a round's load ended. `abandoned` says why it was given up with its workers still at it, if it was. */
interface Ending {
  doubts: (string | null)[];
  elapsed: number;
  abandoned?: string;
}

/** The live part of a round: start the workers, publish, let the faults strike, and drain. */
class LiveRound {
  readonly pool: WorkerPool;
  readonly latencies: LiveLatencies | null;
  readonly #nodes: NodePool;
  readonly #faults: FaultScheduler;
  readonly #programs: Programs;
  readonly #watchdog: Watchdog;
  readonly #meter: LoadMeter;

  constructor(readonly context: RoundContext, readonly queues: Queues) {
    const nodes = this.#nodes = new NodePool(context, queues);

    this.#programs = new Programs(context);
    this.pool = new WorkerPool(context, {
      programs: this.#programs,
      nodes,
      faultBehind: (worker, loss) => this.#faults.faultBehind(worker, loss),
    });
    this.#faults = new FaultScheduler(context, this.pool, nodes);
    this.#watchdog = new Watchdog(context, this.pool, this.#faults, nodes);
    this.#meter = new LoadMeter(context, this.pool);
    this.latencies = context.spec.followLatencies ? new LiveLatencies(context, this.pool) : null;
  }

  async runAndEnd(): Promise<History> {
    const { context, pool } = this;
    try {
      return await this.#run();
    } catch (error) {
      // The first failure is the cause; what it made fail in turn is not.
      throw context.signal.aborted ? context.signal.reason : error;
    } finally {
      context.end();
      await Promise.all([pool.close(), this.#programs.end(), this.#nodes.keepLogs()]).finally(() =>
        context.crew.close()
      );
    }
  }

  async #run(): Promise<History> {
    const { context, pool } = this;
    const { token, seed, folder, spec: { broker } } = context;
    const late = await this.#prepare();
    if (context.crew.lost !== null) throw broken(`Before the load began, ${context.crew.lost}.`);
    const startedAt = new Date().toISOString();
    await pool.start();
    this.#meter.run().catch(context.fail);
    const drain = new Drain(context, pool, this.#faults, this.#programs, this.queues);
    const { doubts, elapsed, abandoned } = await Promise.race([this.#load(late, drain), this.#givenUp()]);
    this.#faults.cancel();
    await (abandoned ? pool.abandon() : pool.finish());
    const { impaired, gutted, watch } = this.#nodes;
    const pods = await abortable(context.crew.collect(), context.signal);
    if (pods?.lost) this.#watchdog.halt(pods.lost);
    const doubt = pods?.lost ?? impaired ?? abandoned;
    const unproven = doubt === undefined ? doubts : context.workload.topology.queues.map(() => doubt);
    const ofPrograms = await this.#programs.close();
    context.signal.throwIfAborted();
    return {
      ...ofPrograms,
      workload: context.workload,
      restarts: pool.restarts,
      ...{ token, seed, folder, startedAt, elapsed, unproven, brokerVersion: broker.info.version },
      collected: drain.collected,
      policies: this.queues.policies,
      start: context.startAt,
      publishedAt: pool.publishedAt ?? elapsed,
      ...{ impaired, gutted, pods },
      nodes: watch.lanes.map((states, node) => ({
        cpuShare: null,
        peakMemory: null,
        ...this.#meter.useOf(node),
        states,
      })),
      processes: pool.facts(),
      faults: this.#faults.records,
      halted: this.#watchdog.halted,
      blocked: this.#watchdog.blocked,
      machine: this.#meter.reading(),
    };
  }

  /** From the first publish to the end of the drain. Gives, for each queue, why it is not known to be empty. */
  async #load(late: Worker[], drain: Drain): Promise<Ending> {
    const { context, pool } = this;
    const faults = this.#faults.run().catch(context.fail);
    const published = context.until(() => pool.publishedAt !== null);
    this.#stopPublishers().catch(context.fail);
    // With no fault to wait for, late consumers wait until everything is published.
    const lateStart = late.length > 0 &&
      (context.workload.faults.length > 0 ? faults : published).then(() => pool.spawn(late));
    // With no consumer the messages are meant to lie there through the faults.
    await Promise.all([published, lateStart, pool.consumers.length === 0 && faults]);
    const doubts = await drain.run();
    const elapsed = context.now();
    await faults;
    return { doubts, elapsed };
  }

  /** Resolves if the cluster is past hope, or once a round that is cut short or has lost a host has had its brief drain. */
  async #givenUp(): Promise<Ending> {
    const { context } = this;
    const { cutShort } = context.spec;
    cutShort?.addEventListener("abort", context.changed);
    await context.until(() => this.#watchdog.stranded || cutShort?.aborted === true || context.crew.lost !== null);
    if (!this.#watchdog.stranded) {
      this.#faults.cancel();
      this.#watchdog.halt(context.crew.lost ?? INTERRUPTED);
      await context.pause(BRIEF_DRAIN_MS);
    }
    return { doubts: [], elapsed: context.now(), abandoned: this.#nodes.impaired ?? INTERRUPTED };
  }

  progress(latencies?: number[]): Progress {
    return progressOf(this.pool, this.#faults, latencies);
  }

  /** A user's publishers go on until they exit, or until the time is up. */
  async #stopPublishers(): Promise<void> {
    const { context, pool } = this;
    const { workload: { duration, producers }, spec: { deadlines } } = context;
    if (!hasPrograms(producers)) return;
    const over = context.until(() => pool.publishedAt !== null || this.#watchdog.halted !== null);
    await Promise.race([over, ...duration === undefined ? [] : [context.pause(duration - context.now())]]);
    await Promise.all(pool.producers.map(async (worker) => {
      await context.until(() => worker.state === "running" || isGone(worker));
      if (!isGone(worker)) await pool.retire([worker], deadlines.finish);
    }));
  }

  /** Resolves when every worker that starts first is connected and subscribed, and gives the others. */
  async #prepare(): Promise<Worker[]> {
    const { context, pool, queues } = this;
    const { workload, signal } = context;
    if (queues.leased) queues.keep(signal).catch(context.fail);
    this.#watchdog.run().catch(context.fail);
    this.#reportProgress().catch(context.fail);
    const groups = membersOf(workload.consumers);
    const { first = [], "after-faults": late = [] } = Object.groupBy(
      pool.consumers,
      ({ index }) => groups[index].start,
    );
    // A quorum queue that is declared just before a SIGKILL comes back without its confirmed messages.
    const settles = harmsBroker(workload, "abrupt");
    const { program = [], own = [] } = Object.groupBy(first, ({ client }) => client.kind);
    const publishers = hasPrograms(workload.producers) ? pool.producers : [];
    await this.#nodes.open();
    this.#nodes.run().catch(context.fail);
    await this.#programs.open(await placeWorkers(this.#nodes.watch));
    await pool.spawn(program);
    await this.#programs.adoptTopology();
    await Promise.all([
      pool.spawn([...publishers.length > 0 ? [] : pool.producers, ...own]),
      context.pause(settles ? workload.settle : 0),
    ]);
    const nodes = context.spec.broker.control?.nodes ?? [];
    await abortable(Promise.all(nodes.map((node) => settles ? node.sync() : node.disk?.sync())), signal);
    // The workers' start would otherwise be a rest.
    if (settles && workload.settle === 0 && first.length === 0) await queues.renew(signal);
    // These publish as soon as they run.
    await pool.spawn(publishers);
    return late;
  }

  async #reportProgress(): Promise<never> {
    const { context } = this;
    for (;; await context.pause(PROGRESS_EVERY)) context.spec.onProgress(this.progress(this.latencies?.read()));
  }
}

/**
 * One round, in fresh processes and fresh queues, with its journals in `folder`. However it ends, no process or queue
 * is left, but on a broker that it leaves impaired, or when it is cut short: a private one must then be closed, and on a user's they expire.
 */
export async function runRound(spec: RoundSpec, folder: string): Promise<History> {
  const { signal, deadlines, broker: { control } } = spec;
  const queues = new Queues(spec);
  try {
    spec.onProgress(STARTING);
    await queues.declare(AbortSignal.any([signal, ...control ? [control.crashed] : []]));
    const round = new LiveRound(new RoundContext(spec, folder, queues), queues);
    const history = await round.runAndEnd();
    const hurried = spec.cutShort?.aborted;
    // The way to the broker may have gone with it.
    if (history.pods?.lost && !hurried) await spec.site.ready(signal).catch(() => {});
    if (history.impaired === null && !history.pods?.lost && !hurried) await queues.delete(signal, deadlines.reconnect);
    else if (!control) {
      await queues.delete(AbortSignal.timeout(hurried ? BRIEF_CLEAN_UP_MS : deadlines.reconnect), 0).catch(() => {});
    }
    spec.onProgress({ ...round.progress(round.latencies?.read()), phase: "reconciling" });
    return history;
  } catch (error) {
    // A private broker is about to go, queues and all.
    if (!control) await queues.delete(AbortSignal.timeout(CLEAN_UP_MS), CLEAN_UP_MS).catch(() => {});
    throw error;
  }
}
