import { LIMITS } from "../scenario/schema/limits.ts";
import { mean, tQuantile } from "../support/statistics.ts";
import { variance } from "./interval.ts";
import { quantileOf } from "./sequential.ts";

/**
 * The standard deviation of the log difference between two runs of the same thing, beyond what their rounds show.
 * The machine changes between runs, and no number of rounds averages that away.
 */
export const DRIFT = 0.02;

/** The drift counts as known exactly, so steady rounds would otherwise have infinite degrees of freedom. */
const MOST_FREEDOM = 1000;

interface Spread {
  variance: number;
  rounds: number;
}

/** How the mean logarithm of a measurement moved from one run to another. */
export interface Shift {
  value: number;
  /** From `value` to a one-sided bound that the truth lies beyond with this chance. Infinite with too few rounds. */
  margin(risk: number): number;
  /** The fewest rounds on each side that would bring that margin under `distance`; null if none allowed would. */
  roundsFor(distance: number, risk: number): number | null;
}

function shift(value: number, rounds: number, marginAt: (risk: number, rounds?: number) => number): Shift {
  return {
    value,
    margin: (risk) => marginAt(risk),
    roundsFor(distance, risk) {
      for (let more = rounds + 1; more <= LIMITS.rounds; more++) if (marginAt(risk, more) < distance) return more;
      return null;
    },
  };
}

/** Welch's t, with the drift as a third source of variance. */
function marginOf(sides: Spread[], risk: number, sequential: boolean): number {
  const [a, b] = sides.map(({ variance, rounds }) => variance / rounds);
  const total = a + b + DRIFT ** 2;
  const freedom = total ** 2 / (a ** 2 / (sides[0].rounds - 1) + b ** 2 / (sides[1].rounds - 1));
  // The looks are at the new run, so only its rounds can say what they cost.
  const looks = sides[1].rounds - 1;
  const widening = sequential ? quantileOf(looks, risk, true) / quantileOf(looks, risk, false) : 1;
  return widening * tQuantile(1 - risk, Math.min(freedom, MOST_FREEDOM)) * Math.sqrt(total);
}

/** Of two runs at different times. Each side has two positive values or more. */
export function shiftOf(old: number[], current: number[], sequential = false): Shift {
  const logs = [old, current].map((values) => values.map(Math.log));
  const sides = logs.map((values) => ({ variance: variance(values), rounds: values.length }));
  return shift(
    mean(logs[1]) - mean(logs[0]),
    Math.min(old.length, current.length),
    (risk, rounds) => marginOf(sides.map((side) => ({ ...side, rounds: rounds ?? side.rounds })), risk, sequential),
  );
}

/** Of two pairs of positive values or more, each measured one after the other, so that the drift cancels. */
export function pairedShiftOf(old: number[], current: number[], sequential: boolean): Shift {
  const logs = current.slice(0, old.length).map((value, pair) => Math.log(value / old[pair]));
  const deviation = Math.sqrt(variance(logs));
  return shift(mean(logs), logs.length, (risk, rounds = logs.length) => {
    const quantile = quantileOf(rounds - 1, risk, sequential);
    return quantile === Infinity ? quantile : quantile * deviation / Math.sqrt(rounds);
  });
}
