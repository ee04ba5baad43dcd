import { RUNTIMES } from "../src/process/self.ts";
import type { Scenario } from "../src/scenario/load.ts";
import { printTable, type Rig } from "./rig.ts";

/** The search against arithmetic: two consumers at 10 ms a message cannot pass 200 a second. */
export async function capacity(rig: Rig): Promise<void> {
  const scenario: Scenario = { pattern: "work-queue", consumers: { count: 2, work: "10ms" } };
  const rows = [["Runtime", "Rate found", "Uncertainty", "Gave out", "Steps"]];
  for (const runtime of RUNTIMES) {
    const { result } = await rig.harrier(scenario, { runtime, command: "capacity", flags: ["--p99", "20ms"] });
    const { rate, low, high, limitedBy, steps } = result.capacity!;
    rows.push([
      runtime,
      rig.judged(`${rate}`, rate! > 170 && rate! <= 200),
      `${low} to ${high}`,
      `${limitedBy}`,
      `${steps.length}`,
    ]);
  }
  printTable("Capacity of 2 consumers at 10 ms, p99 within 20 ms", rows);
}
