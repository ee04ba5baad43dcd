// Answers each line of input as a worker answers a clock request. Its first line of output is the truth:
// the kernel's monotonic clock, which all processes share, less this process's performance.now().
import process from "node:process";
import { createInterface } from "node:readline";
import { readClock } from "../src/worker/clock.ts";

const CLOCK_MONOTONIC = 1;

async function clockGettime(): Promise<(clock: number, into: BigInt64Array<ArrayBuffer>) => unknown> {
  if (!process.versions.bun) {
    return Deno.dlopen("libc.so.6", { clock_gettime: { parameters: ["i32", "buffer"], result: "i32" } }).symbols
      .clock_gettime;
  }
  const ffi = "bun:ffi";
  return (await import(ffi)).dlopen("libc.so.6", { clock_gettime: { args: ["i32", "ptr"], returns: "i32" } }).symbols
    .clock_gettime;
}

export async function monotonicLessOwn(): Promise<number> {
  const read = await clockGettime();
  const time = new BigInt64Array(2);
  const readings = Array.from({ length: 1000 }, () => {
    const before = performance.now();
    read(CLOCK_MONOTONIC, time);
    const after = performance.now();
    return { took: after - before, difference: Number(time[0]) * 1e3 + Number(time[1]) / 1e6 - (before + after) / 2 };
  });
  return readings.reduce((best, reading) => reading.took < best.took ? reading : best).difference;
}

if (import.meta.main) {
  console.log(await monotonicLessOwn());
  createInterface({ input: process.stdin }).on("line", () => process.stdout.write(`${JSON.stringify(readClock())}\n`));
}
