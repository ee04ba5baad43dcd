import process from "node:process";
import { causePhrase } from "../src/analysis/phrases.ts";
import { isOnBroker } from "../src/faults/kinds.ts";
import type { MetricName } from "../src/metrics/catalog.ts";
import { formatCount } from "../src/metrics/format.ts";
import { makeScratch } from "../src/process/scratch.ts";
import type { VariantResult } from "../src/result/schema.ts";
import type { Scenario } from "../src/scenario/schema/schema.ts";
import { messageOf } from "../src/support/errors.ts";
import { sum } from "../src/support/sum.ts";
import { clusterScenario } from "./cluster-schedules.ts";
import { leftoversIn } from "./leftovers.ts";
import { printTable, type Rig } from "./rig.ts";
import { falseLosses, falseUndrained, scheduleScenario } from "./schedules.ts";

const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
/** Schedules that share a run, and so a broker that has been through the earlier ones. */
const PER_RUN = 5;

/** A kind of random schedule. Most of one is waiting, and a crowded machine is the harder test, so several run at once. */
interface Soak {
  title: string;
  schedules: number;
  runsAtOnce: number;
  scenarioOf(seeds: number[]): Scenario;
}

function describeSchedule(variant: VariantResult): string {
  const { metrics: { expected, completed }, causes } = variant.rounds[0];
  const wrong = falseLosses(variant) + falseUndrained(variant) > 0 ? " WRONG" : "";
  return [
    `${variant.name}${wrong}: ${completed} of ${expected}`,
    ...causes.map((each) => `${each.fate} ${causePhrase(each)}`),
  ]
    .join("\n  ");
}

export function faults(rig: Rig): Promise<void> {
  return soak(rig, { title: "Random fault schedules", schedules: 200, runsAtOnce: 3, scenarioOf: scheduleScenario });
}

/** Its power cuts need root. */
export function clusterFaults(rig: Rig): Promise<void> {
  return soak(rig, { title: "The same on three nodes", schedules: 30, runsAtOnce: 2, scenarioOf: clusterScenario });
}

/** Runs seeded schedules. FIRST_SEED=N SCHEDULES=1 repeats one. */
async function soak(rig: Rig, { title, schedules, runsAtOnce, scenarioOf }: Soak): Promise<void> {
  const wanted = Number(process.env.SCHEDULES ?? schedules);
  const seeds = Array.from({ length: wanted }, (_, n) => FIRST_SEED + n);
  const variants: VariantResult[] = [];
  let [failures, leaks] = [0, 0];
  const work = async (): Promise<void> => {
    for (let batch; (batch = seeds.splice(0, PER_RUN)).length > 0;) {
      const temp = makeScratch("faults");
      try {
        const { result } = await rig.harrier(scenarioOf(batch), { url: null, env: { TMPDIR: temp.path } });
        variants.push(...result.variants);
        for (const variant of result.variants) console.error(describeSchedule(variant));
      } catch (error) {
        failures++;
        console.error(`Seeds ${batch.join(", ")}: ${messageOf(error)}`);
      }
      leaks += leftoversIn(temp.path).length;
      await temp.remove();
    }
  };
  await Promise.all(Array.from({ length: runsAtOnce }, work));

  const rounds = variants.flatMap((variant) => variant.rounds);
  const total = (name: MetricName): number => sum(rounds.map(({ metrics }) => metrics[name] ?? 0));
  const none = (count: number): string => rig.judged(formatCount(count), count === 0);
  const fired = rounds.flatMap((round) => round.faults);
  const on = (target: string): number => fired.filter((fault) => fault.target === target).length;
  const unexplained = rounds.flatMap(({ causes }) => causes).filter(({ code }) => code === "unknown");
  printTable(title, [
    ["Total", ""],
    ["Schedules finished", rig.judged(`${rounds.length}`, rounds.length === wanted)],
    [
      "Faults on consumers, producers, the broker",
      [on("consumer"), on("producer"), fired.filter(isOnBroker).length].join(", "),
    ],
    ...(["expected", "completed", "duplicated", "lost", "undrained"] as const)
      .map((name) => [`\`${name}\``, formatCount(total(name))]),
    ["Lost where the settings rule that out", none(sum(variants.map(falseLosses)))],
    ["Undrained though every worker came back", none(sum(variants.map(falseUndrained)))],
    ["Bad fates with no cause found", formatCount(sum(unexplained.map(({ count }) => count)))],
    ...(["unexpected", "corrupt"] as const).map((name) => [`\`${name}\``, none(total(name))]),
    ["Runs that hung or failed", none(failures)],
    ["Processes, files, mounts or loop devices left behind", none(leaks)],
  ]);
}
