import type { Target, Wire } from "../faults/fault.ts";
import type { Aim } from "../faults/kinds.ts";
import type { ProcessFacts, Restart } from "../history/history.ts";
import { launch } from "../launch/launcher.ts";
import { formatTime } from "../metrics/format.ts";
import type { Hit, Sighting, TapCalls } from "../network/protocol.ts";
import { CLEAN_EXIT } from "../process/child.ts";
import { abortable, inTime, within } from "../support/deadline.ts";
import { EXIT, HarrierError } from "../support/errors.ts";
import { hasSingleActiveConsumer } from "../topology/topology.ts";
import type { Job, Requests } from "../worker/protocol.ts";
import { OWN_CLIENT } from "../workload/patterns.ts";
import { type Client, groupOf, membersOf, packsOf, queuesReadBy } from "../workload/workload.ts";
import type { RoundContext } from "./context.ts";
import { jobOf, placeOf } from "./jobs.ts";
import type { NodePool } from "./node-pool.ts";
import type { Programs } from "./programs.ts";
import { isGone, type ProcessEntry, processFactsOf, processOf, type Worker, type WorkerEntry } from "./worker.ts";

/** Time for the word to reach every worker before the load is due to start, in milliseconds. */
const START_LEAD = { base: 25, perProcess: 2, perClient: 0.05 };

/** Milliseconds before a program that is always restarted is, and how often in a row it may fail to get ready. */
const RESTART_PAUSE = 100;
const MOST_FALSE_STARTS = 5;

/** A worker that a fault has in its hands. */
export interface Victim extends Target {
  /** Waits for the moment at which the tap strikes a user's program; null if that did not come. */
  aim(aim: Aim, kills: boolean): Promise<Hit | null>;
  abandon(): void;
}

/** A worker did not answer in time, which in the drain is a reason to give up and elsewhere a failure. */
export class Unanswered extends HarrierError {}

/** What every worker is told, and each replacement too. */
type Order = "halt" | "rush" | "giveUp" | "collect";

/** What the pool needs to know of the rest of the round. */
export interface Surroundings {
  programs: Programs;
  nodes: Pick<NodePool, "serving" | "hurt">;
  /** The position of the fault that cost a program this connection; null if none can have. */
  faultBehind(worker: Worker, loss: NonNullable<Sighting["loss"]>): number | null;
}

/** The processes of one round. It owns their state, and tells the round's context of every change. */
export class WorkerPool {
  readonly producers: Worker[];
  readonly consumers: Worker[];
  readonly auditors: Worker[] = [];
  readonly restarts: Restart[] = [];
  readonly #packs: Worker[][] = [];
  readonly #orders = new Set<Order>();
  #publishedAt: number | null = null;
  #closed = false;

  constructor(readonly context: RoundContext, readonly around: Surroundings) {
    const { producers, consumers } = context.workload;
    this.producers = membersOf(producers).map(({ client }, index) => this.#place("producer", index, client, []));
    this.consumers = membersOf(consumers).map(({ client }, index): WorkerEntry => ({
      ...this.#place("consumer", index, client, []),
      get queues(): number[] {
        return queuesReadBy(groupOf(context.workload.consumers, index));
      },
    }));
    for (const [groups, workers] of [[producers, this.producers], [consumers, this.consumers]] as const) {
      for (const indices of packsOf(groups)) this.#pack(indices.map((index) => workers[index]));
    }
  }

  get workers(): Worker[] {
    return [...this.producers, ...this.consumers, ...this.auditors];
  }

  get running(): Worker[] {
    return this.workers.filter(({ state }) => state === "running");
  }

  /** When all had been sent and, with confirms on, confirmed or refused; null until then. */
  get publishedAt(): number | null {
    return this.#publishedAt;
  }

  /** Messages published so far by each producer. */
  get sent(): number[] {
    return this.producers.map(({ lives, client }) =>
      // Harrier's producer counts on from its earlier lives.
      lives.reduce(
        (so, { process: { status } }) => client.kind === "own" ? Math.max(so, status.published) : so + status.published,
        0,
      )
    );
  }

  /** A live count, summed over every process that there has been. */
  total(key: "activity" | "churn" | "completed" | "disconnects"): number {
    let total = 0;
    for (const { lives } of this.workers) for (const { process } of lives) total += process.status[key];
    return total;
  }

  /** The nodes that workers are connected to. */
  async nodes(): Promise<number[]> {
    const relayed = await this.around.programs.tap?.calls.nodes() ?? [];
    const live = this.workers.filter((worker) => worker.lives.length > 0 && !isGone(worker)).map(processOf);
    return [...relayed, ...live.flatMap(({ status: { connected, node } }) => connected ? node ?? [] : [])];
  }

  /** Starts the processes of these workers, and waits until all are connected and subscribed. */
  async spawn(workers: Worker[]): Promise<void> {
    if (this.#closed) return;
    const { queues } = this.context.workload.topology;
    const queued = (worker: Worker): boolean =>
      worker.role === "consumer" && hasSingleActiveConsumer(queues[worker.queues[0]]);
    this.#enter(workers, "starting");
    // The first to subscribe to such a queue is its active consumer, and a seed must give the same run.
    const lineOf = (pack: Worker[]): unknown =>
      !pack.some(queued) ? pack : pack.length > 1 ? "packed" : pack[0].queues[0];
    const lines = Map.groupBy(new Set(workers.map(({ pack }) => pack)), lineOf);
    await Promise.all([...lines.values()].map(async (line) => {
      for (const pack of line) await this.#spawn(pack);
    }));
  }

  /** Starts a worker that empties these queues, or only `watches` them until it is told to collect. */
  audit(queues: number[], watches: boolean): Promise<void> {
    const auditor = { ...this.#place("auditor", this.auditors.length, OWN_CLIENT, queues), watches };
    this.auditors.push(auditor);
    this.#pack([auditor]);
    return this.spawn([auditor]);
  }

  /** The load starts in a moment; or it has, with the first publish of a user's program. */
  async start(): Promise<void> {
    const first = Math.min(...this.producers.flatMap(({ lives }) => lives[0].process.sighting?.firstPublishAt ?? []));
    const { base, perProcess, perClient } = START_LEAD;
    const lead = base + perProcess * this.#packs.length + perClient * this.running.length + this.context.crew.lag;
    this.context.startIn(first < Infinity ? first - performance.now() : lead);
    this.#changed();
    await this.ask(this.running, "start", this.context.startAt);
  }

  order(order: Order): void {
    this.#orders.add(order);
    for (const worker of this.workers) if (worker.lives.length > 0) void processOf(worker).ask(order);
  }

  /** True if every one of them did it. Rejects if one has not answered in time. */
  async ask<R extends keyof Requests>(
    workers: Worker[],
    request: R,
    ...args: Parameters<Requests[R]>
  ): Promise<boolean> {
    const { signal, spec: { deadlines: { answer } } } = this.context;
    const late = (): Error =>
      new Unanswered(`a worker did not answer "${request}" within ${formatTime(answer)}`, EXIT.broken);
    const answers = Promise.all(workers.map((worker) => processOf(worker).ask(request, ...args)));
    return (await within(answers, answer, late, signal)).every(Boolean);
  }

  /** Hands a running worker over to a fault, with all that are `struck`. They are the fault's until restarted, thawed or abandoned. */
  strike(worker: Worker, struck: Worker[]): Victim {
    const { signal, spec: { deadlines } } = this.context;
    const life = (worker as WorkerEntry).lives.at(-1)!;
    const { child, settled } = life.process;
    const { role, index } = worker;
    const tap = this.around.programs.tap?.calls;
    const retire = <T>(end: () => Promise<T>): Promise<T> => {
      for (const each of struck) (each as WorkerEntry).lives.at(-1)!.retired = true;
      return abortable(end().finally(() => settled), signal);
    };
    const send = (name: NodeJS.Signals): Promise<void> => Promise.resolve(child.signal(name));
    const present = (): Worker[] => struck.filter((each) => !isGone(each));
    this.#enter(present(), "struck");
    return {
      kill: () => retire(() => child.kill()),
      stop: () => retire(() => child.stop(deadlines.stop, signal)),
      restart: () => this.spawn(present()),
      freeze: () => send("SIGSTOP"),
      thaw: () => send("SIGCONT").then(() => this.#enter(present(), "running")),
      abandon: () => this.#enter(present(), child.alive ? "suspended" : "ended"),
      aim: (aim, kills) => {
        life.aimedAt = kills;
        const hit = tap!.aim(
          { role, index, life: worker.lives.length - 1 },
          aim,
          kills ? child.pid : null,
          deadlines.aim,
        );
        return abortable(hit, signal);
      },
      wire: tap && this.#wireOf(worker, (change, by) => abortable(tap.wire({ role, index }, change, by), signal)),
    };
  }

  #wireOf(worker: Worker, change: (...args: [Parameters<TapCalls["wire"]>[1], number?]) => Promise<void>): Wire {
    const { status: { connected, disconnects } } = processOf(worker);
    let mustNotice = false;
    const isBack = (): boolean => {
      const { status } = processOf(worker);
      return worker.state === "running" && status.connected && !(mustNotice && status.disconnects === disconnects);
    };
    return {
      cut: () => {
        mustNotice = connected && worker.client.kind === "own";
        return change("cut");
      },
      hold: () => change("hold"),
      slow: (by) => change("slow", by),
      mend: async () => {
        await change("mend");
        if (!isGone(worker)) this.#enter(worker, "running");
        await this.context.until(() =>
          isBack() || isGone(worker) || (worker.client.kind === "own" && worker.lives.at(-1)!.retired)
        );
      },
    };
  }

  /** Ends a user's consumer that has lost its subscription and does not make another. */
  giveUpOn(worker: Worker, ms: number): Promise<void> {
    (worker as WorkerEntry).lives.at(-1)!.neverResubscribed = true;
    return this.retire([worker], ms);
  }

  /** Asks these workers to exit, for good. */
  async retire(workers: Worker[], ms: number): Promise<void> {
    await Promise.all(workers.map(async (worker) => {
      const life = (worker as WorkerEntry).lives.at(-1)!;
      const { child, settled } = life.process;
      const { alive } = child;
      life.retired = true;
      this.#enter(worker, "ended");
      await child.stop(ms, this.context.signal);
      life.cutShort = await abortable(settled, this.context.signal) !== CLEAN_EXIT && alive;
    }));
  }

  /** Lets the workers close their connections, and ends any program that a fault has left behind. */
  async finish(): Promise<void> {
    await this.retire(
      this.workers.filter(({ state, client }) => state === "suspended" && client.kind === "program"),
      0,
    );
    const closing = Promise.all(this.running.map((worker) => processOf(worker).ask("finish")));
    await inTime(closing, this.context.spec.deadlines.finish, this.context.signal);
  }

  /** Ends every process that is left, and starts no more. */
  async close(): Promise<void> {
    this.#closed = true;
    const lives = this.workers.flatMap((worker) => (worker as WorkerEntry).lives);
    for (const life of lives) {
      Object.assign(life, { retired: true, cutShort: life.cutShort ?? life.process.child.alive });
    }
    await Promise.all([...new Set(lives.map(({ process }) => process.child))].map((child) => child.kill()));
  }

  /** The same in the middle of a round, whose journals are still to be read. */
  async abandon(): Promise<void> {
    for (const worker of this.workers) (worker as WorkerEntry).state = "ended";
    await this.close();
    await Promise.all(this.workers.flatMap(({ lives }) => lives.map(({ process }) => process.settled)));
  }

  /** Every process that there has been. */
  facts(): ProcessFacts[] {
    return this.workers.flatMap((worker) => processFactsOf(worker, this.context.startAt));
  }

  #place(role: Job["role"], index: number, client: Client, queues: number[]): WorkerEntry {
    return { role, index, client, queues, pack: [], state: "unstarted", lives: [] };
  }

  #pack(workers: Worker[]): void {
    this.#packs.push(workers);
    for (const worker of workers) (worker as WorkerEntry).pack = workers;
  }

  #enter(workers: Worker | Worker[], state: WorkerEntry["state"]): void {
    for (const worker of [workers].flat()) (worker as WorkerEntry).state = state;
    this.#changed();
  }

  #changed(): void {
    // A publisher's last lines count, so it is through only when those are on record.
    const through = (worker: Worker): boolean =>
      (isGone(worker) && (worker.state === "suspended" || worker.lives.at(-1)!.endedAt !== null)) ||
      (worker.state === "running" && processOf(worker).status.finished);
    const now = this.context.now();
    if (this.#publishedAt === null && now > -Infinity && this.producers.every(through)) {
      this.#publishedAt = Math.max(now, 0.001);
      this.around.programs.tap?.calls.published().catch(() => {});
    }
    this.context.changed();
  }

  async #spawn(pack: Worker[]): Promise<void> {
    const { context } = this;
    await context.until(() => this.around.nodes.serving);
    const workers = pack.filter((worker) => !isGone(worker));
    if (workers.length === 0 || this.#closed) return;
    const lives = this.#launch(workers);
    const { process } = lives[0];
    const exited = process.settled.then((how) => this.#onExit(workers, lives, how)).catch(context.fail);
    await process.ready(context.signal);
    if (!process.child.alive) {
      await abortable(exited, context.signal);
      return context.signal.throwIfAborted();
    }
    for (const life of lives) life.wasReady = true;
    for (const order of this.#orders) for (const { process } of lives) void process.ask(order);
    if (context.startAt < Infinity) await this.ask(workers, "start", context.startAt);
    if (workers[0].lives.at(-1) !== lives[0] || !process.child.alive) return;
    this.#enter(workers.filter((worker) => !isGone(worker)), "running");
  }

  #launch(workers: Worker[]): ProcessEntry[] {
    const { context, around } = this;
    const { crew, logs, spec: { workingFolder, deadlines } } = context;
    const { tap, dir, sentIds } = around.programs;
    const bornAt = performance.now();
    const job = jobOf(workers, context, around.programs);
    const processes = launch(workers[0].client, job, placeOf(workers[0], this.#packs, context.workload), {
      ...{ crew, workingFolder, dir, tap, sentIds, logs, deadlines, fail: context.fail },
      brokerIsHurt: () => around.nodes.hurt,
      onStatus: () => this.#changed(),
    });
    const lives = processes.map((process) => ({ process, bornAt, endedAt: null, retired: false }));
    workers.forEach((worker, place) => (worker as WorkerEntry).lives.push(lives[place]));
    return lives;
  }

  /** A program that a fault has cost its connection may exit, and is then started again as a supervisor would. */
  async #onExit(workers: Worker[], ended: ProcessEntry[], how: string): Promise<void> {
    const { context, around } = this;
    const [[worker], [life]] = [workers, ended];
    const { role, index, client, lives } = worker;
    const { process } = life;
    if (context.signal.aborted) return;
    const endedAt = performance.now();
    for (const each of ended) each.endedAt = endedAt;
    if (process.cutOff) return this.#enter(workers, "ended");
    this.#changed();
    if (life.retired || (life.aimedAt && how.endsWith("SIGKILL"))) return;
    if (process.crashedAsPlanned?.(how)) return await this.spawn([worker]);
    if (client.kind === "own") throw process.exitError(how);
    if (role === "producer" && how === CLEAN_EXIT) return this.#enter(worker, "ended");
    const fault = process.sighting!.loss && around.faultBehind(worker, process.sighting!.loss);
    const hopeless = lives.length >= MOST_FALSE_STARTS &&
      lives.slice(-MOST_FALSE_STARTS).every(({ wasReady, process }) =>
        !wasReady && process.status.activity + process.status.churn === 0
      );
    if (fault === null && (client.restart !== "always" || hopeless)) throw process.exitError(how);
    // Under a fault it would only fail again. If that fault restarts it, nothing is left to do here.

    await context.until(() => worker.state !== "struck");
    if (isGone(worker) || lives.at(-1) !== life || life.retired) return;
    this.#enter(worker, "starting");
    this.restarts.push({
      role: role as Restart["role"],
      index,
      at: Math.max(0, endedAt - context.startAt),
      how,
      fault,
    });
    context.logs.mark(`${role} ${index} ${how}, and is started again`);
    if (fault === null) await context.pause(RESTART_PAUSE);
    await this.#spawn(worker.pack);
  }
}
