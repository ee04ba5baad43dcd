import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import process from "node:process";
import { pipeline, Transform } from "node:stream";
import { DEFAULT_IMAGE } from "../../src/broker/docker.ts";
import { findEngine } from "../../src/broker/engine.ts";
import { askEngine } from "../../src/process/docker-engine.ts";
import { freshFolder } from "./harrier.ts";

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

/** A way to the engine on which each chunk passes through `sent` or `answered`, which give what goes on in its place. */
async function relayEngine({ sent = (chunk) => chunk, answered = (chunk) => chunk }) {
  const path = join(freshFolder(), "engine.sock");
  const through = (change) => new Transform({ transform: async (chunk, _, done) => done(null, await change(chunk)) });
  const server = createServer({ allowHalfOpen: true }, (client) => {
    pipeline(
      client,
      through(sent),
      connect({ path: engine, allowHalfOpen: true }),
      through(answered),
      client,
      () => {},
    );
  });
  await once(server.listen(path), "listening");
  return { host: `unix://${path}`, close: () => void server.close() };
}

/** A way to the engine on which, after `stall`, all that is sent waits for 5 s. */
export async function startSlowEngine() {
  let stalled = Promise.resolve();
  const relay = await relayEngine({ sent: (chunk) => stalled.then(() => chunk) });
  return { ...relay, stall: () => stalled = Bun.sleep(5000) };
}

/** A way to the engine that says `pid` for every container. An engine in a VM gives such pids, of other processes here. */
export function startForeignEngine(pid) {
  // The answer must keep its length, so the next field makes room.
  const withPid = (text) => text.replace(/"Pid":\d+,"ExitCode":0/, ({ length }) => `"Pid":${pid}`.padEnd(length));
  return relayEngine({ answered: (chunk) => Buffer.from(withPid(chunk.toString("latin1")), "latin1") });
}
