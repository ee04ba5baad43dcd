import { expect, setDefaultTimeout, test } from "bun:test";
import { bench, harrier, scenarioFile } from "../support/harrier.ts";
import { roundsOf } from "../support/shared-broker.ts";
import { BILLING, SHOP, shopTopology } from "../support/shop.ts";

setDefaultTimeout(300_000);

test("at-least-once dead-lettering loses nothing through kills of the consumers and the broker", async () => {
  const { code, metrics } = await bench({
    ...SHOP,
    topology: shopTopology({ "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" }),
    queue: { type: "quorum" },
    producers: { ...SHOP.producers, rate: 300, resend: true },
    consumers: [{ ...BILLING, work: "5ms" }],
    faults: [{ action: "kill", target: "consumer", at: "400ms", every: "700ms" }, {
      action: "kill",
      target: "broker",
      at: "1500ms",
    }],
  });
  expect([code, metrics]).toMatchObject([0, { completed: 900, parked: 100, lost: 0, undrained: 0 }]);
});

test("a stream loses nothing through a broker kill, with mandatory and resend", async () => {
  const { metrics } = await bench({
    pattern: "hello",
    messages: 200,
    queue: { type: "stream" },
    consumers: { count: 2, work: "6ms" },
    producers: { rate: 200, resend: true, mandatory: true },
    faults: [{ action: "kill", target: "broker", at: "500ms" }],
  });
  // On 3.10 a stream can stop confirming after a kill, which leaves the rest undrained.
  expect([metrics.lost, metrics.completed + metrics.undrained]).toEqual([0, 400]);
  expect(metrics.completed).toBeGreaterThan(0);
});

test("a consumer timeout is survived and counted, under a broker setting that is varied", async () => {
  const run = await bench({
    pattern: "hello",
    messages: 20,
    rounds: 1,
    consumers: { work: "100ms" },
    // From 4.3 the messages of a classic queue no longer time out.
    broker: { version: "3.10", config: { channel_tick_interval: 100 }, plugins: ["rabbitmq_shovel"] },
    vary: { "broker.config.consumer_timeout": [500, 60_000] },
  });
  const rounds = Object.values(roundsOf(run));
  expect([run.code, rounds.map(({ metrics }) => [metrics.completed, metrics.consumerTimeouts > 0])]).toEqual([0, [[
    20,
    true,
  ], [20, false]]]);
  expect(run.warnings).toContain("consumer-timeout");
  expect(run.warnings).not.toContain("connection-lost");
});

test.each([["broker.plugins=[rabbitmq_absent]", "no plugin rabbitmq_absent"], [
  "broker.config.heartbeet=3",
  "no setting with that name",
]])(
  "%s is bad input",
  async (setting, cause) => {
    expect(await harrier(["run", "hello", "--broker", "local", "--set", setting])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  },
);

test("size finds 4 consumers for 17.5 messages a second of 200 ms", async () => {
  const claims = [{ says: "Fast enough", metric: "latency.p90", below: "450ms" }];
  const scenario = {
    pattern: "work-queue",
    duration: "3s",
    drain: "700ms",
    producers: { rate: 17.5 },
    consumers: { work: "200ms" },
    claims,
  };
  const { code, stdout } = await harrier(["size", scenarioFile(scenario), "--least", "consumers.count", "--json"]);
  const { size } = JSON.parse(stdout);
  expect([code, size.value, size.steps.slice(0, 4).map(({ verdict }) => verdict === "holds")]).toEqual([0, 4, [
    false,
    false,
    false,
    true,
  ]]);
});

test.each([
  ["dead-lettering", "topology.queues.orders.arguments={}"],
  ["retry-with-delay", "topology.queues.tasks.arguments={}"],
  ["poison-message", "consumers.fail.times=2"],
  ["overflow", "producers.resend=false"],
  ["priorities", "queue.arguments={}"],
  ["streams", "queue.type=classic"],
])("%s holds, and fails with %s", async (name, safetyOff) => {
  // One round can fail a claim, unless that is on a ratio.
  const rounds = name === "priorities" ? [] : ["--rounds", "1"];
  const [sound, unsafe] = [await bench(name), await bench(name, ["--set", safetyOff, ...rounds])];
  expect([sound.code, unsafe.code]).toEqual([0, 1]);
});
