import { Buffer } from "node:buffer";
import { expect, test } from "bun:test";
import { bench } from "./support/harrier.ts";
import { causesOf } from "./support/programs.ts";
import { startRelay } from "./support/relay.ts";
import { expectBalanced, sharedBroker } from "./support/shared-broker.ts";

const shared = sharedBroker();
const NO_ACK = { pattern: "hello", messages: 500, consumers: { ack: false } };

async function through(tamper, scenario) {
  const relay = await startRelay(shared.broker.address.port, tamper);
  const run = await bench(scenario, ["--url", relay.url]).finally(relay.close);
  expectBalanced(run.metrics);
  return run;
}

test("dropped, repeated and damaged deliveries are counted exactly", async () => {
  const { code, metrics, round } = await through((delivery, n) => {
    if ([0, 17, 18, 300, 499].includes(n)) return [];
    if (n === 5) return [delivery, delivery, delivery];
    if (n === 250) return [delivery, delivery];
    // The round's token, the sequence number, the checksum, and the last byte of the filler.
    if (n >= 100 && n < 104) delivery.body[[0, 8, 13, 99][n - 100]] ^= 1;
    return [delivery];
  }, NO_ACK);
  expect(code).toBe(1);
  // A damaged message never arrived either, so it is lost as well as corrupt.
  expect(metrics).toMatchObject({
    completed: 491,
    lost: 9,
    lostConfirmed: 9,
    duplicated: 3,
    corrupt: 4,
    unexpected: 0,
  });
  expect(round.lostSamples.map(({ id }) => Number(id.split("-")[2]))).toEqual([
    0,
    17,
    18,
    100,
    101,
    102,
    103,
    300,
    499,
  ]);
});

test("a delivery that is dropped but not acknowledged is not lost", async () => {
  const scenario = { pattern: "hello", messages: 200 };
  const { code, metrics } = await through((delivery, n) => [3, 50, 199].includes(n) ? [] : [delivery], scenario);
  expect(metrics).toMatchObject({ completed: 200, lost: 0, redelivered: 3, duplicated: 0, reordered: 0 });
  expect(code).toBe(0);
});

test("deliveries that overtake others are counted as reordered", async () => {
  const delayed = [];
  const { metrics } = await through((delivery, n) => {
    if (n === 10 || n === 11) return delayed.push(delivery) && [];
    return n === 20 ? [delivery, ...delayed] : [delivery];
  }, { ...NO_ACK, consumers: { ack: false, work: "0.1ms" } });
  expect(metrics).toMatchObject({ completed: 500, reordered: 2, lost: 0 });
});

test("a message in the wrong queue, or from another round, is unexpected", async () => {
  const scenario = {
    ...NO_ACK,
    pattern: "routing",
    keys: ["a", "b"],
    subscriptions: { a: { bindings: ["a"] }, b: { bindings: ["b"] } },
    consumers: { ack: false, work: "0.1ms" },
  };
  let stale;
  await through((delivery) => (stale ??= Buffer.from(delivery.body)) && [delivery], { ...NO_ACK, messages: 1 });
  const firstOf = [];
  let planted = 0;
  const { code, metrics, round } = await through((delivery) => {
    const parity = delivery.body.readUInt32LE(8) % 2;
    firstOf[parity] ??= Buffer.from(delivery.body);
    if (planted === 3 || !firstOf[1 - parity]) return [delivery];
    const extra = delivery.frames.map((frame) => Buffer.from(frame));
    (planted++ === 0 ? stale : firstOf[1 - parity]).copy(extra[2], 7);
    return [delivery, { frames: extra }];
  }, scenario);
  expect(metrics).toMatchObject({ completed: 500, unexpected: 3, corrupt: 0, duplicated: 0 });
  expect(causesOf(round)).toEqual({ foreign: 1, misrouted: 2 });
  expect(code).toBe(1);
});

test("a wrong RPC answer is corrupt, and a missing one lost", async () => {
  let replies = 0;
  const { metrics } = await through((delivery) => {
    if (delivery.body.toString() !== "55") return [delivery];
    if (++replies <= 2) delivery.body.write("56");
    return replies === 3 ? [] : replies === 4 ? [delivery, delivery] : [delivery];
  }, { pattern: "rpc", messages: 100 });
  expect(metrics).toMatchObject({ completed: 97, corrupt: 2, lost: 3, timedOut: 3, duplicated: 1 });
});

test("a connection lost with no fault is survived and reported", async () => {
  const relay = await startRelay(shared.broker.address.port, (delivery, n) => {
    if (n === 100) relay.cut();
    return [delivery];
  });
  const scenario = { pattern: "hello", messages: 400, producers: { rate: 400, resend: true } };
  const { metrics, warnings } = await bench(scenario, ["--url", relay.url]).finally(relay.close);
  expect(metrics).toMatchObject({ completed: 400, lost: 0 });
  expect(warnings).toContain("connection-lost");
});

test("refusals and drops by a length limit are counted and explained", async () => {
  const limited = (overflow) => ({ queue: { arguments: { "x-max-length": 30, "x-overflow": overflow } } });
  const { result, warnings } = await shared.run({
    pattern: "hello",
    messages: 100,
    rounds: 1,
    consumers: { start: "after-faults" },
    variants: { refuses: limited("reject-publish"), drops: limited("drop-head") },
  });
  const [refuses, drops] = result.variants.map(({ rounds }) => rounds[0].metrics);
  expect(refuses).toMatchObject({ confirmed: 30, nacked: 70, lost: 70, lostConfirmed: 0 });
  expect(drops).toMatchObject({ confirmed: 100, nacked: 0, lost: 70, lostConfirmed: 70 });
  expect(warnings).toContain("queue-rule");
});

test("a backlog left after the drain time is accounted for, and latency is called a floor", async () => {
  const scenario = {
    pattern: "work-queue",
    duration: "500ms",
    drain: "200ms",
    producers: { rate: 1000 },
    consumers: { work: "50ms" },
    claims: [{ says: "Fast", metric: "latency.p99", below: "60s" }],
  };
  const { code, metrics, round, warnings } = await shared.run(scenario);
  expect(metrics).toMatchObject({ published: 500, completed: 500, undrained: 0 });
  expect(round.conditions.rushed).toBeGreaterThan(300);
  expect(warnings).toEqual(expect.arrayContaining(["latency-lower-bound", "overload", "few-samples"]));
  expect(code).toBe(3);
});

test("the warm-up is accounted for but not measured", async () => {
  const scenario = { pattern: "hello", duration: "1s", warmup: "400ms", producers: { count: 3, rate: 100 } };
  const { metrics, round } = await shared.run(scenario);
  expect(metrics).toMatchObject({ published: 100, completed: 100 });
  expect(Object.values(round.histograms).map(({ samples }) => samples)).toEqual([60, 60, 60, 60]);
});

test("late RPC replies complete their calls, and are counted as timed out", async () => {
  const scenario = { pattern: "rpc", messages: 5, rpc: { timeout: "50ms" }, consumers: { work: "60ms" } };
  const { metrics, warnings } = await shared.run(scenario);
  expect(metrics).toMatchObject({ completed: 5, lost: 0, timedOut: 5 });
  expect(warnings).toContain("rpc-timeouts");
});
