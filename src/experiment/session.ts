import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { withPodNote } from "../analysis/clocks.ts";
import { inForce } from "../analysis/in-force.ts";
import { summarise } from "../analysis/summary.ts";
import { topologyNotes } from "../analysis/topology-notes.ts";
import type { BrokerChoice } from "../broker/broker.ts";
import { Project } from "../compose/project.ts";
import type { History } from "../history/history.ts";
import type { PodChoice } from "../kubernetes/kubectl.ts";
import type { Site } from "../launch/site.ts";
import { inheritedVariables } from "../launch/variables.ts";
import { reconcile } from "../ledger/reconcile.ts";
import { makeScratch } from "../process/scratch.ts";
import type { Runtime } from "../process/self.ts";
import { variantSlug } from "../report/names.ts";
import type { Round } from "../result/round.ts";
import { FORMAT, type Result, type VariantResult } from "../result/schema.ts";
import { type Story, writeStories } from "../result/stories.ts";
import { deadlinesOf } from "../round/deadlines.ts";
import { TopologyRefused } from "../round/refusals.ts";
import { type Conduct, runRound } from "../round/round.ts";
import type { Settings } from "../scenario/schema/schema.ts";
import { asksAboutMemory, type Plan, type Variant } from "../scenario/settings.ts";
import { badInput, isBreakdown, messageOf } from "../support/errors.ts";
import { keepVisible } from "../support/secrets/hide.ts";
import { VERSION } from "../support/version.ts";
import { oracleOf } from "../workload/oracle.ts";
import { workloadOf } from "../workload/patterns.ts";
import { relayedRoles, type Workload } from "../workload/workload.ts";
import { Brokers } from "./brokers.ts";
import { checkPrograms } from "./check-programs.ts";
import { HeaderValues } from "./header-values.ts";
import { KeptHistories } from "./kept-histories.ts";
import type { Observer } from "./observer.ts";
import { siteOf } from "./site.ts";

/** Before a command, makes a shell refuse to repeat a run on another broker than the user's. */
export const NEEDS_URL = 'HARRIER_URL="${HARRIER_URL:?}"';

/** A round that has had load for this many milliseconds is worth keeping when the run is interrupted. */
const WORTH_KEEPING = 2000;

export interface SessionOptions {
  broker: BrokerChoice;
  /** Where the workers run, if not on this machine. */
  pods?: PodChoice;
  /** Where run folders go. */
  out: string;
  /** The command that repeats the run, and the folder to type it in. Without one, that is the run's own. */
  command: string;
  typedIn?: string;
  signal: AbortSignal;
  observer: Observer;
}

interface RoundOptions {
  /** An interrupt then cuts a long round short, and it is given all the same. */
  keepIfInterrupted?: boolean;
  conduct?: Conduct;
  /** As a round's. */
  seeksBroker?: boolean;
}

/** A workload's exchange, queues and fan-out, as a result holds them. */
export function outlineOfTopology(workload: Workload): VariantResult["topology"] {
  const { topology: { queues, bindings }, producers, custom } = workload;
  const { router, reachedQueues, fanOut } = oracleOf(workload);
  const typeOf = (name: string): string | null => router.exchanges.get(name)?.type ?? null;
  const keyed = Map.groupBy(
    bindings.filter(({ source, destinationType }) => destinationType === "queue" && typeOf(source) !== "fanout"),
    ({ destination }) => destination,
  );
  const names = new Set((custom ? reachedQueues : queues).map(({ name }) => name));
  return {
    exchange: typeOf(producers[0].exchange),
    queues: [...names].map((name) => ({ name, bindings: keyed.get(name)?.map(({ key }) => key) ?? [] })),
    fanOut,
  };
}

/** The brokers and the folder of one run of one scenario. */
export class Session {
  folder = "";
  readonly #id = randomBytes(4).toString("hex");
  readonly #startedAt = new Date().toISOString();

  /** By name, in the order in which they were added. */
  readonly #variants = new Map<string, VariantResult>();
  /** How many rounds each variant has begun, by its name. */
  readonly #begun = new Map<string, number>();
  readonly #described = new Map<Runtime | undefined, ReturnType<Site["describe"]>>();
  readonly #histories = new KeptHistories();
  readonly #forks: Session[] = [];
  /** By the path of each Compose file. */
  readonly #projects = new Map<string, Project>();
  /** What `open` gave, which its caller fills in. */
  #result: Result | null = null;
  #rounds = 0;

  /** A user's commands run in `workingFolder`. */
  constructor(
    readonly plan: Plan,
    readonly options: SessionOptions,
    readonly workingFolder = plan.folder,
    private readonly site: Site = siteOf(plan, options.pods, options.observer),
    private readonly brokers = new Brokers(plan.variants.map(({ settings }) => settings), options, site),
  ) {}

  /** Opens another on the same brokers, in a folder within this one's, whose commands run elsewhere. */
  async fork(name: string, workingFolder: string): Promise<{ session: Session; result: Result }> {
    const session = new Session(this.plan, this.options, workingFolder, this.site, this.brokers);
    this.#forks.push(session);
    return { session, result: await session.open(join(this.folder, name)) };
  }

  /** Starts what is needed, and gives a result with no rounds yet. */
  async open(folder?: string): Promise<Result> {
    const { plan } = this;
    await checkPrograms(plan);
    this.#makeFolder(join(this.options.out, plan.name));
    const variants = await Array.fromAsync(plan.variants, (variant) => this.add(variant));
    const { machine, runtime } = await this.#describe(plan.variants[0].settings.runtime);
    this.folder = folder ?? resolve(
      this.options.out,
      plan.name,
      `${this.#startedAt.slice(0, 19).replaceAll(":", "")}Z-${this.#id}`,
    );
    this.#makeFolder(this.folder);
    return this.#result = {
      format: FORMAT,
      name: plan.name,
      title: plan.title,
      description: plan.description ?? null,
      overrides: plan.overrides,
      loss: [],
      status: "running",
      error: null,
      startedAt: this.#startedAt,
      command: this.options.command,
      typedIn: this.options.typedIn ?? this.folder,
      oldSideOf: null,
      seed: plan.seed,
      plannedRounds: plan.rounds === "auto" ? 0 : plan.rounds,
      auto: null,
      gate: { metrics: plan.gate.metrics ?? null, tolerance: plan.gate.tolerance },
      scenario: plan.resolved,
      environment: { harrier: VERSION, broker: variants[0].broker, runtime, ...machine },
      variants,
      claims: [],
      skipped: [],
      warnings: [],
      size: null,
      hunt: null,
      comparison: null,
      capacity: null,
    };
  }

  /** Starts a variant's broker, unless another has the same, and gives its result with no rounds yet. */
  async add(variant: Variant): Promise<VariantResult> {
    const { name, settings } = variant;
    const workload = workloadOf(settings);
    keepVisible([name, ...workload.topology.queues.map((queue) => queue.name)]);
    const { info: broker } = await this.brokers.for(settings);
    const result: VariantResult = {
      ...variant,
      broker,
      refusals: [],
      rounds: [],
      summary: summarise([]),
      topology: outlineOfTopology(workload),
      runtime: (await this.#describe(settings.runtime)).runtime,
      inForce: this.#inForce(settings, broker),
    };
    this.#variants.set(name, result);
    return result;
  }

  /** A variant's Compose project, started if need be; undefined if it has none. */
  async projectFor({ compose, allow = [] }: Settings): Promise<Project | undefined> {
    if (compose === undefined) return undefined;
    const [path, { observer, signal }] = [resolve(this.workingFolder, compose), this.options];
    const options = { allow, variables: inheritedVariables(), doing: (what: string) => observer.doing(what), signal };
    if (!this.#projects.has(path)) this.#projects.set(path, await Project.start(path, options));
    return this.#projects.get(path);
  }

  /**
   * Rounds with the same number pick the same workers for their faults, whatever the variant. Null if the broker
   * refuses the variant's topology, whose result then has the refusals.
   */
  async round(
    { name, settings: { learned: _, ...settings } }: Variant,
    number: number,
    label: string,
    { keepIfInterrupted = false, conduct, seeksBroker }: RoundOptions = {},
  ): Promise<Round | null> {
    const { signal: interrupt, observer } = this.options;
    interrupt.throwIfAborted();
    if (workloadOf(settings).api && !conduct && !settings.effects) {
      throw badInput(
        `${this.plan.name} sends requests, and has no effects to judge them by. Harrier is not an HTTP load tool.`,
        "Use harrier hunt, which learns what a request does. Its replays have those effects, and run with harrier run.",
      );
    }
    const [abort, endEarly] = [new AbortController(), new AbortController()];
    const { signal } = abort;
    let long = false;
    const onInterrupt = (): void =>
      (keepIfInterrupted && long && !isBreakdown(interrupt.reason) ? endEarly : abort).abort(interrupt.reason);
    interrupt.addEventListener("abort", onInterrupt);
    const order = this.#rounds++;
    const slug = variantSlug(name, [...this.#variants.keys()].indexOf(name));
    const own = `round-${this.#begun.set(name, (this.#begun.get(name) ?? 0) + 1).get(name)}`;
    const file = `stories/${slug}.${own}.jsonl.gz`;
    const journals = makeScratch("journals");
    let held = false;
    observer.begun({
      scenario: this.plan.name,
      variant: name,
      side: this.workingFolder === this.plan.folder ? "new" : "old",
    });
    try {
      const headers = new HeaderValues(settings);
      const history = headers.removeFrom(
        await runRound(
          {
            workload: workloadOf(headers.filledSettings),
            ...await this.brokers.forRound(settings, asksAboutMemory(this.plan)),
            site: this.site,
            project: await this.projectFor(settings),
            seeksBroker,
            prefix: `harrier.${this.#id}.${order}`,
            seed: [this.plan.seed, number],
            workingFolder: this.workingFolder,
            logFolder: join(this.folder, "logs", slug, own),
            relayed: this.plan.variants.flatMap((variant) => relayedRoles(workloadOf(variant.settings))),
            deadlines: deadlinesOf(workloadOf(settings)),
            signal,
            endEarly: endEarly.signal,
            followLatencies: observer.wantsLatencies,
            onProgress(progress) {
              long = progress.elapsed >= WORTH_KEEPING;
              observer.progress(label, progress);
            },
          },
          journals.path,
          conduct,
        ),
      );
      if (history.impaired !== null) await this.brokers.discard(settings);
      const keep = (stories: Iterable<Story>): Promise<void> => writeStories(join(this.folder, file), stories, signal);
      const { stories, ...account } = await reconcile(history, { keep, signal }).finally(observer.keeping());
      const round = { order, ...account, stories: stories.kept > 0 ? { file, ...stories } : null };
      this.#learn(this.#variants.get(name)!, history, round);
      if (round.conditions.pods) this.#variants.get(name)!.inForce = withPodNote(this.#variants.get(name)!, round);
      await this.#histories.hold(`${slug}.${own}`, history, round, journals);
      held = true;
      observer.finished(label, round);
      return round;
    } catch (error) {
      const variant = this.#variants.get(name)!;
      // What the broker took for an earlier round is not refused for what it is.
      if (!(error instanceof TopologyRefused) || variant.rounds.length > 0) throw error;
      variant.refusals = error.refusals;
      return null;
    } finally {
      interrupt.removeEventListener("abort", onInterrupt);
      if (!held) await journals.remove();
    }
  }

  /** Ends the brokers. Call it once the result is judged: a run that has failed a claim keeps its rounds' histories. */
  async close(): Promise<void> {
    try {
      const projects = [this, ...this.#forks].flatMap((session) => [...session.#projects.values()]);
      await Promise.all([this.brokers, ...projects].map((each) => each.close())).finally(() => this.site.close());
    } finally {
      await Promise.all([this, ...this.#forks].map((session) => session.#closeHistories()));
    }
  }

  async #closeHistories(): Promise<void> {
    const failed = this.#result?.claims.some(({ verdict }) => verdict === "fails");
    try {
      if (failed && !this.options.signal.aborted) await this.#histories.save(this.folder);
    } finally {
      await this.#histories.close();
    }
  }

  #describe(runtime: Runtime | undefined): ReturnType<Site["describe"]> {
    if (!this.#described.has(runtime)) this.#described.set(runtime, this.site.describe(runtime));
    return this.#described.get(runtime)!;
  }

  /** What a user's programs declared and published is known only from a round. */
  #learn(variant: VariantResult, { learned, sent }: History, { metrics }: Round): void {
    keepVisible(learned?.queues.map(({ name }) => name) ?? []);
    if (learned) variant.settings = { ...variant.settings, learned };
    if (!learned && !sent) return;
    const outline = outlineOfTopology(workloadOf(variant.settings));
    variant.topology = sent ? { ...outline, fanOut: metrics.expected! / (metrics.published || 1) } : outline;
    variant.inForce = this.#inForce(variant.settings, variant.broker);
  }

  #inForce(settings: Variant["settings"], broker: VariantResult["broker"]): string[] {
    return [...topologyNotes(settings), ...inForce(settings, broker)];
  }

  #makeFolder(path: string): void {
    try {
      mkdirSync(path, { recursive: true });
    } catch (error) {
      throw badInput(`Cannot write results to ${path}: ${messageOf(error)}`, "Choose another folder with --out.");
    }
  }
}
