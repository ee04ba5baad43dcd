import process from "node:process";
import { DEFAULT_IMAGE } from "../../src/broker/docker.ts";
import { findEngine } from "../../src/broker/engine.ts";
import { askEngine } from "../../src/process/docker-engine.ts";

/** The socket of the engine for the Docker tests: the one from `.ci/docker`, or else any that answers; or null. */
export const engine = process.env.HARRIER_TEST_DOCKER_HOST?.replace("unix://", "") ??
  await findEngine().catch(() => null);

export const image = process.env.HARRIER_TEST_IMAGE ?? DEFAULT_IMAGE;

/** The environment in which a child process uses that engine. */
export const dockerEnv = { ...process.env, DOCKER_HOST: `unix://${engine}` };

if (engine === null) {
  console.warn("\n*** THE DOCKER TESTS ARE SKIPPED: no engine answers. `.ci/docker deno task test` starts one. ***\n");
}

/** The engine's answer to a GET, or null for 404. */
export async function inspect(path: string) {
  const { status, body } = await askEngine(engine!, "GET", path);
  return status === 404 ? null : JSON.parse(body);
}
