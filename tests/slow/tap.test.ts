import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "bun:test";
import { extrasOf } from "../../src/broker/setup.ts";
import { bench, runFolder } from "../support/harrier.ts";
import { causesOf } from "../support/programs.ts";
import { diagnosisOf, pipeline, sender, service } from "../support/services.ts";
import { sharedBroker } from "../support/shared-broker.ts";
import { onSeries, SERIES } from "../support/versions.ts";

const killed = (more) => ({
  producers: { keys: ["jobs"], rate: 20 },
  faults: [{ action: "kill", target: "consumer", at: "300ms", ...more }],
  claims: [{ says: "Nothing is lost", metric: "lost", is: 0 }],
});
const sent = (plan, queues, more) =>
  pipeline(queues, queues.map((queue) => ({ queue })), {
    messages: undefined,
    duration: "30s",
    producers: sender(plan, more),
  });

describe.each(SERIES)("on %s", (version) => {
  const shared = sharedBroker({ ...extrasOf({ managed: true }), version });

  test("an ack takes effect at its commit, and never after a rollback", async () => {
    const early = service("jobs", { transacted: true, acksFirst: true, work: 0.04 });
    const run = await shared.run(pipeline(["jobs"], early, killed({ moment: "after-ack" })));
    expect([run.code, causesOf(run.round)]).toEqual([1, { "early-ack": 1 }]);
    const undone = await shared.run(
      pipeline(["jobs", "failed"], service("jobs", { transacted: true, rollsBack: [1], drops: [1] })),
    );
    expect([undone.metrics, undone.round.flows]).toMatchObject([{ completed: 18, lost: 2, parked: 0 }, []]);
  });

  test("a publish that is rolled back never reached the broker", async () => {
    const { metrics, round } = await shared.run(sent({ keys: ["jobs"], transacted: true, rollsBack: [4] }, ["jobs"]));
    expect([metrics, causesOf(round), round.diagnoses]).toMatchObject([{ confirmed: 19, lost: 1 }, {
      "never-published": 1,
    }, []]);
  });

  test.each([
    ["a CC header", { keys: ["a"], headers: { CC: ["b"] } }],
    ["a BCC header", { keys: ["a"], headers: { BCC: ["b"] } }],
    ["a second key", { keys: ["a", "b"] }],
  ])("the copy that %s makes is expected", async (_, plan) => {
    const { code, metrics } = await shared.run(sent(plan, ["a", "b"]));
    expect([code, metrics]).toMatchObject([0, { published: 20, expected: 40, completed: 40, unexpected: 0 }]);
  });

  test.each(["body.event", "header.event"])("ids past 2^53 stay apart in %s", async (id) => {
    const { code, metrics } = await shared.run(sent({ keys: ["jobs"], bigIds: true }, ["jobs"], { id }));
    expect([code, metrics]).toMatchObject([0, { completed: 20, duplicated: 0 }]);
  });

  test("what a service unbinds as it starts is unroutable, and not lost", async () => {
    const unbind = ["queue_unbind", { queue: "jobs", exchange: "shop", routing_key: "old" }];
    const { code, metrics } = await shared.run(pipeline(["jobs"], service("jobs", { atStart: [unbind] }), {
      topology: {
        exchanges: [{ name: "shop", type: "direct" }],
        queues: [{ name: "jobs" }],
        bindings: ["old", "new"].map((routing_key) => ({ source: "shop", destination: "jobs", routing_key })),
      },
      producers: { exchange: "shop", keys: ["old", "new"] },
    }));
    expect([code, metrics]).toMatchObject([0, { unroutable: 10, completed: 10, lost: 0 }]);
  });

  test("the broker's reason for closing a channel is in the reports", async () => {
    const run = await shared.run(pipeline(["jobs"], service("jobs", { acksTwice: [4] })));
    expect([run.metrics.lost, diagnosisOf(run.round, "channel-closed")]).toEqual([
      0,
      expect.stringMatching(/406 .*unknown delivery tag/),
    ]);
    for (const { cause } of run.round.causes) expect(cause).toContain("unknown delivery tag");
    expect(readFileSync(join(runFolder(run), "report.html"), "utf8")).toContain("unknown delivery tag");
  });

  test("a queue that expires is named as the cause", async () => {
    const back = { "x-message-ttl": 300, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs" };
    const { metrics, round } = await shared.run(
      pipeline([{ name: "wait", arguments: { ...back, "x-expires": 3000 } }, "jobs"], { queue: "jobs" }, {
        messages: 40,
        producers: { keys: ["wait"], rate: 10 },
      }),
    );
    expect(metrics.lost).toBeGreaterThan(0);
    // The broker nacks a message that it had routed to the queue just before it deleted that.
    const nacked = round.causes.filter(({ code }) => code === "refused").map(({ count }) => count);
    expect([[], [1]]).toContainEqual(nacked);
    expect(round.causes.filter(({ fate, code }) => fate === "lost" && code !== "refused")).toMatchObject([
      {
        code: "queue-expired",
        count: metrics.lost - nacked.length,
        cause: expect.stringContaining("x-expires of 3000"),
      },
    ]);
  });

  test("a frozen subscriber loses its temporary queue, which its settings do not guard against", async () => {
    const { code, metrics, round } = await shared.run({
      pattern: "pub-sub",
      subscriptions: { a: {} },
      queue: { temporary: true },
      duration: "6s",
      producers: { rate: 50 },
      consumers: { heartbeat: "1s" },
      faults: [{ action: "freeze", target: "consumer", at: "300ms", downtime: "5s" }],
    });
    expect(metrics.lost).toBeGreaterThan(metrics.nacked);
    expect([code, causesOf(round)]).toEqual([0, { "temporary-queue": metrics.lost }]);
  });
});

describe("on the default broker", () => {
  const shared = sharedBroker(extrasOf({ managed: true }));
  const quorum = (more) => [{ name: "jobs", arguments: { "x-queue-type": "quorum", ...more } }];

  test("a nack does not count towards the delivery limit, and the advice says so; a reject does", async () => {
    const nacks = await shared.run(pipeline(quorum({ "x-delivery-limit": 3 }), service("jobs", { nacks: [9] })));
    expect(diagnosisOf(nacks.round, "requeues-forever")).toMatch(/basic.nack.*limit of 3. Use basic.reject/);
    const rejects = await shared.run(pipeline(quorum({ "x-delivery-limit": 3 }), service("jobs", { requeues: [9] })));
    expect(causesOf(rejects.round)).toEqual({ "delivery-limit": 2 });
  });

  test("a consumer timeout, which 4.3 makes known by a cancel, is counted", async () => {
    // 4.3 sets its timer by the first delivery, and may miss a later one's timeout while the queue is idle.
    const { metrics } = await shared.run(
      pipeline(quorum({ "x-consumer-timeout": 1000 }), service("jobs", { holds: [0] }), { messages: 5, drain: "15s" }),
    );
    expect(metrics).toMatchObject({ completed: 5, consumerTimeouts: 1 });
  });

  test("a handler that acknowledges after an error is not told to acknowledge after the work", async () => {
    const { round } = await shared.run(pipeline(["jobs"], service("jobs", { fails: [7] }, { restart: "always" })));
    expect([causesOf(round), round.diagnoses]).toEqual([{ unreported: 2 }, []]);
  });

  test.each([
    ["marks a message as seen before its work", { marks: true }, { moment: "any" }, "skipped-redelivery"],
    ["acknowledges as it is stopped", { acksOnStop: true }, { action: "stop" }, "acked-on-stop"],
  ])("a handler that %s is named for that", async (_, plan, fault, cause) => {
    const slow = service("jobs", { ...plan, table: "effects", work: 3 });
    const { round } = await shared.run(
      pipeline(["jobs"], slow, { ...killed({ ...fault, at: "1500ms" }), messages: 2, drain: "4s" }),
    );
    expect([round.causes, round.diagnoses]).toMatchObject([[{ code: cause, count: 1, fault: 0 }], []]);
  });

  test("what a service purges is lost by that", async () => {
    const { round } = await shared.run(pipeline(["jobs"], service("jobs", { purges: [0] })));
    expect(causesOf(round)).toEqual({ "queue-emptied": 19 });
  });

  test("what expires once Harrier has stopped a service is not that service's loss", async () => {
    const queue = { name: "jobs", arguments: { "x-message-ttl": 1000 } };
    const { metrics, round } = await shared.run(pipeline([queue], service("jobs", { holds: [3], prefetch: 20 })));
    expect([metrics.lost, causesOf(round)]).toEqual([0, { stopped: 2 }]);
  });

  test("what a service rejects is parked, with the broker's own account of why", async () => {
    const jobs = { name: "jobs", arguments: { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed" } };
    const { metrics, round } = await shared.run(pipeline([jobs, "failed"], service("jobs", { rejects: [3] })));
    expect([metrics.parked, causesOf(round)]).toEqual([2, { "dead-lettered": 2 }]);
  });

  test("a cycle of dead-lettering is named", async () => {
    const to = (name, key) => ({
      name,
      arguments: { "x-message-ttl": 50, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": key },
    });
    const { round } = await shared.run(pipeline([to("a", "b"), to("b", "a")], []));
    expect(causesOf(round)).toEqual({ "dead-letter-cycle": 20 });
  });
});

test("while a classic queue's node is down, what 3.10 sends to the alternate exchange is parked", async () => {
  const { metrics } = await bench({
    pattern: "custom",
    duration: "2s",
    broker: { nodes: 3 },
    topology: {
      exchanges: [{ name: "shop", type: "direct", arguments: { "alternate-exchange": "spare" } }, {
        name: "spare",
        type: "fanout",
      }],
      queues: [{ name: "jobs" }, { name: "rest", arguments: { "x-queue-type": "quorum" } }],
      bindings: [{ source: "shop", destination: "jobs", routing_key: "k" }, { source: "spare", destination: "rest" }],
    },
    producers: { exchange: "shop", keys: ["k"], rate: 100, resend: true, mandatory: true, connectTo: 1 },
    consumers: { queue: "jobs", connectTo: 1 },
    faults: [{ action: "kill", target: "broker", index: 0, at: "500ms" }],
  }, onSeries("3.10"));
  expect(metrics).toMatchObject({ lost: 0, unexpected: 0, undrained: 0 });
  expect(metrics.parked).toBeGreaterThan(0);
}, 240_000);
