import { check, type Failure, mayStillRepeat, type Verdict } from "./check.ts";
import { HARM_KINDS } from "./harms/harms.ts";
import { beyondControl } from "./symptoms.ts";
import { TIMES } from "./times.ts";
import { type HuntHistory, lastStrike, type Run, type Trial } from "./trial.ts";

/** How often a trial is run whose verdict stays unknown, or whose failure depends on a race and has not come again. */
const MOST_RUNS = 3;

/** One kind of damage that some run of a trial has shown. */
export interface Suspicion {
  trial: Trial;
  /** The run that shows it best: one that was alone, if any was. */
  run: Run;
  failure: Failure;
  /** Whether an undisturbed message after the trial's own went wrong in that run. */
  spreads: boolean;
  /** Whether it may need no harm: some run had it in an undisturbed message, or a run alone did not have it. */
  mayBeChance: boolean;
  /** As the trial's, by where its harm really struck. */
  span: Trial["span"];
  /** It is `confirmed` once it has come again in a run alone, and `refuted` if it did not. */
  state: "open" | "confirmed" | "refuted";
  /** Whether it is confirmed, or is like one that is and cannot be the doing of other trials. */
  isBorneOut: boolean;
}

/** What all the runs of one trial come to. */
export interface Standing {
  trial: Trial;
  /** Its position in the hunt's trials. */
  position: number;
  runs: Run[];
  /** Of its last run that decided something, or else of its last; null if it has not run. */
  verdict: Verdict | null;
  suspicions: Suspicion[];
  /** A run in which its harm struck, and nothing went wrong that Harrier can see. */
  harmless: Run | null;
  /** Whether it is to be run, for the first time or once more. */
  isDue: boolean;
  /** The times until which missing work may still come, and until which work that is there may come a second time. */
  awaitedUntil: number;
  watchedUntil: number;
}

interface Checked {
  run: Run;
  verdict: Verdict;
}

/** A harm at a request or an ack repeats exactly. One at a delivery or after a publish races the program, and one between steps a clock. */
export function races(trial: Trial): boolean {
  const { harm, step, wait, dependency } = lastStrike(trial);
  if (wait !== null) return true;
  if (dependency !== null) return false;
  // A publisher that waits for no confirm has gone on by the time that its publish is seen, and so has one that answers.
  const { steps } = trial;
  const goesOn = steps[0].kind !== "deliver" && harm === "kill-before" &&
    (step === "answer" || !steps.some(({ kind }) => kind === "confirm"));
  return goesOn || ["deliver", "request"].includes(step) || /-after$|^stop$/.test(harm);
}

/** A strike by the clock can meet a step that the program has already sent, and that then passes. */
function spanOf(trial: Trial, { own: { visits, strikes } }: Run): Trial["span"] {
  const struck = visits.find(({ struckAfter }) => struckAfter !== null);
  if (lastStrike(trial).wait === null || !struck || strikes.length === 0) return trial.span;
  // What a program does between SIGTERM and its exit is its answer to the harm.
  const isGraceful = HARM_KINDS[lastStrike(trial).harm].family === "stop";
  const until = isGraceful ? strikes[0].at + TIMES.shortestGap : strikes[0].downAt;
  const passed = struck.steps.filter(({ at, dropped }) => !dropped && at <= until);
  const place = 1 + trial.steps.findLastIndex(({ name }) => passed.some((step) => step.name === name));
  return place > trial.span[1] ? [place, place] : trial.span;
}

export const failuresOf = (verdict: Verdict): Failure[] => verdict.result === "failed" ? verdict.failures : [];
export const damageOf = ({ outcome, group, message }: Failure): string =>
  `${outcome} ${group} ${outcome === "stuck" ? message.unrest!.kind : ""}`;

/** Null where the failure was only Harrier's impatience: given all the time there is, the programs came to rest. */
function suspicionOf(trial: Trial, checked: Checked[], damage: string): Suspicion | null {
  const sightings = checked.flatMap(({ run, verdict }) => {
    const same = failuresOf(verdict).filter((failure) => damageOf(failure) === damage);
    const failure = same.find(({ message }) => message === run.own) ?? same[0];
    const spreads = failuresOf(verdict).some(({ message }) => message !== run.own);
    return failure ? [{ run, failure, spreads, span: spanOf(trial, run) }] : [];
  });
  const later = checked.slice(checked.findIndex(({ run }) => run === sightings[0].run) + 1);
  const misses = later.filter(({ run }) => run.alone && !sightings.some((each) => each.run === run));
  const mayBeChance = misses.length > 0 || sightings.some(({ spreads }) => spreads);
  const again = sightings.slice(1).find(({ run, failure }) => run.alone && failure.isFinal);
  if (again) return { trial, ...again, mayBeChance, state: "confirmed", isBorneOut: true };
  const isClean = ({ verdict }: Checked): boolean => verdict.result !== "unknown" || verdict.why === null;
  const refuted = misses.length >= MOST_RUNS || (!races(trial) && misses.some(isClean));
  const [{ failure }] = sightings;
  if (failure.outcome === "stuck" && !failure.isFinal && misses.some(isClean)) return null;
  return { trial, ...sightings[0], mayBeChance, state: refuted ? "refuted" : "open", isBorneOut: false };
}

/** Nothing more can be learned of a round that has been left, so a trial that still waited there is run again. */
function withoutWaiting(verdict: Verdict): Verdict {
  if (verdict.result === "unknown") return verdict.next === "wait" ? { ...verdict, next: "again" } : verdict;
  const failures = failuresOf(verdict).filter(({ outcome, isFinal }) => outcome !== "lost" || isFinal);
  if (failures.length === failuresOf(verdict).length) return verdict;
  return failures.length > 0 ? { result: "failed", failures } : {
    result: "unknown",
    why: "A message's work was still missing when the programs had to be set up anew.",
    next: "again",
  };
}

/** What a suspicion damages: the outcome, in one group, for one route. */
export function damageKey({ trial, failure }: Suspicion): string {
  return `${trial.path} ${damageOf(failure)}`;
}

/** One confirmed trial speaks for the others with its damage, as far as their messages were left in the same state. */
function withLikenesses(standings: Standing[]): Standing[] {
  const confirmed = standings.flatMap(({ suspicions }) => suspicions).filter(({ state }) => state === "confirmed");
  const isLikeOne = (own: Suspicion): boolean =>
    own.state === "open" && own.failure.isFinal &&
    confirmed.some((other) =>
      damageKey(other) === damageKey(own) && [null, other.failure.exposure].includes(own.failure.exposure)
    );
  return standings.map((standing) => ({
    ...standing,
    suspicions: standing.suspicions.map((each) => isLikeOne(each) ? { ...each, isBorneOut: true } : each),
  }));
}

/** Judges every trial of a hunt. It reads nothing but the history. */
export function judge({ lesson, trials, rounds, dropped, control }: HuntHistory): Standing[] {
  const all = rounds.flatMap((round) =>
    round.runs.map((run): Checked => {
      const verdict = beyondControl(check(trials[run.trial], run, round, lesson!), control);
      return { run, verdict: round === rounds.at(-1) ? verdict : withoutWaiting(verdict) };
    })
  );
  const last = rounds.at(-1);
  const endOfWait = (some: Checked[]): number =>
    Math.max(0, ...some.map(({ run: { own, after } }) => (after.at(-1) ?? own).endedAt + lesson!.limit));
  const byTrial = Map.groupBy(all, ({ run }) => run.trial);
  return withLikenesses(trials.map((trial, position) => {
    const checked = byTrial.get(position) ?? [];
    const damages = new Set(checked.flatMap(({ verdict }) => failuresOf(verdict).map(damageOf)));
    const suspicions = [...damages].flatMap((damage) => suspicionOf(trial, checked, damage) ?? []);
    const others = checked.filter(({ verdict }) => verdict.result !== "failed");
    const { run, verdict = null } = others.findLast(({ verdict }) => verdict.result !== "unknown") ?? others.at(-1) ??
      {};
    const isUndecided = suspicions.length === 0 &&
      (verdict === null || (verdict.result === "unknown" && verdict.next === "again"));
    const isHarmless = verdict?.result === "passed" || verdict?.result === "parked" ||
      (verdict?.result === "unknown" && verdict.why === null);
    const awaited = checked.filter(({ verdict }) =>
      verdict.result === "unknown"
        ? verdict.next === "wait"
        : failuresOf(verdict).some(({ outcome, isFinal }) => outcome === "lost" && !isFinal)
    );
    return {
      trial,
      position,
      runs: checked.map(({ run }) => run),
      verdict,
      suspicions,
      harmless: suspicions.length === 0 && isHarmless ? run! : null,
      isDue: isUndecided && checked.length < MOST_RUNS && !(position in dropped),
      awaitedUntil: endOfWait(awaited),
      watchedUntil: endOfWait(
        checked.filter(({ run, verdict }) =>
          verdict.result === "passed" && last!.runs.includes(run) && mayStillRepeat(run, last!, lesson!)
        ),
      ),
    };
  }));
}
