import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Flag, journalPath, JournalWriter, Kind } from "../history/journal.ts";
import { FATES } from "../result/stories.ts";
import { planOf } from "../scenario/load.ts";
import { sum } from "../support/sum.ts";
import { workloadOf } from "../workload/patterns.ts";
import { reconcile } from "./reconcile.ts";
import { PageFile, SendTimes } from "./reading/send-times.ts";

const START = 5000;
const DONE = Flag.arrived | Flag.worked | Flag.completed;

async function inFolder(use) {
  const folder = mkdtempSync(join(tmpdir(), "harrier-test-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Reconciles made-up journals, and adds the stories. Each journal ends in a torn record, as a kill can leave it. */
const account = (scenario, lives, { drained = [true], mostStories, ...more } = {}) =>
  inFolder(async (folder) => {
    const blank = { index: 0, life: 0, bornAt: -1, endedAt: null, usage: null, heldBack: 0 };
    const processes = lives.map((life) => ({
      ...blank,
      pack: life.index ?? 0,
      queue: life.role === "consumer" ? 0 : null,
      ...life,
    }));
    for (const life of processes) {
      const journal = new JournalWriter(journalPath(folder, life));
      for (const [time, kind, flags, sequence, extra = 0] of life.records.toSorted((a, b) => a[0] - b[0])) {
        journal.append(kind, flags, 0, sequence, START + time, extra);
      }
      journal.close();
      appendFileSync(journalPath(folder, life), Uint8Array.of(Kind.delivery, DONE, 0, 0, 0, 0, 0));
    }
    const history = {
      workload: workloadOf(planOf({ pattern: "hello", ...scenario }).variants[0].settings),
      brokerVersion: "3.10.8",
      token: 7,
      folder,
      start: START,
      elapsed: 3000,
      publishedAt: 1,
      halted: null,
      processes,
      faults: [],
      restarts: [],
      envelopes: [],
      effects: [],
      collected: null,
      nodes: [],
      lostLogs: [],
      impaired: null,
      machine: { cpu: null, cores: 1, broker: null },
      unproven: drained.map((proved) => proved ? null : { reason: "stalled", ms: 30_000 }),
      ...more,
    };
    const told = [];
    const keep = (stories) => Promise.resolve(void told.push(...stories));
    return { ...await reconcile(history, { keep, mostStories }), told };
  });

const producer = (count, ...more) => ({ role: "producer", records: [[0, Kind.published, 0, 0, count], ...more] });
const done = (time, sequence, flags = DONE, work = 0) => [time, Kind.delivery, flags, sequence, work];
const kill = (at, recoveredAt, more = {}) => (
  {
    action: "kill",
    target: "consumer",
    index: 0,
    life: 0,
    entry: 0,
    aim: null,
    queues: [0],
    clients: 1,
    at,
    downAt: at + 1,
    recoveredAt,
    ...more,
  }
);
const killBroker = (at, recoveredAt) =>
  kill(at, recoveredAt, { target: "broker", index: null, life: null, queues: [] });
const confirmed = (count, time = 1) => [time, Kind.confirmed, 0, 0, count];
const causesOf = ({ causes }) => causes.map(({ fate, code, fault, count }) => [fate, code, fault, count]);

test("every delivery is accounted for, whatever became of it", async () => {
  const fate = fc.record({
    confirmed: fc.boolean(),
    held: fc.boolean(),
    completions: fc.array(fc.tuple(fc.nat(2), fc.integer({ min: 1, max: 2000 })), { maxLength: 3 }),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(fate, { minLength: 1, maxLength: 40 }), fc.boolean(), async (fates, drained) => {
      const each = (records) => fates.flatMap((fate, n) => records(fate, n));
      const { metrics, timeline, told, causes } = await account({ messages: fates.length, consumers: { count: 3 } }, [
        producer(fates.length, ...each(({ confirmed }, n) => confirmed ? [[1, Kind.confirmed, 0, n, 1]] : [])),
        ...[0, 1, 2].map((index) => ({
          role: "consumer",
          index,
          records: each(({ completions }, n) =>
            completions.filter(([by]) => by === index).map(([, at]) => done(at, n))
          ),
        })),
        {
          role: "auditor",
          bornAt: 2500,
          records: each(({ held }, n) => held ? [done(2600, n, Flag.arrived | Flag.found)] : []),
        },
      ], { drained: [drained] });

      const firsts = fates.filter((fate) => fate.completions.length > 0)
        .map(({ completions }) => Math.min(...completions.map(([, at]) => at)));
      const lost = fates.filter(({ completions, held }) => drained && completions.length === 0 && !held);
      expect(metrics).toMatchObject({
        expected: fates.length,
        completed: firsts.length,
        lost: lost.length,
        lostConfirmed: lost.filter(({ confirmed }) => confirmed).length,
        undrained: fates.length - firsts.length - lost.length,
        duplicated: each(({ completions }) => completions.slice(1)).length,
        makespan: firsts.length > 0 ? Math.max(...firsts) : null,
        unexpected: 0,
      });
      for (const fate of FATES) {
        expect(told.filter((story) => story.fate === fate)).toHaveLength(metrics[fate]);
        expect(sum(causes.filter((each) => each.fate === fate).map(({ count }) => count))).toBe(metrics[fate]);
      }
      expect(timeline.backlog.at(-1)).toBe(fates.length - firsts.length);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("at a set rate latency counts from when a message was due", async () => {
  const { metrics } = await account({ duration: "1s", producers: { rate: 4 } }, [
    { role: "producer", records: [[0, Kind.published, 0, 0, 1], [900, Kind.published, 0, 1, 3]] },
    { role: "consumer", records: [done(1, 0), done(901, 1), done(901, 2), done(1001, 3)] },
  ]);
  expect(metrics["latency.max"]).toBeCloseTo(651, -0.5);
  expect(metrics["sendLag.max"]).toBeCloseTo(650, -0.5);
  expect(metrics["deliveryLatency.p50"]).toBeCloseTo(1, 1);
  expect(metrics).toMatchObject({ publishRate: 4, throughput: 3, completed: 4 });
});

test("a redelivery is timed from the death of its holder, and an outage from its fault", async () => {
  const { metrics, faults } = await account({ messages: 3 }, [
    producer(3),
    { role: "consumer", endedAt: 101, records: [done(10, 0), done(20, 1, Flag.arrived)] },
    { role: "consumer", life: 1, bornAt: 110, endedAt: 301, records: [] },
    { role: "consumer", life: 2, bornAt: 310, records: [done(500, 1, DONE | Flag.redelivered), done(2000, 2)] },
  ], { faults: [kill(100, 200), kill(300, 400, { life: 1 }), kill(2500, 2600, { life: 2 })] });
  expect(metrics["redeliveryDelay.max"]).toBeCloseTo(400, -0.5);
  expect(metrics).toMatchObject({ outage: 400, redelivered: 1 });
  expect(faults.map(({ struck, outage }) => [struck, outage])).toEqual([[true, 400], [true, 200], [false, null]]);
});

test("imbalance is the busiest consumer's work over the mean, idle ones included", async () => {
  const { metrics, timeline } = await account({ messages: 2, consumers: { count: 3, work: "1ms" } }, [
    producer(2),
    { role: "consumer", records: [done(50, 0, DONE, 50_000)] },
    { role: "consumer", index: 1, records: [done(10, 1, DONE, 10_000)] },
  ]);
  expect(metrics).toMatchObject({ imbalance: 2.5, dispatchSpread: 1 });
  expect(timeline.busy.map(({ share }) => share)).toEqual([[1, 1, 0.5], [0.5, 0, 0], [0, 0, 0]]);
});

test("send times come back from disk in any order", () =>
  inFolder((folder) => {
    const file = new PageFile(join(folder, "times"), 10_000);
    const [times, other] = [new SendTimes(file), new SendTimes(file)];
    for (let n = 0; n < 10_000; n++) [times, other].forEach((each, place) => each.push(n / 2 + place));
    fc.assert(fc.property(fc.nat(9999), (n) => times.at(n) === n / 2), { seed: 1, numRuns: 500 });
    expect(times.length).toBe(10_000);
    file.close();
  }));

test("an outage that never ended is unknown, and a fault long after a loss struck nothing", async () => {
  const lives = [producer(3), { role: "consumer", records: [done(10, 0), done(300, 1)] }];
  const { metrics, faults } = await account({ messages: 3 }, lives, { faults: [kill(100, 200), kill(2000, 2100)] });
  expect(metrics).toMatchObject({ lost: 1, outage: 200 });
  expect(faults.map(({ struck, outage }) => [struck, outage])).toEqual([[true, 200], [false, null]]);
  const unended = await account({ messages: 3 }, lives, { faults: [kill(100, 400)] });
  expect([unended.faults[0].struck, unended.metrics.outage]).toEqual([true, null]);
});

test("time spent frozen is not work, and throughput at a set rate never exceeds it", async () => {
  const { metrics } = await account({ messages: 2, producers: { rate: 1 }, consumers: { count: 2, work: "10ms" } }, [
    { role: "producer", records: [[0, Kind.published, 0, 0, 1], [1000, Kind.published, 0, 1, 1]] },
    { role: "consumer", records: [done(510, 0, DONE, 510_000)] },
    { role: "consumer", index: 1, records: [done(1010, 1, DONE, 10_000)] },
  ], { faults: [{ ...kill(5, 505), action: "freeze" }] });
  expect(metrics).toMatchObject({ imbalance: 1, throughput: 1, publishRate: 1 });
});

const NO_ACK = { messages: 10, consumers: { ack: false, work: "1ms" } };
const WORKED = Flag.worked | Flag.completed;

test("each kill is blamed for what its victim held or was being sent, and for nothing else", async () => {
  const found = await account(NO_ACK, [
    producer(10, confirmed(10)),
    { role: "consumer", endedAt: 101, records: [done(5, 1), done(6, 2, Flag.arrived)] },
    { role: "consumer", life: 1, bornAt: 150, endedAt: 301, records: [done(210, 5), done(220, 6, Flag.arrived)] },
    { role: "consumer", life: 2, bornAt: 350, records: [done(410, 8), done(420, 9)] },
  ], { faults: [kill(100, 200), kill(300, 400, { life: 1 })] });
  expect(found.told.map(({ id, code, fault }) => [id, code, fault])).toEqual([
    ["7-0-0", "unknown", null],
    ["7-0-2", "held-without-acks", 0],
    ["7-0-3", "sent-without-acks", 0],
    ["7-0-4", "sent-without-acks", 0],
    ["7-0-6", "held-without-acks", 1],
    ["7-0-7", "sent-without-acks", 1],
  ]);
  expect(found.told[1].cause).toBe("held by consumer 0, without acks, when that consumer was killed at 100 ms");
  expect(found.told[1].events.map(({ event }) => event)).toEqual(["sent", "confirmed", "arrived"]);
});

test("a fault is not blamed for a refusal, or for a message that was gone before it struck", async () => {
  const found = await account({ messages: 4, producers: { persistent: false } }, [
    producer(4, confirmed(3), [2, Kind.nacked, 0, 3, 1]),
    { role: "consumer", records: [done(10, 1)] },
  ], { faults: [killBroker(100, 900)] });
  expect(found.told.map(({ code, fault }) => [code, fault])).toEqual([["unknown", null], ["transient-message", 0], [
    "refused",
    null,
  ]]);
});

test("a nack from a queue that a fault is taking away is put down to that fault", async () => {
  const temporary = { pattern: "pub-sub", subscriptions: { a: {} }, queue: { temporary: true, durable: false } };
  const deletion = kill(100, 900, { action: "delete-queue", target: "broker", index: null, life: null });
  const codesOf = async (scenario, fault, endedAt) => {
    const lives = [
      producer(3, confirmed(1), [50, Kind.nacked, 0, 1, 1], [105, Kind.nacked, 0, 2, 1]),
      { role: "consumer", endedAt, records: [done(10, 0)] },
    ];
    return (await account({ messages: 3, ...scenario }, lives, { faults: [fault] })).told.map(({ code }) => code);
  };
  expect(await codesOf(temporary, kill(100, 900), 101)).toEqual(["refused", "temporary-queue"]);
  expect(await codesOf({}, deletion, null)).toEqual(["refused", "queue-deleted"]);
  expect(await codesOf({}, kill(100, 900), 101)).toEqual(["refused", "refused"]);
});

test("what a producer had unconfirmed when it was frozen for good is put down to that", async () => {
  const freeze = kill(5, null, { action: "freeze", target: "producer", queues: [] });
  const lives = [producer(3, confirmed(1)), { role: "consumer", records: [done(2, 0)] }];
  expect(causesOf(await account({ messages: 3 }, lives, { faults: [freeze] }))).toEqual([[
    "lost",
    "unconfirmed",
    0,
    2,
  ]]);
});

test("where a rule and a fault both fit, neither is chosen", async () => {
  const scenario = { messages: 5, queue: { arguments: { "x-max-length": 3 } } };
  const found = await account(scenario, [producer(5, confirmed(5))], { faults: [killBroker(100, 900)] });
  expect(causesOf(found)).toEqual([["lost", "not-recovered", 0, 3], ["lost", "uncertain", null, 2]]);
  expect(found.causes[1].cause).toMatch(/broker was killed.*; or dropped by the queue's x-max-length of 3/);
});

test.each([[20, "unknown"], [21, "delivery-limit"]])(
  "%d deliveries against the default limit of 20: %s",
  async (times, code) => {
    const records = Array.from({ length: times }, (_, n) => done(10 + n, 0, Flag.arrived | Flag.redelivered));
    const lives = [producer(1, confirmed(1)), { role: "consumer", records }];
    const found = await account({ messages: 1, queue: { type: "quorum" } }, lives, { brokerVersion: "4.0.5" });
    expect(causesOf(found)).toEqual([["lost", code, null, 1]]);
  },
);

test("a duplicate is put down to an ack that never counted, or to a resend", async () => {
  const found = await account({ messages: 2, producers: { resend: true } }, [
    { ...producer(2, confirmed(1)), endedAt: 51 },
    { role: "producer", life: 1, bornAt: 55, records: [[60, Kind.resent, 0, 1, 1]] },
    { role: "consumer", endedAt: 101, records: [done(10, 0), done(11, 1), done(70, 1)] },
    { role: "consumer", life: 1, bornAt: 110, records: [done(210, 0, DONE | Flag.redelivered)] },
  ], { faults: [kill(50, 60, { target: "producer", queues: [] }), kill(100, 200)] });
  expect(causesOf(found)).toEqual([["duplicated", "unacknowledged", 1, 1], ["duplicated", "resent", 0, 1]]);
});

test("stories past the limit are counted, and loss is kept before duplicates", async () => {
  const lives = [producer(4, confirmed(4)), { role: "consumer", records: [done(1, 0), done(2, 0), done(3, 0)] }];
  const { stories, told } = await account({ messages: 4 }, lives, { mostStories: 4 });
  expect([stories, told.map(({ fate }) => fate)]).toEqual([{ kept: 4, omitted: 1 }, [
    "lost",
    "lost",
    "lost",
    "duplicated",
  ]]);
});

test("a long story keeps its beginning and its end", async () => {
  const records = Array.from({ length: 500 }, (_, n) => done(10 + n, 0, Flag.arrived | Flag.redelivered));
  const { told: [story] } = await account({ messages: 1 }, [producer(1), { role: "consumer", records }]);
  expect([story.events.length, story.omitted, story.events[0].event, story.events.at(-1).at]).toEqual([
    64,
    437,
    "sent",
    509,
  ]);
});

test("a fault excuses only the disconnects that it could have caused", async () => {
  const lost = (time, heartbeat = 60_000) => [time, Kind.disconnected, 0, 0, heartbeat];
  const disconnects = async (records, ...faults) =>
    (await account({ messages: 1 }, [producer(1), { role: "consumer", records }], { faults })).conditions.disconnects;
  const freeze = (more) => kill(100, 1600, { action: "freeze", ...more });
  expect(await disconnects([lost(120)], killBroker(100, 900))).toBe(0);
  expect(await disconnects([lost(50), lost(120), lost(2000)], killBroker(100, 900))).toBe(2);
  expect(await disconnects([lost(1610)], freeze())).toBe(1);
  expect(await disconnects([lost(1610, 1000)], freeze())).toBe(0);
  expect(await disconnects([lost(1610, 1000)], freeze({ target: "producer", queues: [] }))).toBe(1);
});

test("a kill tests noAck only with a message in hand, and acks with any that are due", async () => {
  const missed = async (ack, at) => {
    const lives = [
      { role: "producer", records: [[0, Kind.published, 0, 0, 1], [1000, Kind.published, 0, 1, 1]] },
      { role: "consumer", endedAt: at + 1, records: [done(1, 0)] },
      { role: "consumer", life: 1, bornAt: at + 5, records: [done(Math.max(1001, at + 200), 1)] },
    ];
    const scenario = { messages: 2, producers: { rate: 1 }, consumers: { ack } };
    return (await account(scenario, lives, { faults: [kill(at, at + 200)] })).faults[0].missed;
  };
  expect(await missed(true, 900)).toBeNull();
  expect(await missed(true, 300)).toContain("no message was queued");
  expect(await missed(false, 900)).toBe("it had no message in hand");
});

test("rushed messages stay out of dispatchSpread", async () => {
  const rushed = [2, 3, 4].map((n) => done(20 + n, n, DONE | Flag.rushed));
  const { metrics, conditions } = await account({ messages: 5, consumers: { count: 2, work: "1ms" } }, [
    producer(5),
    { role: "consumer", records: [done(5, 0, Flag.arrived), done(10, 0, WORKED), ...rushed] },
    { role: "consumer", index: 1, records: [done(10, 1)] },
  ]);
  expect([metrics.dispatchSpread, conditions.rushed]).toEqual([0, 3]);
});

test("one message shows no rate, and a few are not squeezed into the duration", async () => {
  const rates = async (duration, times) => {
    const { metrics } = await account({ duration, producers: { rate: 0.5 } }, [
      { role: "producer", records: times.map((time, n) => [time, Kind.published, 0, n, 1]) },
      { role: "consumer", records: times.map((time, n) => done(time + 1, n)) },
    ]);
    return [metrics.publishRate, metrics.throughput];
  };
  expect(await rates("500ms", [0])).toEqual([null, null]);
  expect(await rates("2100ms", [0, 2000])).toEqual([0.5, 0.5]);
});

const CLUSTER = { broker: { nodes: 3 }, messages: 3 };
const up = (...changes) => ({ states: changes.map(([from, leader]) => ({ from, state: "up", leader })) });
const LANES = [up([0, true]), up([0, false]), up([0, false])];
const onNode = (node, more = {}) => ({
  ...killBroker(100, 900),
  index: node,
  node,
  held: node === 0 ? { leads: [0], copies: [0] } : { leads: [], copies: [] },
  ...more,
});
const sentAt = (...times) => ({
  role: "producer",
  records: times.flatMap((time, n) => [[time, Kind.published, 0, n, 1], [time + 1, Kind.confirmed, 0, n, 1]]),
});

test("a fault on a node is blamed only for a queue that the node had", async () => {
  const lives = [sentAt(0, 500, 1000), { role: "consumer", records: [done(5, 0), done(1005, 2)] }];
  const blame = async (node) => causesOf(await account(CLUSTER, lives, { nodes: LANES, faults: [onNode(node)] }));
  expect(await blame(0)).toEqual([["lost", "node-down", 0, 1]]);
  expect(await blame(1)).toEqual([["lost", "unknown", null, 1]]);
});

test("a partition is called a split brain only where two nodes led at once", async () => {
  const mirrored = { ...CLUSTER, queue: { policy: { "ha-mode": "all" } } };
  const lives = [sentAt(0, 500, 1000), { role: "consumer", records: [done(5, 0), done(1005, 2)] }];
  const blame = async (nodes) =>
    causesOf(await account(mirrored, lives, { nodes, faults: [onNode(0, { action: "partition" })] }));
  expect(await blame(LANES.with(1, up([0, false], [400, true], [800, false])))).toEqual([[
    "lost",
    "split-brain",
    0,
    1,
  ]]);
  expect(await blame(LANES)).toEqual([["lost", "unknown", null, 1]]);
});

test("a node's kill excuses a lost connection only while it lasts, and has an outage for each side", async () => {
  const consumer = (lostAt) => ({
    role: "consumer",
    records: [done(5, 0), done(700, 1), done(1005, 2), [lostAt, Kind.disconnected, 0, 1]],
  });
  const round = (lostAt) =>
    account(CLUSTER, [sentAt(0, 399, 1000), consumer(lostAt)], { nodes: LANES, faults: [onNode(0)] });
  expect([(await round(101)).conditions.disconnects, (await round(2000)).conditions.disconnects]).toEqual([0, 1]);
  expect((await round(101)).faults).toMatchObject([{ outage: 600, publisherOutage: 601 }]);
});

test("a returned message is not one that the broker confirmed", async () => {
  const lives = [producer(1, [1, Kind.returned, 0, 0, 1], confirmed(1, 2)), { role: "consumer", records: [] }];
  const { metrics } = await account({ messages: 1, producers: { mandatory: true } }, lives);
  expect(metrics).toMatchObject({ lost: 1, lostConfirmed: 0, returned: 1 });
});

test("between hosts a time below zero is not taken as zero, and a journal that is cut off makes nothing unexpected", async () => {
  const pods = { count: 2, lost: null, clockError: 4 };
  const lives = [{ ...producer(1), cutOff: true }, {
    role: "consumer",
    bornAt: -9,
    records: [done(-1, 0), done(5, 1)],
  }];
  const { metrics } = await account({ messages: 2 }, lives, { pods });
  expect(metrics).toMatchObject({ "latency.p50": 1.5, completed: 1, unexpected: 0 });
});

test("a broker kill is blamed for a stream's first moments, and for a dead letter on its way", async () => {
  const faults = [killBroker(100, 900)];
  const stream = await account({ messages: 2, queue: { type: "stream" } }, [
    sentAt(0, 905),
    { role: "consumer", records: [done(5, 0)] },
  ], { faults });
  expect(causesOf(stream)).toEqual([["lost", "not-yet-routable", 0, 1]]);
  const rejecting = {
    name: "jobs",
    arguments: { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed" },
  };
  const letter = await account(
    {
      pattern: "custom",
      messages: 1,
      topology: { queues: [rejecting, { name: "failed" }] },
      producers: { keys: ["jobs"] },
      consumers: { queue: "jobs" },
    },
    [sentAt(0), { role: "consumer", records: [done(98, 0, Flag.arrived), [99, Kind.rejected, 0, 0]] }],
    { faults, drained: [true, true] },
  );
  expect(causesOf(letter)).toEqual([["lost", "dead-letter-lost", 0, 1]]);
});

test("a delivery that no producer sent is named as such", async () => {
  const round = await account({ messages: 1 }, [sentAt(0), { role: "consumer", records: [done(5, 0), done(6, 1)] }]);
  expect(causesOf(round)).toEqual([["unexpected", "never-sent", null, 1]]);
});
