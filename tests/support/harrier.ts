import { spawn } from "node:child_process";
import { mkdtempSync, readdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { processesUsing } from "../../bench/leftovers.ts";
import { makeScratch } from "../../src/process/scratch.ts";
import { selfCommand } from "../../src/process/self.ts";
import { until } from "../../src/support/deadline.ts";

export const ROOT = join(import.meta.dirname, "../..");

/**
 * The guardian removes it when the test process ends. It is made on first use: a test file that never waits for
 * anything would be over before the guardian had been told of it.
 */
let home;

export const freshFolder = () => mkdtempSync(join(home ??= realpathSync(makeScratch("test").path), "t"));

/** Writes a scenario into a folder of its own, and gives the file. */
export function scenarioFile(scenario, name = "scenario") {
  const file = join(freshFolder(), `${name}.json`);
  writeFileSync(file, JSON.stringify(scenario));
  return file;
}

/**
 * Starts the whole program in a fresh working folder, with a temporary folder of its own.
 * Options: `runtime` that runs Harrier (default deno), `cwd`, `env`, and `through`, the words of a command that starts it.
 */
export function startHarrier(args, { runtime = "deno", cwd = freshFolder(), env = {}, through = [] } = {}) {
  const temp = freshFolder();
  const [command, ...rest] = [...through, ...selfCommand(args, runtime)];
  const { HARRIER_URL: _url, GITHUB_STEP_SUMMARY: _summary, ...inherited } = process.env;
  const child = spawn(command, rest, { cwd, env: { ...inherited, TMPDIR: temp, NO_COLOR: "1", ...env } });
  const run = { child, cwd, temp, stdout: "", stderr: "", code: undefined };
  child.stdout.setEncoding("utf8").on("data", (text) => run.stdout += text);
  child.stderr.setEncoding("utf8").on("data", (text) => run.stderr += text);
  const ended = new Promise((resolve) => child.on("close", (code) => resolve(Object.assign(run, { code }))));
  return Object.assign(run, { ended });
}

/** Runs it to the end: `{ code, stdout, stderr, cwd, temp }`. */
export const harrier = (args, options) => startHarrier(args, options).ended;

/** Runs a scenario, given as data or by name, with --json. Adds `result`, and `round` and `metrics` of its first round. */
export async function bench(scenario, args = [], options = {}) {
  const target = typeof scenario === "string" ? scenario : scenarioFile(scenario);
  const run = await harrier(["run", target, "--json", ...args], options);
  if (run.stdout === "") throw new Error(`No result, exit ${run.code}:\n${run.stderr}`);
  const result = JSON.parse(run.stdout);
  const round = result.variants[0].rounds[0];
  return { ...run, result, round, metrics: round?.metrics, warnings: result.warnings.map(({ code }) => code) };
}

/** Everything that a run started and that still lives. */
export const processesOf = ({ temp }) => processesUsing(temp);

/** The folder of the only run of a scenario. */
export function runFolder({ cwd }, name = "scenario") {
  return join(cwd, "results", name, readdirSync(join(cwd, "results", name)).find((each) => /^\d/.test(each)));
}

export const eventually = (holds, what) => until(holds, 60_000, () => new Error(`Timed out waiting for ${what}`));
