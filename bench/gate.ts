import process from "node:process";
import { compareResults } from "../src/analysis/compare.ts";
import type { Comparison, Result } from "../src/result/schema.ts";
import type { Scenario } from "../src/scenario/load.ts";
import { sum } from "../src/support/sum.ts";
import { printTable, type Rig } from "./rig.ts";

const COMPARISONS = Number(process.env.COMPARISONS ?? 20);
/** What a run with a baseline does by default. */
const ROUNDS = ["--rounds", "6"];

interface Slowdown {
  flags: string[];
  /** Whether the scenario repeats well enough to hold the gate to a verdict, and not only to raising no false alarm. */
  steady: boolean;
}

/** The standard deviation of the log difference between runs, for each gated metric. */
function scatter(comparisons: Comparison[]): string {
  const metrics = comparisons[0].rows.filter((row) => row.ratio !== null).map((row) => row.metric);
  return metrics.map((metric) => {
    const logs = comparisons.map(({ rows }) => Math.log(rows.find((row) => row.metric === metric)!.ratio!.value));
    return `${metric} ${(Math.sqrt(sum(logs.map((log) => log ** 2)) / logs.length) * 100).toFixed(1)}%`;
  }).join(", ");
}

/**
 * Real runs, each on a broker of its own, judged at the gate's default settings. Each run of the scenario is
 * the baseline of the next one, and of one slowed run in between.
 */
async function calibrate(rig: Rig, title: string, scenario: Scenario, slowdown: Slowdown | null): Promise<void> {
  const run = async (flags: string[]): Promise<Result> =>
    (await rig.harrier(scenario, { url: null, flags: [...ROUNDS, ...flags] })).result;
  const same: Comparison[] = [];
  const slowed: Comparison[] = [];
  for (let baseline = await run([]); same.length < COMPARISONS;) {
    if (slowdown) slowed.push(compareResults(baseline, await run(slowdown.flags), { allowChanges: true }));
    same.push(compareResults(baseline, baseline = await run([]), { allowChanges: false }));
    console.error(`${same.length}: itself ${same.at(-1)!.verdict}, slowed ${slowed.at(-1)?.verdict ?? "not run"}`);
  }
  const count = (comparisons: Comparison[], verdict: string): number =>
    comparisons.filter((c) => c.verdict === verdict).length;
  const [passed, alarms, caught] = [count(same, "passed"), count(same, "regressed"), count(slowed, "regressed")];
  printTable(title, [
    [`${COMPARISONS} comparisons`, "Passed", "Inconclusive", "Regressed"],
    [
      "With itself",
      slowdown?.steady ? rig.judged(`${passed}`, passed >= 0.8 * COMPARISONS) : `${passed}`,
      `${count(same, "inconclusive")}`,
      rig.judged(`${alarms}`, alarms <= 0.05 * COMPARISONS),
    ],
    ...(slowdown
      ? [[
        "With 25% more work",
        `${count(slowed, "passed")}`,
        `${count(slowed, "inconclusive")}`,
        slowdown.steady ? rig.judged(`${caught}`, caught >= 0.9 * COMPARISONS) : `${caught}`,
      ]]
      : []),
  ]);
  console.log(`\nScatter between two runs of the same scenario: ${scatter(same)}`);
}

/** Work sets the pace, so work that takes 25% longer is a 25% slowdown. */
export function gate(rig: Rig): Promise<void> {
  const scenario: Scenario = { pattern: "work-queue", messages: 200, consumers: { count: 2, work: "10ms" } };
  return calibrate(rig, "The gate on a work queue", scenario, {
    flags: ["--set", "consumers.work=12.5ms"],
    steady: true,
  });
}

/** Each message waits for a round trip, whose time depends on how fast the machine wakes an idle process. */
export function gateRoundTrips(rig: Rig): Promise<void> {
  const consumers = { count: 2, work: "4ms", prefetch: 1 };
  const slowdown = { flags: ["--set", "consumers.work=5ms"], steady: false };
  return calibrate(rig, "The gate with prefetch 1", { pattern: "work-queue", messages: 400, consumers }, slowdown);
}

/** The hard case: with the machine saturated, latency varies widely, and the gate should say so and not cry wolf. */
export function gateSaturated(rig: Rig): Promise<void> {
  return calibrate(rig, "The gate at full speed", { pattern: "hello", messages: 20_000 }, null);
}
