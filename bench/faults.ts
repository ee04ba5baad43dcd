import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import type { MetricName } from "../src/metrics/catalog.ts";
import { formatCount } from "../src/metrics/format.ts";
import { makeScratch } from "../src/process/scratch.ts";
import type { Round } from "../src/result/schema.ts";
import type { Scenario } from "../src/scenario/load.ts";
import { messageOf } from "../src/support/errors.ts";
import { seededRandom } from "../src/support/random.ts";
import { sum } from "../src/support/sum.ts";
import { printTable, type Rig } from "./rig.ts";

const SCHEDULES = Number(process.env.SCHEDULES ?? 100);
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
/** Schedules that share a run, and so a broker that has been through the earlier ones. */
const PER_RUN = 5;
/** Most of a schedule is waiting, and a crowded machine is the harder test. */
const RUNS_AT_ONCE = 2;

const TOPOLOGIES = [
  { pattern: "hello" },
  { pattern: "work-queue" },
  { pattern: "pub-sub", subscriptions: { a: {}, b: {} } },
  { pattern: "routing", keys: ["x", "y", "z"], subscriptions: { a: { bindings: ["x"] }, b: { bindings: ["x", "y"] } } },
  {
    pattern: "topics",
    keys: ["a.b", "b.c", "c"],
    subscriptions: { a: { bindings: ["*.b", "a.#"] }, b: { bindings: ["*.*"] } },
  },
  { pattern: "rpc" },
];

/** A random workload with every safety on, and one to four random faults. */
export function randomSchedule(seed: number): object {
  const random = seededRandom([seed]);
  const pick = <T>(...choices: T[]): T => choices[random(choices.length)];
  const faults = Array.from({ length: 1 + random(4) }, () => {
    const target = pick("consumer", "consumer", "producer", "producer", "broker");
    const timing = random(6) === 0 ? { at: "published" } : {
      at: `${random(1400)}ms`,
      ...(target !== "broker" && random(3) === 0 ? { every: `${300 + random(500)}ms` } : {}),
    };
    return { action: pick("kill", "kill", "stop", "freeze"), target, ...timing, downtime: `${1 + random(400)}ms` };
  });
  return {
    ...pick<object>(...TOPOLOGIES),
    ...pick<object>({ duration: "1500ms" }, { messages: 900 }),
    runtime: pick("deno", "bun"),
    queue: { type: pick("classic", "quorum") },
    producers: { count: pick(1, 2), rate: 600, resend: true },
    consumers: {
      count: pick(1, 2),
      work: pick("0ms", "1ms", "2ms"),
      prefetch: pick<unknown>(10, 100, "unlimited"),
      ackEvery: pick(1, 1, 5),
    },
    rpc: { replyTo: pick("queue", "direct") },
    faults,
  };
}

/** Processes that still have this folder in their environment, and files still in it. */
function leftovers(folder: string): number {
  const running = readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/environ`, "utf8").includes(folder);
    } catch {
      return false;
    }
  });
  return running.length + readdirSync(folder).length;
}

/** Seeded random fault schedules under the safe settings. FIRST_SEED=N SCHEDULES=1 repeats one. */
export async function faults(rig: Rig): Promise<void> {
  const seeds = Array.from({ length: SCHEDULES }, (_, n) => FIRST_SEED + n);
  const rounds: Round[] = [];
  let [failures, leaks] = [0, 0];
  const work = async (): Promise<void> => {
    for (let batch; (batch = seeds.splice(0, PER_RUN)).length > 0;) {
      const variants = Object.fromEntries(batch.map((seed) => [`seed-${seed}`, randomSchedule(seed)]));
      const temp = makeScratch("faults");
      try {
        const scenario = { pattern: "hello", rounds: 1, seed: 1, variants } as Scenario;
        const { result } = await rig.harrier(scenario, { url: null, env: { TMPDIR: temp.path } });
        for (const { name, rounds: [round] } of result.variants) {
          rounds.push(round);
          const { expected, completed } = round.metrics;
          console.error(
            `${name}: ${completed} of ${expected}${
              completed === expected ? "" : `; ${round.conditions.gaveUp ?? "the rest were lost"}`
            }`,
          );
        }
      } catch (error) {
        failures++;
        console.error(`Seeds ${batch.join(", ")}: ${messageOf(error)}`);
      }
      leaks += leftovers(temp.path);
      await temp.remove();
    }
  };
  await Promise.all(Array.from({ length: RUNS_AT_ONCE }, work));

  const total = (name: MetricName): number => sum(rounds.map(({ metrics }) => metrics[name] ?? 0));
  const none = (count: number): string => rig.judged(formatCount(count), count === 0);
  const fired = rounds.flatMap((round) => round.faults);
  const on = (target: string): number => fired.filter((fault) => fault.target === target).length;
  const unbalanced = rounds.filter(({ metrics: m }) => m.expected !== m.completed! + m.lost! + m.undrained!);
  printTable("Random fault schedules", [
    ["Total", ""],
    ["Schedules finished", rig.judged(`${rounds.length}`, rounds.length === SCHEDULES)],
    ["Faults on consumers, producers, the broker", [on("consumer"), on("producer"), on("broker")].join(", ")],
    ...(["expected", "completed", "duplicated"] as const).map((name) => [`\`${name}\``, formatCount(total(name))]),
    ...(["lost", "undrained", "unexpected", "corrupt"] as const).map((name) => [`\`${name}\``, none(total(name))]),
    ["Rounds that do not add up", none(unbalanced.length)],
    ["Runs that hung or failed", none(failures)],
    ["Processes or files left behind", none(leaks)],
  ]);
}
