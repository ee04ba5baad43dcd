import { stemOf } from "../history/visits.ts";
import { HARMS, HUNT_OUTCOMES } from "../result/hunt.ts";
import { effectName } from "../scenario/schema/effects.ts";
import type { Failure } from "./check.ts";
import { HARM_KINDS } from "./harms/harms.ts";
import { damageKey, races, type Standing, type Suspicion } from "./judge.ts";
import { lastStrike, type Trial } from "./trial.ts";

/** Trials that went wrong in the same way, at steps that follow one another. It is a finding once one is confirmed. */
export interface Window {
  /** The one that shows it most surely comes first. */
  suspicions: Suspicion[];
  isConfirmed: boolean;
  /** How many of the steps come before its start, and before its end. */
  from: number;
  to: number;
}

const familyOf = (trial: Trial): string => HARM_KINDS[lastStrike(trial).harm].family;
const overlap = ({ span: a }: Suspicion, { span: b }: Suspicion): boolean => a[0] <= b[1] && b[0] <= a[1];

/** A repeat under a new `message_id` is the publisher's to prevent, and so is no finding. */
export function isProviso({ trial, failure }: Suspicion): boolean {
  return lastStrike(trial).harm === "new-id" && failure.outcome === "duplicated";
}

/** The names of the effects in the state that these failures have missing or repeated. */
export function effectsIn(failures: Failure[]): string[] {
  return [...new Set(failures.flatMap(({ differences }) => differences.map(({ effect }) => effectName(effect))))];
}

/** The delivery that a trial's last harm hits. */
function deliveryKey(trial: Trial): string {
  const { group, delivery } = lastStrike(trial);
  return JSON.stringify([trial.path, group, delivery, trial.way]);
}

/** Whether another trial's failure, with the same damage, already calls for the remedy that would mend this one. */
function isImplied({ trial, failure }: Suspicion, alike: Suspicion[]): boolean {
  // A log of deliveries that every kill adds to must not hide the balance that only a stall does.
  const same = alike.filter((other) =>
    failure.outcome !== "duplicated" || effectsIn([failure]).every((name) => effectsIn([other.failure]).includes(name))
  );
  const { strikes: [first], strikes } = trial;
  const atRedelivery = lastStrike(trial).delivery !== first.delivery || lastStrike(trial).group !== first.group;
  if (atRedelivery) return same.some((other) => other.trial.strikes.length < strikes.length);
  // An error handler that tries the usual steps again fails at them as the first try does.
  const isAtSameStep = ({ trial: other }: Suspicion): boolean =>
    other.strikes.length < strikes.length && familyOf(other) === familyOf(trial) &&
    stemOf(lastStrike(other).step) === stemOf(lastStrike(trial).step);
  if (same.some(isAtSameStep)) return true;
  // A harm that races the program tells less exactly where a kill's window lies. And a program that never comes back
  // fails in the same way whichever harm costs it the connection.
  const followsFromKill = ["stall", "repeat", "overtaken"].includes(familyOf(trial)) ||
    (races(trial) && familyOf(trial) !== "kill" && failure.outcome !== "stuck") ||
    (familyOf(trial) === "broker" && failure.outcome === "stuck");
  const causes = failure.outcome === "stuck" ? ["kill", "failure"] : ["kill"];
  return followsFromKill && same.some((other) => causes.includes(familyOf(other.trial)));
}

export function unsureness({ trial, run, failure, state }: Suspicion): number {
  const doubts = [state !== "confirmed", failure.message.number !== run.own.number, failure.mayCome, races(trial)];
  return doubts.reduce((total, doubt) => 2 * total + Number(doubt), 0) * 100 + HARMS.indexOf(lastStrike(trial).harm);
}

/** A finding is made of what is borne out, and of nothing else. */
function windowOf(all: Suspicion[]): Window {
  const isConfirmed = all.some(({ state }) => state === "confirmed");
  const suspicions = all.filter(({ isBorneOut }) => isBorneOut || !isConfirmed).sort((a, b) =>
    unsureness(a) - unsureness(b)
  );
  const from = Math.min(...suspicions.map(({ span }) => span[0]));
  const to = Math.max(...suspicions.map(({ span }) => span[1]));
  return { suspicions, isConfirmed, from, to };
}

/** Splits wherever a harm of the same kind was tried between two failures, and did not do this damage. */
function stretchesOf(alike: Suspicion[], standings: Standing[]): Suspicion[][] {
  // That a cut of the database does no damage says nothing of a cut of the broker at that moment.
  const kindOf = (trial: Trial): string =>
    `${familyOf(trial)} ${familyOf(trial) === "failure" && lastStrike(trial).dependency}`;
  const kinds = new Set(alike.map(({ trial }) => kindOf(trial)));
  const key = deliveryKey(alike[0].trial);
  const spared = standings.filter(({ trial, harmless }) =>
    harmless && kinds.has(kindOf(trial)) && deliveryKey(trial) === key
  ).map(({ trial }) => trial.span);
  const stretches: Suspicion[][] = [];
  let end = -Infinity;
  for (const each of alike.toSorted((a, b) => a.span[0] - b.span[0])) {
    const [from, to] = each.span;
    if (stretches.length === 0 || spared.some((span) => end < span[0] && span[1] < from)) stretches.push([]);
    stretches.at(-1)!.push(each);
    end = Math.max(end, to);
  }
  return stretches;
}

/**
 * One window for each way of going wrong. A harm that does damage where a kill does too belongs to that kill's window.
 * The gravest come first, and of those the ones in which a group harms its own effects.
 */
export function windowsOf(standings: Standing[]): Window[] {
  const all = standings.flatMap(({ suspicions }) => suspicions)
    .filter((each) => each.state !== "refuted" && !isProviso(each));
  const alike = [...Map.groupBy(all, damageKey).values()].flatMap((same) => {
    const kills = same.filter(({ trial }) => familyOf(trial) === "kill");
    const causeOf = (each: Suspicion): string => {
      const { trial, failure } = each;
      const isAtStep = HARM_KINDS[lastStrike(trial).harm].side !== null && familyOf(trial) !== "broker";
      const withKill = isAtStep &&
        kills.some((kill) => deliveryKey(kill.trial) === deliveryKey(trial) && overlap(kill, each));
      return `${deliveryKey(trial)} ${withKill ? "kill" : familyOf(trial)} ${failure.source === "reply"}`;
    };
    return [...Map.groupBy(same.filter((each) => !isImplied(each, same)), causeOf).values()];
  });
  const gravity = ({ suspicions: [{ failure, trial }] }: Window): number =>
    2 * HUNT_OUTCOMES.indexOf(failure.outcome) + Number(failure.group !== lastStrike(trial).group);
  return alike.flatMap((same) => stretchesOf(same, standings)).map(windowOf).sort((a, b) =>
    gravity(a) - gravity(b) || b.suspicions.length - a.suspicions.length
  );
}

/**
 * What is yet to be confirmed: each window that is no finding so far, and each state of a message that no confirmed trial
 * speaks for. Any one of a question's suspicions can settle it, and the surest comes first.
 */
export function openQuestions(standings: Standing[], windows: Window[]): Suspicion[][] {
  const exposed = standings.flatMap(({ suspicions }) => suspicions)
    .filter(({ state, failure }) => state !== "refuted" && failure.exposure !== null);
  const unspoken = [...Map.groupBy(exposed, (each) => damageKey(each) + each.failure.exposure).values()]
    .filter((alike) => alike.every(({ state }) => state === "open"))
    .map((alike) => alike.sort((a, b) => unsureness(a) - unsureness(b)));
  return [...windows.filter(({ isConfirmed }) => !isConfirmed).map(({ suspicions }) => suspicions), ...unspoken];
}
