import { once } from "node:events";
import { connect, createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { expect, test } from "bun:test";
import { extrasOf } from "../../src/broker/setup.ts";
import { atFixedPort, kill, STORED } from "../support/fixed-services.ts";
import { bench, eventually, harrier, runFolder, scenarioFile, startHarrier } from "../support/harrier.ts";
import { hunt } from "../support/hunts.ts";
import { causesOf } from "../support/programs.ts";
import { diagnosisOf, groupsOf } from "../support/services.ts";
import { sharedBroker } from "../support/shared-broker.ts";

const shared = sharedBroker(extrasOf({ managed: true }));
const onShared = (scenario) => [scenarioFile(scenario), "--url", shared.broker.url];
const IPV6 = Object.values(networkInterfaces()).flat().some(({ address }) => address === "::1") ? "::1" : "127.0.0.1";
const TABLE = { env: { DIR: "{{dir}}" }, verify: ["cat", "{{dir}}/orders"] };

test("each connection to a fixed port is tied to its own process, over IPv4 and IPv6, through kills", async () => {
  const { code, metrics, round } = await shared.run(
    await atFixedPort((command) => [
      { name: "four", command: command({ queue: "orders", host: "127.0.0.1" }), reports: STORED, count: 2 },
      { name: "six", command: command({ queue: "refunds", host: IPV6 }), reports: STORED },
    ], {
      producers: { keys: ["orders", "refunds"], rate: 40 },
      faults: [
        kill("200ms", { group: "six", moment: "before-ack" }),
        kill("300ms", { index: 1, moment: "before-ack" }),
      ],
    }),
  );
  expect([code, metrics]).toMatchObject([0, { completed: 40, lost: 0, redelivered: 2 }]);
  expect(groupsOf(round)).toMatchObject({ four: { completed: 20, redelivered: 1 }, six: { completed: 20 } });
  const lives = round.workers.filter(({ role }) => role === "consumer").map(({ index, life }) => `${index}.${life}`);
  expect(lives).toEqual(["0.0", "1.0", "1.1", "2.0", "2.1"]);
});

test("a port that is taken is refused before anything starts, and a stranger gets nothing from a fixed port", async () => {
  const scenario = await atFixedPort((command) => ({ command: command({ queue: "orders" }), reports: STORED }), {
    producers: { keys: ["orders"], rate: 10 },
  });
  const server = createServer((socket) => socket.destroy()).listen(scenario.listen, "127.0.0.1");
  await once(server, "listening");
  const refused = await harrier(["run", scenarioFile(scenario)]);
  await once(server.close(), "close");
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining("may be your real broker")]);
  expect(refused.stderr).not.toContain("Starting");

  const run = startHarrier(["run", ...onShared(scenario)], { env: shared.env });
  let socket;
  await eventually(
    () => once(socket = connect(scenario.listen, "127.0.0.1"), "connect").catch(() => false),
    "the port",
  );
  const heard = [];
  socket.on("error", () => {}).on("data", (bytes) => heard.push(bytes)).write("AMQP\0\0\x09\x01");
  await new Promise((resolve) => socket.once("close", resolve));
  expect([heard, (await run.ended).code]).toEqual([[], 0]);
});

test.each([
  ["has a fixed address", { listen: undefined }, "add listen: 5672"],
  ["logs no line that matches", { reports: { match: String.raw`saved (\d+)` } }, "found no message's id"],
])("a program that %s is told so", async (_, { reports = STORED, ...more }, words) => {
  const scenario = await atFixedPort((command) => ({ command: command({ queue: "orders" }), reports }), {
    messages: 3,
    ...more,
  });
  const { code, stderr } = await harrier(["run", ...onShared(scenario)], { env: shared.env });
  expect([code, stderr]).toEqual([4, expect.stringContaining(words)]);
});

test("each instance of a subscriber has a queue of its own, and is told what that and auto-ack cost", async () => {
  const subscriber = { exchange: "logs", type: "topic", keys: ["kern.*"], autoAck: true, work: 0.02 };
  const { code, metrics, round } = await shared.run(
    await atFixedPort((command) => ({ command: command(subscriber), reports: STORED, count: 2 }), {
      messages: 80,
      producers: { exchange: "logs", keys: ["kern.error", "cron.info"], rate: 40 },
      faults: [kill("300ms", { index: 1, downtime: "500ms" })],
    }),
  );
  const { "temporary-queue": away, ...others } = causesOf(round);
  expect([code, metrics.expected, metrics.unroutable, away >= 10]).toEqual([0, 80, 40, true]);
  expect(others).toEqual({ "held-without-acks": metrics.lost - away });
  expect(round.subscriptions).toMatchObject({
    "queue of consumer 0": { completed: 40 },
    "queue of consumer 1": { lost: metrics.lost },
  });
  expect(diagnosisOf(round, "temporary-queue")).toContain(`lost ${away} messages`);
  expect(diagnosisOf(round, "auto-ack")).toContain("Acknowledge each message after its work");
});

test("a subscriber whose binding key is its queue's own name, as pika's default is, is known again after a kill", async () => {
  const { metrics, round } = await shared.run(
    await atFixedPort((command) => ({ command: command({ exchange: "logs", keys: [null] }), reports: STORED }), {
      messages: 60,
      producers: { exchange: "logs", rate: 40 },
      faults: [kill("200ms", { downtime: "200ms" })],
    }),
  );
  expect([metrics.undrained, round.conditions.neverReturned]).toEqual([0, []]);
  expect(causesOf(round)["temporary-queue"]).toBeGreaterThan(0);
});

test("an auto-delete queue loses what is sent while it has no consumer, and nothing while it has another", async () => {
  const subscriber = { exchange: "logs", queue: "audit" };
  const { result } = await shared.run(
    await atFixedPort((command) => ({ command: command(subscriber), reports: STORED }), {
      producers: { exchange: "logs", rate: 40 },
      faults: [kill("200ms", { downtime: "300ms", moment: "before-ack" })],
      vary: { "consumers.count": [1, 2] },
      rounds: 1,
    }),
  );
  const [alone, together] = result.variants.map(({ rounds }) => rounds[0]);
  expect([causesOf(alone), alone.metrics.lost >= 12]).toEqual([{ "temporary-queue": alone.metrics.lost }, true]);
  expect(together.metrics).toMatchObject({ expected: 40, completed: 40 });
});

test.each([
  ["its temporary queue", false, /neither exclusive nor auto-delete\.$/],
  ["its missing acks too", true, /neither exclusive nor auto-delete.*not enough\. Use acknowledgements/],
])("a hunt from one line finds a subscriber's exchange, and blames %s", async (_, autoAck, remedy) => {
  const { listen, message, consumers } = await atFixedPort((command) => command({ exchange: "logs", autoAck }));
  const flags = [
    "--listen",
    `${listen}`,
    "--body",
    message.body,
    "--verify",
    "cat {{dir}}/orders",
    "--url",
    shared.broker.url,
  ];
  const sets = ["drain=1s", "consumers.env.DIR='{{dir}}'"].flatMap((each) => ["--set", each]);
  const run = await hunt([...flags, ...sets, "--", ...consumers], { env: shared.env, untilFound: true });
  expect(run.hunt.findings[0]).toMatchObject({
    outcome: "lost",
    remedy: expect.stringMatching(remedy),
  });
  expect((await bench(run.hunt.findings[0].replay, ["--url", shared.broker.url], { env: shared.env })).code).toBe(1);
});

const calls = (plan, { consumers, ...more } = {}) =>
  atFixedPort((command) => ({ command: command({ queue: "orders", ...plan }), ...consumers }), {
    producers: { keys: ["orders"], rate: 40, reply: true },
    ...more,
  });

test("a server answers every call through a kill, by a reply queue or directly, and a second reply is explained", async () => {
  const { code, result } = await shared.run(
    await calls({}, {
      faults: [kill("200ms", { moment: "before-ack" })],
      vary: { "rpc.replyTo": ["queue", "direct"] },
      rounds: 1,
    }),
  );
  expect(code).toBe(0);
  for (const { rounds: [round] } of result.variants) {
    expect(round.metrics).toMatchObject({ completed: 40, lost: 0, extraReplies: 1, duplicated: 1, unexpected: 0 });
    expect(round.causes).toMatchObject([{
      code: "unacknowledged",
      cause: expect.stringContaining("answered by consumer 0"),
    }]);
  }
});

test("calls that get no reply, or two, are counted and explained", async () => {
  const run = await shared.run(await calls({ ignores: [3], repeats: [5, 6] }));
  expect([run.code, run.metrics]).toMatchObject([1, { completed: 36, lost: 4, timedOut: 4, extraReplies: 8 }]);
  expect(causesOf(run.round)).toEqual({ "not-answered": 4, "answered-twice": 8 });
  const told = await harrier(["explain", runFolder(run), "--id", run.round.lostSamples[0].id]);
  expect(told.stdout).toMatch(/\b1\d{9}\b[^]*never answered/);
});

test("with verify, a call needs both its reply and its effect", async () => {
  const { metrics, round } = await shared.run(
    await calls({ ignores: [3], forgets: [4], repeats: [5] }, { consumers: TABLE }),
  );
  expect(metrics).toMatchObject({ completed: 32, lost: 8, duplicated: 0, extraReplies: 4 });
  expect(causesOf(round)).toEqual({ "not-answered": 4, "unreported": 4 });
});

test("a deleted queue loses what is sent meanwhile, and a service that never subscribes again is named", async () => {
  const scenario = await atFixedPort((command) => ({ command: command({ queue: "orders" }), reports: STORED }), {
    topology: { queues: [{ name: "orders" }] },
    faults: [{ action: "delete-queue", target: "broker", queue: "orders", at: "200ms", downtime: "500ms" }],
    rounds: 1,
  });
  const idle = scenario.consumers.command.with(
    -1,
    scenario.consumers.command.at(-1).replace("{", '{"idlesAfterCancel":1,'),
  );
  const { code, result } = await bench({
    ...scenario,
    variants: {
      own: { listen: null, consumers: { command: null, reports: null } },
      exits: {},
      idles: { consumers: { command: idle } },
    },
  });
  const [own, exits, idles] = result.variants.map(({ rounds }) => rounds[0]);
  for (const round of [own, exits]) {
    expect(causesOf(round)).toEqual({ "queue-deleted": round.metrics.lost });
    expect([round.metrics.undrained, round.conditions.disconnects, round.faults[0].queue]).toEqual([0, 0, "orders"]);
  }
  expect([own.metrics.lost >= 15, own.metrics.completed > 10, exits.restarts[0].fault]).toEqual([true, true, 0]);
  expect([code, diagnosisOf(idles, "never-resubscribed")]).toEqual([
    3,
    expect.stringContaining('"orders" was deleted'),
  ]);
});
