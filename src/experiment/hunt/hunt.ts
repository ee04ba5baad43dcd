import { rm } from "node:fs/promises";
import { join } from "node:path";
import { factOf } from "../../effects/facts.ts";
import { HARM_KINDS } from "../../hunt/harms/harms.ts";
import type { Standing } from "../../hunt/judge.ts";
import { recordOf } from "../../hunt/record.ts";
import { headOf } from "../../hunt/replay.ts";
import { countRoutes } from "../../hunt/settings.ts";
import { TIMES } from "../../hunt/times.ts";
import { lastStrike, type Trial } from "../../hunt/trial.ts";
import type { Window } from "../../hunt/windows.ts";
import { harmsTold, summaryOf } from "../../hunt/wording.ts";
import { findInProject, findInVariables } from "../../launch/addresses/finder.ts";
import { inheritedVariables } from "../../launch/variables.ts";
import { counted, formatTime } from "../../metrics/format.ts";
import { effectSentences } from "../../report/content/hunt/effects.ts";
import { saveFiles } from "../../report/write.ts";
import type { HuntResult } from "../../result/hunt.ts";
import type { Round } from "../../result/round.ts";
import type { Result } from "../../result/schema.ts";
import { effectName } from "../../scenario/schema/effects.ts";
import { LIMITS } from "../../scenario/schema/limits.ts";
import type { Settings } from "../../scenario/schema/schema.ts";
import type { Plan } from "../../scenario/settings.ts";
import { badInput } from "../../support/errors.ts";
import { listedAtMost } from "../../support/list.ts";
import { seededRandom } from "../../support/random.ts";
import { sum } from "../../support/sum.ts";
import { printable } from "../../support/text.ts";
import { workloadOf } from "../../workload/patterns.ts";
import { hasPrograms } from "../../workload/workload.ts";
import { type Outcome, runExperiment } from "../experiment.ts";
import { DEAF, type Observer } from "../observer.ts";
import type { Session, SessionOptions } from "../session.ts";
import { huntResultOf, saveHistories } from "./saved-hunt.ts";
import { type Mend, MENDS } from "./mends.ts";
import { VariantHunt, type VariantOptions } from "./variant-hunt.ts";

export const DEFAULT_DEPTH = 2;
const MOST_NAMED = 5;

export interface HuntOptions {
  /** The most harms that one message gets. */
  depth?: number;
  /** How long an outage lasts, in milliseconds. */
  outage?: number;
  /** Changes a variant's settings if its first round fails. */
  mend?: Mend;
  /** What is to be ignored, and where messages are parked, in each dependency. */
  ignore?: string[];
  parked?: string[];
  /** More files for the run's folder, given the first variant's settings as they ran. */
  files?(settings: Settings, folder: string): Record<string, string>;
}

/** Refuses a scenario in which there is nothing to hunt. */
export function checkHuntable({ name, variants }: Plan): void {
  for (const { settings } of variants) {
    const { producers, consumers, api } = workloadOf(settings);
    if (api) continue;
    if (!hasPrograms(consumers)) {
      throw badInput(
        `A hunt tests your own consumer, and ${name} has none.`,
        "Give consumers a command, such as [python3, worker.py].",
      );
    }
    if (hasPrograms(producers)) {
      throw badInput(
        `A hunt sends each message or request itself, and ${name} has a publisher of yours.`,
        "If that takes HTTP requests, add producers.request. Otherwise replace producers.command by the exchange, the keys and a message.body, or test the publisher with harrier run.",
      );
    }
    if (countRoutes(settings) > LIMITS.routes) {
      throw badInput(
        `A hunt learns the steps for each routing key, up to ${LIMITS.routes}, and ${name} has ${
          countRoutes(settings)
        }.`,
        "Keep one key for each kind of message, as with --set 'producers.keys=[order.paid]'.",
      );
    }
  }
}

function withLists(settings: Settings, { ignore = [], parked = [] }: HuntOptions): Settings {
  if (ignore.length + parked.length === 0) return settings;
  if (!settings.dependencies) throw badInput("--ignore and --parked name what is in a dependency, and there is none.");
  const dependencies = Object.entries(settings.dependencies).map(([name, given]) => [name, {
    ...given,
    ...ignore.length > 0 && { ignore: [...given.ignore ?? [], ...ignore] },
    ...parked.length > 0 && { parked: [...given.parked ?? [], ...parked] },
  }]);
  return { ...settings, dependencies: Object.fromEntries(dependencies) };
}

const roughly = (ms: number): string => formatTime(1000 * Math.ceil(ms / 1000));

/** One hunt, over all of a scenario's variants. */
class Hunt {
  readonly #startedAt = performance.now();
  readonly #times: Omit<HuntResult["times"], "total" | "reading"> = {
    firstSign: null,
    firstFinding: null,
    singleHarms: null,
  };
  readonly #announced = new Set<string>();
  readonly #hunts: VariantHunt[];
  #rounds = 0;
  /** The files of the replays that have been written. */
  #replays: string[] = [];

  constructor(readonly plan: Plan, readonly options: SessionOptions, readonly extras: HuntOptions) {
    this.#hunts = plan.variants.map((variant) => new VariantHunt(variant));
  }

  /** Tells of trials, where a run's observer would tell of rounds and faults. */
  get observer(): Observer {
    const { observer } = this.options;
    return {
      ...DEAF,
      say: (line) => observer.say(line),
      doing: (what) => observer.doing(what),
      keeping: () => observer.keeping(),
      saved: (folder, result) => observer.saved(folder, result),
    };
  }

  async perform(session: Session, result: Result, save: (latest?: Round) => Promise<void>): Promise<void> {
    const keep = async (latest?: Round): Promise<void> => {
      await this.#writeReplays(session.folder);
      await save(latest);
    };
    try {
      for (const hunt of this.#hunts) await hunt.perform(this.#optionsFor(hunt, session, result, keep));
    } finally {
      await this.#writeReplays(session.folder);
      await saveHistories(session.folder, this.#hunts.map(({ history }) => history));
    }
  }

  judge(result: Result, folder: string): void {
    const reading = sum(this.#hunts.map(({ readingTime }) => readingTime));
    result.hunt = { ...this.#record(folder).hunt, times: { ...this.#times, total: this.#elapsed, reading } };
    // What the trials lost on purpose is told by the findings.
    result.loss = [];
  }

  get #elapsed(): number {
    return performance.now() - this.#startedAt;
  }

  #optionsFor(
    hunt: VariantHunt,
    session: Session,
    result: Result,
    keep: (latest?: Round) => Promise<void>,
  ): VariantOptions {
    const { plan: { budget, seed }, options: { broker, observer }, extras } = this;
    const position = this.#hunts.indexOf(hunt);
    const prefix = this.#hunts.length > 1 ? `${hunt.variant.name}: ` : "";
    // Each variant gets its share of what the earlier ones have left.
    const share = (budget - this.#elapsed) / (this.#hunts.length - position);
    let savedAt = -Infinity;
    return {
      find: async (settings) => {
        const project = await session.projectFor(settings);
        const found = project
          ? findInProject(settings, project)
          : await findInVariables(settings, inheritedVariables());
        return { ...found, settings: withLists(found.settings, extras) };
      },
      mends: [...MENDS, ...extras.mend ? [extras.mend] : []],
      depth: extras.depth ?? DEFAULT_DEPTH,
      outage: extras.outage ?? TIMES.outage,
      canRestartBroker: broker.urls === undefined && hunt.settings.broker.nodes === 1,
      random: seededRandom([seed, position]),
      budget,
      deadline: performance.now() + share - TIMES.ending,
      runRound: async (settings, conduct) => {
        const name = `${this.#hunts.length > 1 ? `${hunt.variant.name}, ` : ""}trials ${++this.#rounds}`;
        const added = await session.add({ ...hunt.variant, name, settings });
        observer.doing(
          hunt.history.lesson ? "Setting the programs up anew" : `Learning the steps from undisturbed ${hunt.input}s`,
        );
        // Only a broker that Harrier has chosen may be exchanged for another.
        const { version, image } = hunt.variant.settings.broker;
        const seeksBroker = (broker.urls ?? version ?? image) === undefined && hunt.history.lesson === null;
        if (hunt === this.#hunts[0]) result.environment.broker = added.broker;
        const round = await session.round(added, 0, name, { conduct, seeksBroker });
        if (round) added.rounds.push(round);
        // The scenario's own variants never run as they are. Each round is a variant of its own.
        const others = result.variants.filter(({ rounds, refusals }) => rounds.length + refusals.length > 0);
        result.variants = [...others, added];
        if (round) await keep(round);
        return round;
      },
      onPlanned: (ms) => {
        const { history: { lesson, unjudged } } = hunt;
        for (
          const line of [
            ...effectSentences({ ...recordOf(hunt.history), input: hunt.input }),
            ...lesson!.unchecked ?? [],
          ]
        ) {
          observer.say(prefix + line);
        }
        for (const line of unjudged) observer.say(`${prefix}This hunt cannot pass. ${line}`);
        observer.say(prefix + this.#outlook(hunt, ms, share));
      },
      onNews: (line) => {
        if (!this.#announced.has(prefix + line)) observer.say(prefix + line);
        this.#announced.add(prefix + line);
      },
      onRelearn: (facts) => {
        const keys = [...facts.values()].flat();
        const names = listedAtMost([...new Set(keys.map((key) => effectName(factOf(key))))], MOST_NAMED);
        observer.say(
          printable(
            `${prefix}Undisturbed ${hunt.input}s also change ${names}, after a delay. The hunt starts over, and waits for that.`,
          ),
        );
      },
      onTrial: (trial, purpose, standings) => observer.doing(this.#statusOf(hunt, trial, purpose, standings)),
      onWait: (ms) => observer.doing(`Waiting up to ${roughly(ms)} more for work that may come late`),
      onControl: () => observer.doing(`Sending undisturbed ${hunt.input}s, to see whether any fails with no harm`),
      onCount: async (windows) => {
        const news = windows.flatMap((window) => this.#newsOf(hunt, window, prefix));
        if (news.length > 0 || performance.now() - savedAt > TIMES.patience) {
          await keep();
          savedAt = performance.now();
        }
        for (const line of news) observer.say(line);
      },
    };
  }

  #outlook({ history: { lesson, trials } }: VariantHunt, ms: number, share: number): string {
    const steps = sum(lesson!.paths.map(({ steps }) => steps.length));
    const planned = `Learned ${counted(steps, "step")}, and planned ${counted(trials.length, "trial")}.`;
    const short = ms > share ? ", which is more than the budget allows" : "";
    return `${planned} The hunt should take about ${roughly(ms)} more${short}.`;
  }

  #statusOf({ history }: VariantHunt, trial: Trial, purpose: "try" | "confirm", standings: Standing[]): string {
    const { harm, group, step } = lastStrike(trial);
    const what = `${group}, ${step}, ${HARM_KINDS[harm].label}${
      trial.strikes.length > 1 ? ", after another harm" : ""
    }`;
    if (trial.strikes.length > 1) this.#times.singleHarms ??= this.#elapsed;
    const begun = new Set(history.rounds.flatMap(({ runs }) => runs.map((run) => run.trial)));
    return purpose === "confirm" ? `Confirming: ${what}` : `Trial ${begun.size + 1} of ${standings.length}: ${what}`;
  }

  /** A line for each kind of damage as soon as it is confirmed, and before that for a loss that has to wait. */
  #newsOf({ history: { lesson } }: VariantHunt, window: Window, prefix: string): string[] {
    const { isConfirmed, suspicions: [{ trial, failure: { outcome, group, source, mayCome } }] } = window;
    const key = `${prefix}${outcome} ${group} ${isConfirmed}`;
    if (this.#announced.has(key) || !(isConfirmed || (outcome === "lost" && mayCome))) return [];
    this.#announced.add(key);
    this.#times.firstSign ??= this.#elapsed;
    if (isConfirmed) this.#times.firstFinding ??= this.#elapsed;
    return isConfirmed ? [`Found: ${prefix}${summaryOf(window, lesson!)}`] : [
      `Missing so far: ${prefix}${harmsTold(trial, lesson!).join(" ")} The ${
        source === "reply" ? "reply" : "work"
      } of ${group} has not come, and gets ${formatTime(lesson!.limit)}.`,
    ];
  }

  #record(folder: string): ReturnType<typeof huntResultOf> {
    return huntResultOf(this.#hunts, folder, headOf(this.plan, folder));
  }

  async #writeReplays(folder: string): Promise<void> {
    const { replays } = this.#record(folder);
    await saveFiles(folder, { ...replays, ...this.extras.files?.(this.#hunts[0].settings, folder) });
    // Two windows become one when a later trial fails between them.
    for (const file of this.#replays.filter((each) => !(each in replays))) await rm(join(folder, file));
    this.#replays = Object.keys(replays);
  }
}

/** Learns what a scenario's programs do for a message, and tries every harm at every step. */
export function hunt(plan: Plan, options: SessionOptions, extras: HuntOptions = {}): Promise<Outcome> {
  const experiment = new Hunt(plan, options, extras);
  return runExperiment(plan, { ...options, observer: experiment.observer }, experiment);
}
