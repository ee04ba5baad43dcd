import { readFileSync } from "node:fs";
import { formatCount, formatNumber, formatTime } from "../src/metrics/format.ts";
import type { Runtime } from "../src/process/self.ts";
import type { Scenario } from "../src/scenario/load.ts";
import { scenarioOf } from "./contenders.ts";
import { printTable, type Rig } from "./rig.ts";

const MOST_MEMORY = 250e6;

/** The kernel's own record of a process's peak resident memory; 0 once it has gone. */
function peakMemory(pid: number): number {
  try {
    return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;
  } catch {
    return 0;
  }
}

async function row(rig: Rig, name: string, scenario: Scenario, runtime: Runtime): Promise<string[]> {
  let runnerPeak = 0;
  let watch: ReturnType<typeof setInterval> | undefined;
  const { round } = await rig.harrier(scenario, {
    runtime,
    onStart: ({ pid }) => watch = setInterval(() => runnerPeak = Math.max(runnerPeak, peakMemory(pid)), 50),
  }).finally(() => clearInterval(watch));
  const { completed, expected } = round.metrics;
  const memory = (bytes: number): string => rig.judged(`${Math.round(bytes / 1e6)} MB`, bytes <= MOST_MEMORY);
  return [
    `${name}, ${runtime}`,
    rig.judged(formatCount(completed!), completed === expected),
    formatNumber(round.elapsed * 1000 / completed!),
    formatTime(round.reconcileTime),
    memory(Math.max(...round.workers.map((worker) => worker.peakMemory ?? 0))),
    memory(runnerPeak),
  ];
}

/** Time and memory as the job grows. */
export async function scale(rig: Rig): Promise<void> {
  const plain = (messages: number, size = 100, pairs = 1) => scenarioOf({ messages, size, pairs });
  const unconfirmed = (messages: number, size: number): Scenario => (
    { ...plain(messages, size), producers: { persistent: false, confirm: false } }
  );
  const rows = [["Run", "Completed", "µs a message", "Reconciling", "Largest worker", "Runner"]];
  for (const runtime of ["deno", "bun"] as const) {
    rows.push(await row(rig, "1 million", plain(1e6), runtime));
    rows.push(await row(rig, "10 million", plain(1e7), runtime));
    rows.push(await row(rig, "No confirms, 100 B", unconfirmed(500_000, 100), runtime));
    rows.push(await row(rig, "No confirms, 1 MiB", unconfirmed(2000, 2 ** 20), runtime));
    rows.push(await row(rig, "64 workers", plain(128_000, 100, 32), runtime));
  }
  printTable("Scale", rows);
}
