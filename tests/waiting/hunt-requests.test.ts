// Hunts that send HTTP requests to an API, and follow each through its outbox to the last consumer.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, setDefaultTimeout, test } from "bun:test";
import { Client } from "pg";
import { startPostgres } from "../../bench/servers.ts";
import { freePorts } from "../../src/broker/ports.ts";
import { extrasOf } from "../../src/broker/setup.ts";
import { shellWord } from "../../src/support/shell.ts";
import { bench, harrier, runFolder, scenarioFile } from "../support/harrier.ts";
import { hunt, savedText } from "../support/hunts.ts";
import { sharedBroker } from "../support/shared-broker.ts";

const shared = sharedBroker(extrasOf({ managed: true }));
setDefaultTimeout(300_000);
const TOKEN = "k7Qz-4417-Xw9p";
let [postgres, databases] = [null, 0];
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.close());

const office = (...words) => ["/usr/bin/python3", join(import.meta.dirname, "../support/box-office.py"), ...words];
const also = (...words) => ["--also", office(...words).map(shellWord).join(" ")];
const BOOK = ["--request", "POST /bookings", "--body", '{"seat": "aisle"}', "--dependency", "DATABASE_URL"];
const QUICKLY = ["--depth", "1", "--outage", "200ms", "--set", "drain=1s"];
const onShared = () => ["--url", shared.broker.url];

/** With a database of its own. */
async function freshOptions(env = {}) {
  const [name, client] = [`office${++databases}`, new Client({ connectionString: postgres.url })];
  await client.connect();
  await client.query(`create database ${name}`).finally(() => client.end());
  const DATABASE_URL = postgres.url.replace(/[^/]+$/, name);
  return { runtime: "bun", env: { ...shared.env, DATABASE_URL, ...env } };
}

async function huntOf(flags, command, { env, ...more } = {}) {
  const options = await freshOptions(env);
  return { ...await hunt([...onShared(), ...QUICKLY, ...flags, "--", ...command], { ...options, ...more }), options };
}

const resultsOf = ({ log }, harm) => log.filter(({ strikes }) => strikes[0].harm === harm).map(({ result }) => result);

// This one only waits, so the next runs beside it.
test.concurrent("no request goes to a port that is another's, and an API that never listens is named", async () => {
  let connections = "";
  const server = createServer((socket) => socket.on("data", (chunk) => connections += chunk)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const [taken, deaf] = await Promise.all([
    huntOf([...BOOK, "--port", `${server.address().port}`], office("api")),
    huntOf(BOOK, office("relay")),
  ]).finally(() => server.close());
  expect([taken.code, taken.stderr, connections]).toEqual([2, expect.stringContaining("already listens on port"), ""]);
  expect([deaf.code, deaf.stderr]).toEqual([4, expect.stringMatching(/The API .* had not listened on port \d+/)]);
});

test.concurrent("a correct API passes with its relay and its consumer in one process, and its login is never saved", async () => {
  const headers = ["--header", `Authorization: Bearer ${TOKEN}`, "--header", "Idempotency-Key: any"];
  // As a login does, it fails once after the API has had an error.
  const prepare = ["--prepare", "sh -c '! mv locked-out was-locked-out'"];
  const env = { LOGIN: `Bearer ${TOKEN}` };
  const run = await huntOf([...BOOK, ...headers, ...prepare], office("api+relay+printer", "locks-out"), { env });
  expect(existsSync(join(run.cwd, "was-locked-out"))).toBe(true);
  expect([run.code, run.hunt.unjudged, resultsOf(run.hunt, "nack")]).toEqual([0, [], ["passed"]]);
  expect(run.stderr).toMatch(/Each request adds 1 row to bookings.*lowers paper\.sheets by 1/);
  expect(run.hunt.steps.map(({ name }) => name)).toEqual(expect.arrayContaining(["request", "answer", "ack"]));
  expect(savedText(run) + run.stdout + run.stderr).not.toContain(TOKEN);
  expect(savedText(run)).toMatch(/<text[^>]*>caller</);
});

test("a relay of its own is hunted too, and what reaches a queue that nothing reads may come twice", async () => {
  const file = scenarioFile({
    producers: { command: office("api"), request: { path: "/bookings", body: '{"seat": "aisle"}' } },
    consumers: { command: office("relay", "ignores-nack"), subscribes: false },
    dependencies: { db: { env: "DATABASE_URL" } },
  });
  const options = await freshOptions();
  const { hunt: { findings, log, effects } } = await hunt([file, ...onShared(), ...QUICKLY], options);
  expect(effects.map(({ name }) => name)).toContain("queue booked");
  expect(findings).toMatchObject([{ outcome: "lost", harms: ["nack"], effects: ["queue booked"] }]);
  expect(findings[0].remedy).toContain("only after the broker has confirmed");
  expect(log.some(({ queuedTwice }) => queuedTwice)).toBe(true);
  const replay = await bench(findings[0].replay, onShared(), options);
  const folders = [dirname(findings[0].replay), runFolder(replay, "replay-1")];
  const told = await Promise.all(folders.map((folder) => harrier(["explain", folder], options)));
  expect([replay.code, ...told.map(({ stdout }) => stdout)]).toEqual([
    1,
    expect.stringContaining("Requests have no stories"),
    expect.stringContaining("Requests have no stories"),
  ]);
});

test.each([
  ["no-outbox", [], "lost", /half done if the API is killed.*"database COMMIT" and "publish to booked"/, "an outbox"],
  ["publishes-first", also("printer"), "lost", /half done.*bookings gained 0 rows/, "only what has been committed"],
  [
    "publishes-first",
    also("printer", "marks-booking"),
    "lost",
    /An event is delivered for a request that was never saved.*bookings gained 0 rows/,
    "only what has been committed",
  ],
  ["answers-first", [], "lost", /An accepted request is lost/, "only after its transaction has committed"],
  [
    "forgets-key is-busy",
    ["--header", "Idempotency-Key: {{id}}"],
    "duplicated",
    /bookings gained 2 rows/,
    "Idempotency-Key",
  ],
  ["relay-dies", [], "stuck", /goes on accepting requests, and nothing is published/, "a new connection"],
  ["stays-down", [], "stuck", /accepts no more requests/, "a new connection"],
])("an API with the flaw %s has a finding, and its replay fails", async (flaw, flags, outcome, summary, remedy) => {
  const run = await huntOf([...BOOK, ...flags], office("api+relay", ...flaw.split(" ")), { untilFound: true });
  expect(run.hunt.findings).toMatchObject([
    { outcome, summary: expect.stringMatching(summary), remedy: expect.stringContaining(remedy) },
  ]);
  const replay = await bench(run.hunt.findings[0].replay, onShared(), run.options);
  const unfinished = outcome === "stuck" ? ["undrained"] : [];
  expect([replay.code, replay.warnings]).toEqual([1, [...unfinished, "effects-differ"]]);
});

test("an API that has stopped publishing, and is slow to accept, is not said to refuse", async () => {
  const run = await bench(
    {
      pattern: "custom",
      messages: 3,
      drain: "10s",
      producers: {
        name: "api",
        command: office("api+relay", "relay-dies", "waits-for-relay"),
        request: { path: "/bookings", body: '{"seat": "aisle"}' },
      },
      dependencies: { db: { env: "DATABASE_URL" } },
      effects: [{ dependency: "db", kind: "adds", of: "bookings", amount: 1 }],
      faults: [{
        action: "disconnect",
        target: "db",
        group: "api",
        step: "db DELETE outbox",
        moment: "before",
        message: 1,
      }],
    },
    onShared(),
    await freshOptions(),
  );
  const { message } = run.result.warnings.find(({ code }) => code === "effects-differ");
  expect(message).toMatch(/was accepted with 201.* nothing had been published/);
});

test("a lost event is no pass where its consumer changes nothing", async () => {
  const run = await huntOf([...BOOK, "--budget", "10s"], office("api+printer", "no-outbox", "saves-no-ticket"));
  expect([run.code, run.hunt.unjudged.join(" ")]).toEqual([3, expect.stringContaining("not seen to reach a consumer")]);
});

test("a consumer that skips some bookings by itself has no harm blamed, and does not pass", async () => {
  const run = await huntOf(BOOK, office("api+relay+printer", "skips-some"));
  expect([run.code, run.hunt.findings, run.hunt.unjudged[0]]).toEqual([
    3,
    [],
    expect.stringMatching(/^Some requests fail even when nothing disturbs them.*went wrong.* gained 0 rows/),
  ]);
});

test("a log entry or a notice of failure is no finding, and no pass until its queue is ignored", async () => {
  const reporting = (...flags) =>
    huntOf(
      [...BOOK, ...flags, ...also("printer", "marks-booking")],
      office("api+relay", "logs-first", "reports-failure"),
    );
  const [unsure, told] = await Promise.all([reporting(), reporting("--ignore", "queue booked")]);
  expect([unsure.code, unsure.hunt.findings, told.code]).toEqual([3, [], 0]);
  expect(unsure.hunt.unjudged).toEqual([expect.stringContaining("hunt with --ignore 'queue booked'")]);
});

test("a message that waits in an unread queue is counted, and one that cannot be counted is no pass", async () => {
  const expiring = (ms, to) => ({ "x-message-ttl": ms, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": to });
  const auditing = (queue, flags, more) =>
    huntOf([...BOOK, ...flags], office("api+relay+printer"), { env: { AUDIT: JSON.stringify(queue) }, ...more });
  const briefly = ["--budget", "1s", "--set", "drain=5s"];
  const [kept, stream, brief, delayed, ignored] = await Promise.all([
    auditing(expiring(60_000, "booked"), [], { untilFound: true }),
    auditing({ "x-queue-type": "stream" }, briefly),
    auditing(expiring(500, "nowhere"), briefly),
    auditing(expiring(3000, "booked"), briefly),
    auditing(expiring(60_000, "booked"), [...briefly, "--ignore", "queue audit"]),
  ]);
  expect(kept.hunt.findings).toMatchObject([{ outcome: "lost", effects: expect.arrayContaining(["queue audit"]) }]);
  expect([stream, brief, delayed].map(({ code, hunt }) => [code, hunt.unjudged[0]])).toEqual([
    [3, expect.stringContaining('reaches "audit", a stream that nothing reads')],
    [3, expect.stringContaining('reaches "audit", which nothing reads, and where it expires after 500 ms')],
    [3, expect.stringContaining("on its way to a consumer. To wait for that after each request, hunt with --set")],
  ]);
  expect(ignored.hunt.effects.map(({ name }) => name)).not.toContain("queue audit");
  expect(ignored.hunt.leftOut).toContain("Harrier was told to ignore queue audit.");
});

test("a memory alarm and a restart of the broker each show what only they can", async () => {
  const command = office("api+relay", "transient", "gives-up-when-blocked");
  // The alarm has its usual length. The publisher gives up only if it gets to run for 50 ms of that.
  const { hunt: { findings, log } } = await hunt([...BOOK, "--depth", "1", "--set", "drain=1s", "--", ...command], {
    ...await freshOptions({ HARRIER_MANAGEMENT_URL: undefined }),
  });
  expect(log.filter(({ strikes }) => ["alarm", "broker-restart"].includes(strikes[0].harm)))
    .toMatchObject([{ result: "lost" }, { result: "lost" }]);
  expect(findings.map(({ harms }) => harms).sort()).toEqual([["alarm"], ["broker-restart"]]);
  expect(findings.find(({ harms }) => harms.includes("broker-restart")).remedy).toContain("persistent");
});

test("a request that is refused or publishes nothing is quoted, and a hunt without a database cannot pass", async () => {
  const [port] = await freePorts(1);
  const [refused, stranger, idle, blind] = await Promise.all([
    huntOf(["--request", "/bookings"], office("api")),
    huntOf([...BOOK, "--header", `Authorization: Bearer ${TOKEN}`], office("api")),
    huntOf(["--request", "POST /health"], ["env", `PORT=${port}`, ...office("api")]),
    huntOf([...BOOK.slice(0, 4), "--budget", "1s"], ["env", `DATABASE_URL=${postgres.url}`, ...office("api+relay")], {
      env: { DATABASE_URL: undefined },
    }),
  ]);
  expect([refused, stranger, idle, blind].map(({ code, hunt }) => [code, hunt.unjudged[0]])).toEqual([
    [3, expect.stringMatching(/refused with 422.*a booking needs a seat/)],
    [3, expect.stringMatching(/refused with 401, so give it a login.*who is/)],
    [3, expect.stringMatching(/accepted with 200, but no message reached a queue.*fine/)],
    [3, expect.stringContaining("Name their database")],
  ]);
  expect(idle.stderr).toContain(`The API listens on port ${port}, so the hunt starts over with that.`);
  expect(savedText(stranger) + stranger.stderr).not.toContain(TOKEN);
});
