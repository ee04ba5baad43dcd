import { expect, test } from "bun:test";
import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { mersenne } from "pure-rand/generator/mersenne";
import manual from "../../docs/statistics.md" with { type: "text" };
import { roundOf } from "../../tests/support/results.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import { gateMeasurement, RISK } from "./gate.ts";
import { FEWEST_ROUNDS } from "./sequential.ts";
import { estimate } from "./interval.ts";
import { DRIFT, pairedShiftOf, shiftOf } from "./shift.ts";
import { summarise } from "./summary.ts";
import { measured } from "./verdict.ts";

/** Seeded log-normal noise around 1, by the Box-Muller transform. */
function noiseFrom(seed) {
  const generator = mersenne(seed);
  const uniform = () => uniformFloat64(generator);
  return (spread) => Math.exp(spread * Math.sqrt(-2 * Math.log(1 - uniform())) * Math.cos(2 * Math.PI * uniform()));
}

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const share = (trials, happens) => times(trials, happens).filter(Boolean).length / trials;
const covers = ({ low, high }, truth) => low <= truth && truth <= high;

/** A run's rounds. Each of two runs has half the variance of the drift between them. */
function simulatedRun(noise, level, spread, rounds = 6) {
  const drift = noise(DRIFT / Math.SQRT2);
  return times(rounds, () => level * drift * noise(spread));
}

test("summaries match values worked out from a t table", () => {
  const summary = summarise(
    [[1, 0, 0], [10, 3, 1], [100, 6, 2]].map(([makespan, lost, outage]) => roundOf({ makespan, lost, outage })),
  );
  expect(summary.makespan.value).toBeCloseTo(10, 9);
  expect(Math.log10(summary.makespan.high)).toBeCloseTo(1 + 4.3027 / Math.sqrt(3), 4);
  expect(summary.outage).toMatchObject({ value: 1, low: 0, high: expect.closeTo(1 + 4.3027 / Math.sqrt(3), 4) });
  expect(summary.lost).toMatchObject({ value: 3, low: 0, high: 6 });
  expect(summary.throughput).toMatchObject({ value: 200, low: 200, high: 200 });
  expect(summary.imbalance).toBeNull();
  expect(summarise([roundOf()]).makespan).toMatchObject({ value: 2000, low: null, high: null });
});

test.each([2, 3, 6, 20])("intervals from %d rounds cover the truth 95 times in 100", (rounds) => {
  const noise = noiseFrom(rounds);
  const plain = share(3000, () => covers(estimate(times(rounds, () => 50 * noise(0.2))), 50));
  const paired = share(3000, () => {
    const machine = times(rounds, () => noise(0.5));
    const [subject, reference] = [0.7, 1].map((level) => ({
      rounds: machine.map((speed) => ({ metrics: { makespan: level * speed * noise(0.05) } })),
    }));
    return covers(measured({ subject, reference, metric: "makespan" }), 0.7);
  });
  for (const coverage of [plain, paired]) expect(Math.abs(coverage - 0.95)).toBeLessThan(0.013);
});

test.each([[6, 0.05, 6, 0.05], [6, 0.005, 6, 0.005], [3, 0.1, 12, 0.02], [3, 0.05, 3, 0.05], [2, 0.05, 2, 0.05]])(
  "the gate's 5 in 100 bound is near its level for %d rounds at %f against %d at %f",
  (oldRounds, oldSpread, rounds, spread) => {
    const noise = noiseFrom(7);
    const missed = share(3000, () => {
      const { value, margin } = shiftOf(
        simulatedRun(noise, 1, oldSpread, oldRounds),
        simulatedRun(noise, 1, spread, rounds),
      );
      return value - margin(0.05) > 0;
    });
    expect(missed).toBeGreaterThan(0.025);
    expect(missed).toBeLessThan(0.075);
  },
);

test("on three metrics with a 3% spread, the gate passes a twin, catches 25% and seldom errs at the tolerance", () => {
  const noise = noiseFrom(3);
  const verdicts = (speed, time) =>
    Object.entries({ throughput: speed, makespan: time, "latency.p99": time }).map(([metric, level]) =>
      gateMeasurement(metric, simulatedRun(noise, 1, 0.03), simulatedRun(noise, level, 0.03), {
        tolerance: 0.1,
        compared: 3,
      }).verdict
    );
  const twins = times(300, () => verdicts(1, 1));
  expect(share(300, (i) => twins[i].includes("regressed"))).toBeLessThan(0.01);
  expect(share(300, (i) => !twins[i].includes("inconclusive"))).toBeGreaterThan(0.8);
  expect(share(300, () => verdicts(0.8, 1.25).includes("regressed"))).toBeGreaterThan(0.99);
  expect(share(300, () => verdicts(0.9, 1.1).includes("regressed"))).toBeLessThan(0.075);
});

test("the manual gives the drift in use", () => {
  expect(manual).toContain(`drift = ${Number((DRIFT * 100).toFixed(2))}%`);
});

/** Adds values, as `rounds: auto` does, until `decide` gives a verdict or a run has all its rounds. */
function untilDecided(draw, decide) {
  const values = [];
  while (values.push(draw()) <= LIMITS.rounds) {
    const verdict = values.length >= FEWEST_ROUNDS && decide(values);
    if (verdict) return verdict;
  }
  return "inconclusive";
}

test("over 10,000 comparisons at the tolerance, looking after every pair errs under 5 times in 100 each way", () => {
  const noise = noiseFrom(11);
  const ones = times(LIMITS.rounds, () => 1);
  const verdicts = times(
    10_000,
    (trial) =>
      untilDecided(() => 1.1 * noise([0.01, 0.05, 0.12, 0.3][trial % 4]), (ratios) => {
        const { value, margin } = pairedShiftOf(ones, ratios, true);
        const beyond = value - Math.log(1.1);
        return Math.abs(beyond) > margin(RISK) && (beyond > 0 ? "regressed" : "passed");
      }),
  );
  for (const wrong of ["regressed", "passed"]) {
    const rate = share(10_000, (trial) => verdicts[trial] === wrong);
    expect(rate).toBeLessThan(RISK);
    expect(rate).toBeGreaterThan(RISK / 4);
  }
});

test("the same looks with an ordinary interval would err far more often", () => {
  const noise = noiseFrom(11);
  const misses = (sequential) =>
    share(1000, () =>
      untilDecided(() => noise(0.1), (values) => {
        const found = estimate(values, sequential);
        return found.low !== null && !covers(found, 1);
      }) === true);
  expect(misses(true)).toBeLessThan(0.05);
  expect(misses(false)).toBeGreaterThan(0.3);
});

test("in pairs that scatter by 5%, the sequential gate passes a twin and catches 25%", () => {
  const noise = noiseFrom(5);
  const method = { tolerance: 0.1, compared: 2, paired: true, sequential: true };
  const verdict = (level) =>
    untilDecided(() => level * noise(0.05), (ratios) => {
      const { verdict, open } = gateMeasurement("workTime.p50", ratios.map(() => 1), ratios, method);
      return !open && verdict;
    });
  expect(share(200, () => verdict(1) === "within tolerance")).toBeGreaterThan(0.98);
  expect(share(200, () => verdict(1.25) === "regressed")).toBeGreaterThan(0.98);
});
