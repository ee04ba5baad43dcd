import type { Count, MessageHistory } from "../history/one-by-one.ts";
import type { Change, HuntStrike, PathStep, StepShape } from "../result/hunt.ts";
import type { Effect } from "../scenario/schema/effects.ts";
import type { LastStep } from "../history/visits.ts";

export type PlannedStep = StepShape & { change: Change };

/** What the messages of one route do when nothing disturbs them. Times are milliseconds. */
export interface Path {
  /** As `routeOf` gives it. */
  route: string;
  /** Whether an earlier path has the same steps in the same order. */
  isRepeat: boolean;
  steps: (Omit<PathStep, "path"> & PlannedStep)[];
  /** Null where no steps show that a message is finished. */
  lastSteps: LastStep[] | null;
  /** How long a message waits to be delivered at the most, how long it then takes, and the quiet that shows its end. */
  queued: number;
  takes: number;
  quiet: number;
  /** How often each source of a count shows a message. */
  effects: number[];
  /** The queues without a consumer, and the tables, in which such a message ends up anyway. */
  parkedIn: string[];
}

/** What undisturbed messages show of a variant's programs. Times are milliseconds. */
export interface Lesson {
  /** The names of the groups of programs, by position. */
  groups: string[];
  /** In a hunt that sends requests: the name of the group that takes them. */
  api?: string;
  /** The groups whose queue goes with their connection. */
  subscribers: string[];
  paths: Path[];
  /** What a message changes in the dependencies. With `hasBlindSpot`, some group's work may lie beyond that. */
  effects?: Effect[];
  /** The positions of the groups without a `verify` whose work those show in full. */
  judged?: number[];
  hasBlindSpot?: boolean;
  /** Sentences on the changes that are not checked. */
  unchecked?: string[];
  /** For how long work goes on out of sight, after the last step. */
  late: number;
  /** Whether the programs make requests while they have no message. */
  polls: boolean;
  /** Whether some queue sends messages back after a delay. */
  hasRetryQueues: boolean;
  startTime: number;
  /** How long a message may stay unfinished, or its work may take to come: the scenario's `drain`. */
  limit: number;
  /** How long an outage lasts. */
  outage: number;
}

/** What the hunt sends, as a word. */
export function inputIn({ api }: Lesson): "message" | "request" {
  return api === undefined ? "message" : "request";
}

/** A harm at a step, with what a scenario needs to know of that step. */
export type Strike = Readonly<HuntStrike & Pick<StepShape, "dependency">>;

/** The order in which trials are run. Each further harm of one trial adds 1 to `deeper`. */
export const Rank = { telling: 0, stall: 1, single: 2, slow: 3, deeper: 4 } as const;

/** The harms that one message is to get. */
export interface Trial {
  /** A position in the lesson's paths. */
  readonly path: number;
  readonly strikes: readonly Strike[];
  /** The steps of the delivery that the last strike hits. */
  readonly steps: readonly PlannedStep[];
  /** The moments that the last strike stands for, by how many of those steps come before the first and before the last. */
  readonly span: readonly [number, number];
  readonly rank: number;
  /** Of a deeper trial: what tells the error handler or the redelivery that it hits from any other. */
  readonly way?: string;
}

export function lastStrike({ strikes }: Trial): Strike {
  return strikes.at(-1)!;
}

/** One run of a trial: its own part of the history. */
export interface Run {
  /** A position in the hunt's trials. */
  readonly trial: number;
  /** Whether it was given all the time there is, with no harm meanwhile that could keep its work from coming. */
  readonly alone: boolean;
  /** For how many milliseconds its first fault lasted. */
  readonly downtime: number;
  readonly own: MessageHistory;
  /** The undisturbed messages that show whether the programs worked before the harm, and after it. */
  readonly before: readonly MessageHistory[];
  readonly after: readonly MessageHistory[];
}

/** The runs of one round, with its last count. A hunt needs a new round only if its programs can no longer be revived. */
export interface HuntRound {
  runs: Run[];
  count: Count;
  /** The undisturbed messages that a count showed to be done once before any later harm. */
  worked: number[];
  /** The messages that no harm struck, and that came to rest, but that no count has shown to be done once. */
  undone: MessageHistory[];
  /** The most milliseconds for which the programs have made no request to any dependency. */
  silence: number;
  /** The time of the last count at which no message was in a queue or in a program's hands. */
  emptyAt: number;
}

/** What many undisturbed messages in a row, after a restart, show of failures that need no harm. */
export interface Control {
  /** What went wrong with some of them by chance: each is an outcome, and what showed it. */
  symptoms: string[];
  /** What went wrong, in sentences; null if all worked. */
  failure: string | null;
}

/** All that a variant's hunt is judged from. It is plain data, and is saved with the result. */
export interface HuntHistory {
  variant: string;
  /** Null if the programs failed before anything was learned. */
  lesson: Lesson | null;
  trials: Trial[];
  rounds: HuntRound[];
  /** Absent unless there is a finding, or a failure that looks like chance. */
  control?: Control;
  /** The trials that will not be run, by position. Each turned out not to apply, or else has a sentence that says why. */
  dropped: Record<number, string | null>;
  /** Why a trial that is still waiting was not run, or a finding not confirmed, as a sentence. */
  unfinished: string;
  /** Sentences on what cannot be judged, and on what there was no reason or no way to try. */
  unjudged: string[];
  leftOut: string[];
}
