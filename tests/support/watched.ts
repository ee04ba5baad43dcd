// Runs one program as a hunt does, without a broker, and prints what came of it as JSON. It is a process of its own so
// that either runtime, and another user, can run it.
import { readFileSync } from "node:fs";
import process from "node:process";
import { text } from "node:stream/consumers";
import { ConnectionRules } from "../../src/launch/addresses/connection-rules.ts";
import { ConnectionWatch } from "../../src/launch/addresses/connection-watch.ts";
import { Destinations } from "../../src/launch/addresses/destinations.ts";
import { ConnectFilter } from "../../src/launch/filter/connect-filter.ts";
import { ProgramHandle } from "../../src/network/program-handle.ts";
import { Program } from "../../src/process/program.ts";
import { pause } from "../../src/support/deadline.ts";

const {
  command,
  env = {},
  filters = true,
  allow = [],
  dependencies = [],
  brokerPorts = [],
  hasVerify = false,
  stopsWhenHeld = false,
} = JSON.parse(process.argv[2]);
const [errors, over] = [[], new AbortController()];
const fail = (error) => void errors.push(error.message);
const destinations = new Destinations(allow, dependencies);
const rules = new ConnectionRules({ destinations, dependencies, relays: [], ownPorts: [], brokerPorts });
const watch = new ConnectionWatch(rules, filters ? new ConnectFilter(fail) : null);
await watch.filter?.ready;
const program = new Program(
  command,
  { cwd: process.cwd(), env: { PATH: process.env.PATH, ...env } },
  [],
  watch.filter?.around,
);
const output = Promise.all([program.process.stdout, program.process.stderr].map((each) => text(each).catch(() => "")));
if (program.pid > 0) {
  const handle = new ProgramHandle({ pid: program.pid });
  watch.follow({ handle, group: "api", name: "The API", hasVerify }, program.exited);
}
watch.run(over.signal).catch((error) => over.signal.aborted || fail(error));
if (stopsWhenHeld) {
  const waitsIn = (name) => readFileSync(`/proc/${program.pid}/wchan`, "utf8").includes(name);
  while (!waitsIn("signal")) await pause(1);
  process.kill(program.pid, "SIGCONT");
  // Meanwhile this process is too busy to answer.
  while (!waitsIn("seccomp"));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  program.signal("SIGTERM");
}
const [exit, [stdout, stderr]] = [await program.exited, await output];
over.abort();
await watch.filter?.close();
const [named, doubts] = [[...rules.bypasses.keys()], [...rules.bypasses.values()].flatMap(({ doubt }) => doubt ?? [])];
process.stdout.write(JSON.stringify({ exit, stdout, stderr, errors, named, doubts }), () => process.exit());
