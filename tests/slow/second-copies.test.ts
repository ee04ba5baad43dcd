import { expect, test } from "bun:test";
import { extrasOf } from "../../src/broker/setup.ts";
import { groupsOf, pipeline, service } from "../support/services.ts";
import { sharedBroker } from "../support/shared-broker.ts";

const shared = sharedBroker(extrasOf({ managed: true }));

const toQueue = (name) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": name });
const TO_BOTH = { "x-dead-letter-exchange": "both" };

/** Two subscribers of one exchange, and a queue that dead-letters by `wait` after a moment. */
function subscribers(first, second, { wait = TO_BOTH, own = {}, head } = {}) {
  return pipeline(["first"], [...head ? [head] : [], first, second], {
    topology: {
      exchanges: [{ name: "both", type: "fanout" }],
      queues: [
        { name: "first", arguments: own },
        { name: "second" },
        { name: "wait", arguments: { "x-message-ttl": 50, ...wait } },
        ...head ? [{ name: "head" }] : [],
      ],
      bindings: ["first", "second"].map((destination) => ({ source: "both", destination })),
    },
    producers: head ? { keys: ["head"] } : { exchange: "both", keys: [""] },
    claims: ["duplicated", "lost"].map((metric) => ({ says: `Nothing is ${metric}`, metric, is: 0 })),
  });
}

const VIA_WAIT = { retries: [3], retryTo: ["", "wait"] };
const AGAIN = "and routed to second a second time";
const head = service("head", { next: "any", through: "both" });

test.each([
  [
    "a retry through a wait queue",
    VIA_WAIT,
    {},
    `published again by consumer 0 (first), then expired in wait, ${AGAIN} by the exchange "both"`,
  ],
  [
    "a retry straight to the exchange",
    { retries: [3], retryTo: ["both", ""] },
    {},
    `published again by consumer 0 (first), ${AGAIN} by the exchange "both"`,
  ],
  [
    "a rejection in the middle of a pipeline",
    { rejectsOnce: [3] },
    { own: toQueue("wait"), head },
    `rejected in first, then expired in wait, ${AGAIN} by the exchange "both"`,
  ],
  ["a dead letter", { rejects: [3] }, { own: toQueue("second") }, `rejected in first, ${AGAIN}`],
  [
    "a message that is passed on unchanged",
    { retries: [3], retryTo: ["", "second"] },
    {},
    `published again by consumer 0 (first), ${AGAIN}`,
  ],
])("%s makes the other subscriber work twice, unless that is idempotent", async (_, plan, routes, cause) => {
  const first = service("first", plan);
  const run = await shared.run(subscribers(first, service("second"), routes));
  const groups = groupsOf(run.round);
  expect([run.code, run.metrics, groups]).toMatchObject([1, { lost: 0, duplicated: 2, unexpected: 0 }, {
    first: { duplicated: 0 },
    second: { duplicated: 2 },
  }]);
  expect(run.round.causes.filter(({ fate }) => fate === "duplicated")).toMatchObject([
    { code: "second-copy", queue: "second", count: 2, cause },
  ]);
  for (const { completed, expected } of Object.values(groups)) expect(completed).toBeLessThanOrEqual(expected);

  const careful = await shared.run(subscribers(first, service("second", { table: "b", marks: true }), routes));
  expect([careful.code, careful.metrics]).toMatchObject([0, { lost: 0, duplicated: 0 }]);
});

test("a verify for each group shows the same duplicates, and leaves nothing in doubt", async () => {
  const run = await shared.run(
    subscribers(service("first", { ...VIA_WAIT, table: "a" }), service("second", { table: "b" })),
  );
  expect([run.round.conditions.unattributed, run.result.claims.slice(0, 2)]).toMatchObject([0, [
    { verdict: "fails", evidence: expect.stringContaining(`expired in wait, ${AGAIN}`) },
    { verdict: "holds" },
  ]]);
  expect(groupsOf(run.round).second).toMatchObject({ expected: 20, completed: 20, duplicated: 2 });
});

test("the other subscriber's copy does not hide a retry that is dropped", async () => {
  const run = await shared.run(subscribers(service("first", { ...VIA_WAIT, drops: [3] }), service("second")));
  expect(groupsOf(run.round)).toMatchObject({ first: { lost: 2 }, second: { lost: 0, duplicated: 2 } });
});

test.each([
  ["a retry through a wait queue of its own", VIA_WAIT],
  ["a new message about the same order", { next: "second" }],
])("%s is no duplicate", async (_, plan) => {
  const run = await shared.run(subscribers(service("first", plan), service("second"), { wait: toQueue("first") }));
  expect([run.code, run.metrics]).toMatchObject([0, { completed: 40, duplicated: 0, deadLettered: 0 }]);
});

test("a retry that another service sends back is neither lost nor a duplicate", async () => {
  const worker = service("jobs", { retries: [3], retryTo: ["", "later"], mute: true }, { reports: "ack" });
  const timer = service("later", { archive: "jobs", mute: true }, { reports: "ack" });
  const { metrics } = await shared.run(pipeline(["jobs", "later"], [worker, timer]));
  expect(metrics).toMatchObject({ completed: 20, lost: 0, duplicated: 0 });
});
