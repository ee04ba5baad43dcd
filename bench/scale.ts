import { readdirSync, readFileSync } from "node:fs";
import { formatCount, formatTime } from "../src/metrics/format.ts";
import { type Runtime, RUNTIMES } from "../src/process/self.ts";
import type { Scenario } from "../src/scenario/schema/schema.ts";
import { sum } from "../src/support/sum.ts";
import { scenarioOf } from "./contenders.ts";
import { printTable, type Rig } from "./rig.ts";

const MOST_EACH = 250e6;
const MOST_TOGETHER = 1e9;
const MOST_GROWTH = 1.2;
const HEADINGS = ["Run", "Completed", "Reconciling", "Largest worker", "Runner", "All together"];

/** The kernel's own record of a process's resident memory, now or at its peak; 0 once it has gone. */
function memoryOf(pid: number, field: "VmRSS" | "VmHWM"): number {
  try {
    return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;
  } catch {
    return 0;
  }
}

function childrenOf(parent: number): number[] {
  return readdirSync("/proc").map(Number).filter((pid) => {
    try {
      return pid > 0 && Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ")[1]) === parent;
    } catch {
      return false;
    }
  });
}

/** One run's row, and its largest worker. The sum of resident memory counts the runtime's own code once for each process. */
async function measure(
  rig: Rig,
  name: string,
  scenario: Scenario,
  runtime: Runtime,
  mostTogether = Infinity,
): Promise<{ row: string[]; worker: number }> {
  let [runner, together] = [0, 0];
  let watch: ReturnType<typeof setInterval> | undefined;
  const { round } = await rig.harrier(scenario, {
    runtime,
    onStart: ({ pid }) =>
      watch = setInterval(() => {
        runner = Math.max(runner, memoryOf(pid, "VmHWM"));
        together = Math.max(together, sum([pid, ...childrenOf(pid)].map((each) => memoryOf(each, "VmRSS"))));
      }, 250),
  }).finally(() => clearInterval(watch));
  const { completed, expected } = round.metrics;
  const worker = Math.max(...round.workers.map(({ peakMemory }) => peakMemory ?? 0));
  const memory = (bytes: number, most: number): string => rig.judged(`${Math.round(bytes / 1e6)} MB`, bytes <= most);
  const row = [
    `${name}, ${runtime}`,
    rig.judged(formatCount(completed!), completed === expected),
    formatTime(round.reconcileTime),
    ...[memory(worker, MOST_EACH), memory(runner, MOST_EACH), memory(together, mostTogether)],
  ];
  console.error(row.join("  "));
  return { row, worker };
}

/** Thousands of connections. */
export async function clients(rig: Rig): Promise<void> {
  const steady = { pattern: "work-queue", duration: "20s", drain: "1m" } as const;
  const runs: [string, Scenario][] = [
    ["5,000 publishers at 1 a second", { ...steady, producers: { count: 5000, rate: 5000 } }],
    ["200 queues with 2 consumers each", {
      ...steady,
      queue: { count: 200 },
      producers: { rate: 2000 },
      consumers: { count: 2 },
    }],
  ];
  const rows = [HEADINGS];
  for (const runtime of RUNTIMES) {
    for (const [name, scenario] of runs) rows.push((await measure(rig, name, scenario, runtime, MOST_TOGETHER)).row);
  }
  printTable("Many clients", rows);
}

/** Memory as the job grows. */
export async function growth(rig: Rig): Promise<void> {
  const plain = (messages: number, size = 100) => scenarioOf({ messages, size, pairs: 1 });
  const rows = [HEADINGS];
  for (const runtime of RUNTIMES) {
    for (const [name, messages, size] of [["100 B", 500_000, 100], ["1 MiB", 2000, 2 ** 20]] as const) {
      const unconfirmed = { ...plain(messages, size), producers: { persistent: false, confirm: false } };
      rows.push((await measure(rig, `No confirms, ${name}`, unconfirmed, runtime)).row);
    }
  }
  const short = await measure(rig, "5 million", plain(5e6), "deno");
  const long = await measure(rig, "50 million", plain(5e7), "deno");
  printTable("Growth", [...rows, short.row, long.row]);
  const ratio = long.worker / short.worker;
  console.log(
    `\nThe largest worker at 50 million, over that at 5: ${rig.judged(ratio.toFixed(2), ratio <= MOST_GROWTH)}`,
  );
}

export async function scale(rig: Rig): Promise<void> {
  await clients(rig);
  await growth(rig);
}
