import { afterAll, expect } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { loadPlans } from "../../src/scenario/load.ts";

/** The text of the bad-input error that `work` must throw. */
export async function refusal(work) {
  const error = await Promise.resolve().then(work).then(() => undefined, (error) => error);
  expect(error).toMatchObject({ name: "HarrierError", exitCode: 2 });
  return error.message;
}

/** A folder for one test file's scenarios, removed after it. */
export function scenarioFolder() {
  const folder = mkdtempSync(join(tmpdir(), "harrier-scenarios-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const write = (name, content) => {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  };
  const load = async (content, overrides = {}) => (await loadPlans([write("s.yaml", content)], overrides))[0];
  const refused = async (content, overrides = {}) =>
    (await refusal(() => load(content, overrides))).replaceAll(`${folder}/`, "");
  return { folder, write, load, refused };
}
