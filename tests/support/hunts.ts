import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, setDefaultTimeout } from "bun:test";
import { startHuntedServices } from "../../bench/hunted-services.ts";
import { until } from "../../src/support/deadline.ts";
import { eventually, processesOf, startHarrier } from "./harrier.ts";

/**
 * Runs a hunt, and adds `hunt` from its result. With `untilFound`, Ctrl-C ends it at its first finding, just after a call
 * of `onFound`. Without `json` it prints its report, and adds no `hunt`.
 */
export async function hunt(args, { untilFound = false, onFound = () => {}, json = true, ...options } = {}) {
  const run = startHarrier(["hunt", ...json ? ["--json"] : [], ...args], options);
  if (untilFound) {
    await until(() => run.code !== undefined || run.stderr.includes("Found: "), Infinity, () => new Error());
    onFound();
    run.child.kill("SIGINT");
  }
  await run.ended;
  // What is not cleaned up within the grace after Ctrl-C is left to the guardian.
  if (run.stderr.includes("without waiting for the clean-up")) {
    await eventually(() => processesOf(run).length === 0, "the guardian to finish");
  }
  return { ...run, hunt: json && run.stdout !== "" ? JSON.parse(run.stdout).hunt : null };
}

/** The services under bench/hunts/, with their servers, for a whole test file. */
export function huntedServices() {
  setDefaultTimeout(420_000);
  const hunted = {};
  beforeAll(async () => void Object.assign(hunted, await startHuntedServices()));
  afterAll(() => hunted.close());
  return hunted;
}

/** The text of every file that a run has saved, with the compressed ones unpacked. */
export function savedText({ cwd }) {
  return readdirSync(cwd, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .map((file) => (file.endsWith(".gz") ? gunzipSync(readFileSync(file)) : readFileSync(file)).toString()).join("\n");
}
