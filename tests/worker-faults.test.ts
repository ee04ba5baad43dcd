import { expect, test } from "bun:test";
import { causesOf } from "./support/programs.ts";
import { roundsOf, sharedBroker } from "./support/shared-broker.ts";

const shared = sharedBroker();
const NO_LOSS = [{ says: "Nothing is lost", metric: "lost", is: 0 }];
/** At least two seconds of work, all of it published at once. */
const BUSY = { pattern: "work-queue", messages: 100, rounds: 1, consumers: { work: "20ms", prefetch: 5 } };
const hit = (action, target, more = {}) => ({ faults: [{ action, target, at: "500ms", ...more }] });

test("round robin deals equal numbers, and prefetch 1 does not", async () => {
  const run = await shared.run("round-robin", ["--rounds", "1", "--vary", "consumers.prefetch=unlimited,1"]);
  const [unlimited, one] = run.result.variants.map(({ rounds }) => rounds[0].metrics);
  expect(unlimited.dispatchSpread).toBe(0);
  expect(unlimited.imbalance).toBeGreaterThan(one.imbalance);
});

test("an orderly stop and a freeze of a consumer lose and repeat nothing", async () => {
  const run = await shared.run({
    ...BUSY,
    claims: NO_LOSS,
    variants: {
      stop: hit("stop", "consumer", { downtime: "300ms" }),
      stopNoAck: { ...hit("stop", "consumer"), consumers: { ack: false } },
      freeze: hit("freeze", "consumer", { downtime: "700ms" }),
    },
  });
  expect(run.code).toBe(0);
  const { stop, stopNoAck, freeze } = roundsOf(run);
  for (const { metrics } of [stop, stopNoAck, freeze]) expect(metrics).toMatchObject({ completed: 100, duplicated: 0 });
  expect(stop.metrics.outage).toBeGreaterThanOrEqual(300);
  expect(freeze.metrics.outage).toBeGreaterThanOrEqual(650);
  expect(freeze.workers).toHaveLength(2);
});

test("work that was done but not yet acknowledged is duplicated by a kill", async () => {
  const consumers = { work: "20ms", prefetch: 100, ackEvery: 100 };
  const { metrics, round } = await shared.run({ ...BUSY, consumers, ...hit("kill", "consumer", { at: "1s" }) });
  expect(metrics.duplicated).toBe(round.workers.find(({ role }) => role === "consumer").completed);
  expect(metrics).toMatchObject({ lost: 0, redelivered: 100 });
});

test("what a consumer that never returns leaves behind is undrained, not lost", async () => {
  const forever = (action) => hit(action, "consumer", { downtime: "forever" });
  const run = await shared.run({
    ...BUSY,
    claims: NO_LOSS,
    variants: {
      killed: forever("kill"),
      frozen: forever("freeze"),
      noAck: { ...forever("kill"), consumers: { ack: false } },
    },
  });
  const { killed, frozen, noAck } = roundsOf(run);
  for (const { metrics } of [killed, frozen]) {
    expect(metrics).toMatchObject({ lost: 0, outage: null });
    expect(metrics.undrained).toBeGreaterThan(0);
  }
  expect(noAck.metrics.undrained).toBe(0);
  expect(causesOf(killed)["no-consumer"]).toBe(killed.metrics.undrained);
  expect(run.result.claims.slice(0, 3).map(({ verdict }) => verdict)).toEqual([
    "inconclusive",
    "inconclusive",
    "fails",
  ]);
  expect(run.warnings).toContain("undrained");
});

test("replies that wait for a dead RPC client are undrained, not lost", async () => {
  const faults = [{ action: "kill", target: "producer", at: "published", downtime: "forever" }];
  const { metrics } = await shared.run({ pattern: "rpc", messages: 20, consumers: { start: "after-faults" }, faults });
  expect(metrics).toMatchObject({ completed: 0, lost: 0, undrained: 20 });
});

test("late consumers start when the faults are over, though publishing goes on", async () => {
  // The client can send its fifth call only once a server has answered one.
  const { metrics } = await shared.run({
    pattern: "rpc",
    messages: 20,
    producers: { window: 4 },
    rpc: { timeout: "60s" },
    consumers: { start: "after-faults" },
    ...hit("freeze", "producer", { at: "100ms", downtime: "50ms" }),
  });
  expect(metrics).toMatchObject({ completed: 20, timedOut: 0 });
});

test("a claim on speed does not hold on the survivors alone", async () => {
  const claims = [{ says: "Done within a minute", metric: "makespan", below: "1m" }];
  const { code } = await shared.run({
    ...BUSY,
    consumers: { work: "20ms", ack: false },
    ...hit("kill", "consumer"),
    claims,
  });
  expect(code).toBe(3);
});

test("a fault that never fires, or hits nothing, proves nothing", async () => {
  const run = await shared.run({
    pattern: "hello",
    messages: 10,
    rounds: 1,
    claims: NO_LOSS,
    variants: {
      never: hit("kill", "consumer", { at: "5m" }),
      idle: {
        faults: [
          { action: "freeze", target: "producer", at: "published", downtime: "2s" },
          { action: "kill", target: "consumer", at: "1500ms" },
        ],
      },
    },
  });
  expect(roundsOf(run).never.faults).toEqual([]);
  expect(roundsOf(run).idle.faults.at(-1)).toMatchObject({ action: "kill", struck: false });
  expect(run.result.claims.slice(0, 2).map(({ verdict }) => verdict)).toEqual(["inconclusive", "inconclusive"]);
  expect(run.warnings).toContain("fault-missed");
  expect(run.code).toBe(3);
});

test.each(["hello", "rpc"])("%s producers that are killed again and again send every message", async (pattern) => {
  const { code, metrics, round } = await shared.run({
    pattern,
    messages: 3000,
    producers: { count: 2, rate: 1500, resend: true },
    ...hit("kill", "producer", { at: "200ms", every: "300ms" }),
    claims: NO_LOSS,
  });
  expect(metrics).toMatchObject({ published: 3000, completed: 3000, unexpected: 0 });
  expect(round.workers.filter(({ role }) => role === "producer")).toHaveLength(2 + round.faults.length);
  expect(code).toBe(0);
});

test("a stall shows in the latency of every message that was due in it, even at the end", async () => {
  const scenario = { pattern: "hello", duration: "1500ms", producers: { rate: 1000 } };
  const { metrics } = await shared.run({ ...scenario, ...hit("freeze", "producer", { downtime: "1500ms" }) });
  expect(metrics.published).toBe(1500);
  // Two thirds of the messages were due between 0.5 s and 1.5 s, and none of those left before 2 s.
  expect(metrics["latency.p50"]).toBeGreaterThan(500);
  expect(metrics["sendLag.p50"]).toBeGreaterThan(500);
  expect(metrics["deliveryLatency.p50"]).toBeLessThan(metrics["latency.p50"]);
});
