import { relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Document, isScalar, visit } from "yaml";
import { isMap } from "../scenario/schema/either.ts";
import type { SecretSource } from "../scenario/schema/programs.ts";
import { completeSchema, type Fault, type Settings } from "../scenario/schema/schema.ts";
import { written } from "../scenario/schema/written.ts";
import type { Plan } from "../scenario/settings.ts";
import { variablesUsed } from "../scenario/source/secrets.ts";
import { oracleOf } from "../workload/oracle.ts";
import { workloadOf } from "../workload/patterns.ts";
import { nextOnRoute, routeOf } from "../workload/workload.ts";
import type { Failure } from "./check.ts";
import { faultsOf, needsTwoInstances, sendingOf } from "./faults.ts";
import { races } from "./judge.ts";
import { undisturbed } from "./settings.ts";
import { TIMES } from "./times.ts";
import { lastStrike, type Lesson, type Trial } from "./trial.ts";
import type { Window } from "./windows.ts";

/** A harm that races the program may miss, so a replay tries so many points that failed, each so many times. */
const SAMPLED = { points: 4, times: 3 };

const DEFAULTS = {
  ...written(completeSchema.parse({ pattern: "hello" })) as object,
  pattern: undefined,
  oneByOne: { unreadable: [] },
};
const FAULT_DEFAULTS = written({ at: 0, downtime: 0 }, ".faults.0");

/** What a scenario must say, given these defaults. Each entry of a list of groups has the same ones. */
function beyond(value: unknown, defaults: unknown): unknown {
  if (Array.isArray(value) && isMap(defaults)) return value.map((each) => beyond(each, defaults));
  if (!isMap(value) || !isMap(defaults)) return value;
  return Object.fromEntries(
    Object.entries(value).filter(([key, each]) => !isDeepStrictEqual(each, defaults[key]))
      .map(([key, each]) => [key, beyond(each, key === "faults" ? FAULT_DEFAULTS : defaults[key])]),
  );
}

/** What a scenario file that Harrier writes says besides its settings. */
export interface Head {
  title: string;
  workingFolder: string;
  envFile?: string;
  secretsFrom: Record<string, SecretSource>;
}

/** For a file in `folder`. Its paths are relative, so that it works in any checkout. */
export function headOf(plan: Plan, folder: string): Head {
  const fromThere = (path: string): string => relative(folder, path) || ".";
  const sources = Object.entries(plan.secrets.sources).map((
    [name, { file, at }],
  ) => [name, { file: fromThere(file), at }]);
  return {
    title: plan.title,
    workingFolder: fromThere(plan.folder),
    ...plan.envFile && { envFile: relative(plan.folder, plan.envFile) },
    secretsFrom: Object.fromEntries(sources),
  };
}

/** Settings as the text of a scenario file, without the keys that have their defaults. */
export function scenarioText({ secretsFrom, ...head }: Head, settings: Settings, claims?: object[]): string {
  const used = variablesUsed(settings);
  const sources = Object.entries(secretsFrom).filter(([name]) => used.includes(name));
  const document = new Document({
    ...head,
    ...beyond(written(settings), DEFAULTS) as object,
    claims,
    ...sources.length > 0 && { secretsFrom: Object.fromEntries(sources) },
  }, { aliasDuplicateObjects: false });
  visit(document, { Seq: (_, list) => void (list.flow = list.items.every(isScalar)) });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

const REQUEST_CLAIMS = [
  { says: "No request is left half done, or accepted and not done", metric: "lost", is: 0 },
  { says: "No request's work is done twice", metric: "duplicated", is: 0 },
  { says: "The programs finish every request", metric: "undrained", is: 0 },
];

function claimsFor({ outcome, group }: Failure, settings: Settings): object[] {
  const workload = workloadOf(settings);
  if (workload.api) return REQUEST_CLAIMS;
  const of = workload.parts.some(({ kind, name }) => kind === "consumers" && name === group) ? group : undefined;
  const copies = Math.max(1, oracleOf(workload).reachedByProducers.size);
  const unreadable = settings.oneByOne!.unreadable.length > 0;
  const onLoss = unreadable
    ? { says: "Only the unreadable message is dropped", metric: "lost", below: copies + 1 }
    : { says: "No message is lost", metric: "lost", is: 0 };
  if (outcome === "lost") return [onLoss];
  const onRepeat = { says: "No message is done twice", metric: "duplicated", of, is: 0 };
  // A message that has one effect twice and lacks another counts as lost.
  if (outcome === "duplicated") return settings.effects ? [onRepeat, onLoss] : [onRepeat];
  return [{ says: "Every message is finished", metric: "undrained", is: 0 }, onLoss];
}

function trialsFor({ suspicions, suspicions: [{ trial: first }] }: Window): Trial[] {
  if (!races(first)) return [first];
  const points = suspicions.map(({ trial }) => trial).filter((trial) =>
    lastStrike(trial).harm === lastStrike(first).harm
  );
  return points.slice(0, SAMPLED.points).flatMap((trial) => new Array<Trial>(SAMPLED.times).fill(trial));
}

/**
 * A scenario in which each trial has a message of its own. An undisturbed message goes to each instance before a trial
 * and after the last: it lets a new process open its connections, and shows whether the program still works.
 */
function settingsFor(given: Settings, lesson: Lesson, trials: Trial[]): Settings {
  const doubled = trials.filter(needsTwoInstances).map((trial) => lesson.groups.indexOf(lastStrike(trial).group));
  const workload = workloadOf(undisturbed(given, 1));
  const instances = doubled.length > 0 ? 2 : 1;
  const faults: Fault[] = [];
  const sent = { once: [] as number[], unreadable: [] as number[], twice: [] as number[], "new-id": [] as number[] };
  let last = -1;
  const advance = ({ path }: Trial, times: number): void => {
    for (let left = times; left > 0;) left -= Number(routeOf(workload, ++last) === lesson.paths[path].route);
  };
  for (const trial of trials) {
    advance(trial, instances + 1);
    const own = faultsOf(trial, lesson, true).map((fault) => ({ ...fault, message: last }));
    faults.push(...own);
    sent[sendingOf(trial)].push(last);
    // The message that overtakes is no longer there to warm the next process up.
    if (own.some(({ moment }) => moment === "overtaken")) last = nextOnRoute(workload, last);
  }
  advance(trials.at(-1)!, instances);
  const learned = Math.ceil(Math.max(...lesson.paths.map(({ quiet }) => quiet)));
  const { quiet = learned, idle = lesson.polls || lesson.api !== undefined ? undefined : 0 } = given.oneByOne ?? {};
  const { unreadable, twice } = sent;
  const oneByOne = {
    quiet,
    ...idle !== undefined && { idle },
    unreadable,
    ...twice.length > 0 && { twice },
    ...given.oneByOne?.filter === false && { filter: false },
  };
  return {
    ...undisturbed(given, last + 1, doubled),
    faults,
    oneByOne,
    ...lesson.effects?.length && { effects: lesson.effects },
  };
}

/** The smallest scenario that shows a window's flaw again, as the text of a file. */
export function replayOf(window: Window, given: Settings, lesson: Lesson, head: Head): string {
  const [{ failure }] = window.suspicions;
  const settings = settingsFor(given, lesson, trialsFor(window));
  // Only work that may be late needs the whole wait.
  const needsWait = failure.outcome === "lost" || failure.message.unrest?.timedOut;
  const drain = needsWait ? settings.drain : Math.min(settings.drain, TIMES.patience);
  return scenarioText(head, { ...settings, drain }, claimsFor(failure, settings));
}
