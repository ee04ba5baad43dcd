import { afterAll, expect, test } from "bun:test";
import { once } from "node:events";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import process from "node:process";
import { never, startOwner } from "../../tests/support/broker-checks.ts";
import { makeScratch } from "../process/scratch.ts";
import { findInstalled, findProgram, searchPath } from "./installed.ts";
import { openBroker } from "./open.ts";

const SLOW = 300_000;
const scratch = makeScratch("test");
afterAll(() => scratch.remove());

const unpacks = findInstalled() === null && findProgram("apt-get", searchPath()) !== undefined;

/** Opens and closes a broker in another process, with changes to the environment. */
async function attempt(choice, changes) {
  const env = { ...process.env, DOCKER_HOST: `unix://${scratch.path}/absent.sock`, ...changes };
  const owner = await startOwner(["broker", JSON.stringify(choice)], { env });
  expect(await owner.end()).toBe(0);
  return owner;
}

function script(path, body) {
  const file = join(scratch.path, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return file;
}

test.each([
  [{ urls: ["amqp://user:secret@127.0.0.1:1"], image: "rabbitmq:4" }, "your own broker"],
  [{ urls: ["amqp://user:secret@127.0.0.1:1"], kind: "docker" }, "your own broker"],
  [{ kind: "local", image: "rabbitmq:4" }, "needs Docker"],
  [{ image: "" }, "not named as Docker expects"],
  [{ image: "rabbitmq 4" }, "not named as Docker expects"],
])("%j is bad input", async (choice, cause) => {
  const error = await openBroker(choice, () => {}, never).catch((error) => error);
  expect(error).toMatchObject({ exitCode: 2, message: expect.stringContaining(cause) });
  expect(error.message + error.hint).not.toContain("secret");
});

test.each([
  [{}, { HARRIER_RABBITMQ_SERVER: scratch.path }, 2, "not an executable file"],
  [{ kind: "docker" }, {}, 4, "absent.sock does not answer"],
  [{ kind: "docker" }, { DOCKER_HOST: "tcp://127.0.0.1:1" }, 4, "unix://"],
])("%j with %j is explained", async (choice, env, exitCode, cause) => {
  expect((await attempt(choice, env)).error).toMatchObject({ exitCode, message: expect.stringContaining(cause) });
}, SLOW);

test("a package's wrapper, which would switch user, is passed over for the launcher that it wraps", async () => {
  const erl = script("usr/bin/erl", "");
  script("usr/lib/rabbitmq/bin/rabbitmq-server", "echo the real launcher; exit 3");
  mkdirSync(join(scratch.path, "usr/sbin"));
  const wrapper = script("usr/lib/rabbitmq/bin/rabbitmq-script-wrapper", "echo the wrapper; exit 1");
  symlinkSync(wrapper, join(scratch.path, "usr/sbin/rabbitmq-server"));
  const PATH = `${dirname(erl)}/../sbin:${process.env.PATH}`;
  const { error } = await attempt({}, {
    PATH,
    HARRIER_RABBITMQ_SERVER: join(scratch.path, "usr/sbin/rabbitmq-server"),
  });
  expect(error.message).toMatch(/exit code 3[^]*the real launcher/);
}, SLOW);

test("Homebrew's keg-only Erlang is found", async () => {
  script("brew/opt/erlang@27/bin/erl", "echo the keg; exit 3");
  mkdirSync(join(scratch.path, "brew/sbin"));
  const launcher = join(scratch.path, "brew/sbin/rabbitmq-server");
  symlinkSync(script("brew/Cellar/rabbitmq/4.2.5/sbin/rabbitmq-server", "exec erl"), launcher);
  expect((await attempt({}, { HARRIER_RABBITMQ_SERVER: launcher })).error.message).toContain("the keg");
}, SLOW);

test.if(unpacks)("an installation that nobody named and that cannot start is passed over", async () => {
  const folder = dirname(script("unusable/rabbitmq-server", "exit 3"));
  const { said, info, address } = await attempt({}, { PATH: `${folder}:${process.env.PATH}` });
  expect(said.join("\n")).toMatch(/needs Erlang[^]*Going on without the installed RabbitMQ/);
  expect([info.kind, address.password]).toEqual(["local", expect.stringMatching(/^\w{32,}$/)]);
}, SLOW);

test.if(unpacks)("packages older than 3.10 are not even downloaded", async () => {
  const apt = script(
    "jammy/apt-get",
    `case "$*" in *download*) exit 1;; esac; echo 'Inst rabbitmq-server (3.9.27-0ubuntu0.1 Ubuntu)'`,
  );
  const { error } = await attempt({}, {
    PATH: `${dirname(apt)}:${process.env.PATH}`,
    XDG_CACHE_HOME: join(scratch.path, "old"),
  });
  expect([error.message, error.hint]).toEqual([
    expect.stringMatching(/3\.9\.27.*older than 3\.10/),
    expect.stringContaining("Docker"),
  ]);
}, SLOW);

test.if(unpacks)("with nothing to start, it says what to install", async () => {
  expect((await attempt({}, { PATH: scratch.path })).error.hint).toContain("rabbitmq-server");
}, SLOW);

test.if(unpacks)("a failed download is quoted without the mirror's password, and leaves nothing", async () => {
  const apt = script("failing/apt-get", "echo 'E: Failed to fetch http://user:secret@mirror.invalid/'; exit 100");
  const cache = join(scratch.path, "failed");
  const { error } = await attempt({}, { PATH: `${dirname(apt)}:${process.env.PATH}`, XDG_CACHE_HOME: cache });
  expect(error.message).toContain("Failed to fetch http://mirror.invalid/");
  expect(error.message).not.toContain("secret");
  expect(readdirSync(join(cache, "harrier"))).toEqual([]);
}, SLOW);

test.if(unpacks)("two first runs at once unpack one tree, also after an engine that cannot pull", async () => {
  const socket = join(scratch.path, "offline.sock");
  const offline = createServer(({ url, method }, response) => {
    response.statusCode = /_ping|info/.test(url) ? 200 : method === "GET" ? 404 : 500;
    response.end(JSON.stringify({ message: method === "GET" ? "No such image" : "no route to the registry" }));
  }).listen(socket);
  await once(offline, "listening");
  const XDG_CACHE_HOME = join(scratch.path, "cache");
  const runs = await Promise.all([
    attempt({}, { XDG_CACHE_HOME, DOCKER_HOST: `unix://${socket}` }),
    attempt({}, { XDG_CACHE_HOME }),
  ]).finally(() => offline.close());
  expect(runs.map((run) => run.error ?? run.info.kind)).toEqual(["local", "local"]);
  expect(runs[0].said.join("\n")).toMatch(/Cannot pull[^]*no route to the registry[^]*without Docker/);
  expect(runs[1].said[0]).toContain(XDG_CACHE_HOME);
  expect(readdirSync(join(XDG_CACHE_HOME, "harrier"))).toHaveLength(1);
}, SLOW);
