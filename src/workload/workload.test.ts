import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { unfitness } from "../experiment/preflight.ts";
import { loadPlans, planOf } from "../scenario/load.ts";
import { sum } from "../support/sum.ts";
import { ignoredArguments, retryDelay } from "../topology/queue-rules.ts";
import { matchesTopic } from "../topology/topic.ts";
import { fib, quickFib } from "./fib.ts";
import { Oracle } from "./oracle.ts";
import { workloadOf } from "./patterns.ts";
import { isSafeAgainst } from "./safety.ts";
import { GroupSchedule, Schedule } from "./schedule.ts";
import { scoped } from "./scope.ts";

const SEEDED = { seed: 1 };
const BASE = planOf({ pattern: "hello" }).variants[0].settings;
const upTo = (count) => [...Array(count).keys()];

test.each([
  ["*.orange.*", "quick.orange.fox", true],
  ["*.orange.*", "quick.orange.new.rabbit", false],
  ["lazy.#", "lazy", true],
  ["#", "", true],
  ["*", "", false],
  ["a.*", "a.", true],
  ["#.a.#.b", "a.a.c.b", true],
  ["a*", "ab", false],
])("the binding %j on the key %j gives %p", (binding, key, matches) => {
  expect(matchesTopic(binding, key)).toBe(matches);
});

test("totals by arithmetic equal totals message by message", () => {
  const keys = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 7 });
  fc.assert(
    fc.property(keys, fc.nat(40), (keys, count) => {
      const subscriptions = { x: { bindings: ["a"] }, y: { bindings: ["a", "b"] } };
      const oracle = new Oracle(workloadOf({ ...BASE, pattern: "routing", keys, subscriptions }));
      const sent = upTo(count).map((n) => keys[n % keys.length]);
      const withKey = (key) => sent.filter((each) => each === key).length;
      const [routes] = oracle.routes;
      const numbers = upTo(count).flatMap((n) => routes.queuesOf(n).map((queue) => routes.delivery(queue, n)));
      expect(numbers).toEqual(upTo(routes.deliveries(count)));
      expect(oracle.expected([count])).toEqual([withKey("a"), withKey("a") + withKey("b")]);
      expect(routes.deliveries(count)).toBe(2 * withKey("a") + withKey("b"));
      expect(routes.unroutable(count)).toBe(withKey("c"));
    }),
    SEEDED,
  );
});

test("the producers' schedules interleave into one even sequence of the exact total", () => {
  const whole = (max) => fc.integer({ min: 1, max });
  fc.assert(
    fc.property(whole(7), whole(300), whole(3000), (count, rate, duration) => {
      const settings = { ...BASE, duration, producers: { ...BASE.producers, count, rate } };
      const schedules = upTo(count).map((producer) =>
        new Schedule(new GroupSchedule(workloadOf(settings).producers[0], duration, 1), producer)
      );
      const due = schedules.flatMap((each) => upTo(each.quota).map((n) => each.dueAt(n))).sort((a, b) => a - b);
      expect(due).toHaveLength(Math.ceil(duration * rate / 1000));
      expect(Math.max(...due.map((time, n) => Math.abs(time - n * 1000 / rate)))).toBeLessThan(1e-6);
      expect(sum(schedules.map((each) => each.dueBy(duration / 2 + 1e-5)))).toBe(
        due.filter((time) => time <= duration / 2 + 1e-5).length,
      );
      const [exact] = workloadOf({ ...settings, duration: undefined, messages: duration }).producers;
      expect(sum(upTo(count).map((producer) => new Schedule(new GroupSchedule(exact, undefined, 1), producer).quota)))
        .toBe(duration);
    }),
    SEEDED,
  );
});

test("both ways to a Fibonacci number agree", () => {
  expect(upTo(21).map(fib)).toEqual(upTo(21).map(quickFib));
  expect(quickFib(30)).toBe(832_040);
});

const workloadFor = (scenario) => workloadOf(planOf({ pattern: "hello", ...scenario }).variants[0].settings);
const queueFor = (type, given) => workloadFor({ queue: { type, arguments: given } }).topology.queues[0];

test("on a user's broker, nothing that a built-in declares is a transient named queue", async () => {
  const plans = (await loadPlans(["all"])).filter((plan) => !unfitness(plan, { urls: ["amqp://localhost"] }));
  const temporary = { pattern: "pub-sub", subscriptions: { a: {} }, queue: { temporary: true, durable: false } };
  const workloads = [
    ...plans.flatMap(({ variants }) => variants.map(({ settings }) => workloadOf(settings))),
    workloadFor(temporary),
  ];
  const queues = workloads.flatMap((workload) => scoped(workload, "harrier.x", 60_000).topology.queues);
  expect(queues.filter(({ name }) => name.endsWith("anchor"))).not.toBeEmpty();
  expect(queues.filter(({ durable, temporary }) => !durable && !temporary)).toEqual([]);
});

test.each([
  ["classic", { "x-consumer-timeout": 5 }, "3.10.8", ["x-consumer-timeout"]],
  ["classic", { "x-consumer-timeout": 5 }, "3.13.0-rc.1", []],
  ["classic", { "x-consumer-timeout": 5 }, "4.3.6", ["x-consumer-timeout"]],
  ["quorum", { "x-consumer-timeout": 5, "x-delayed-retry-min": 5 }, "4.2.5", ["x-delayed-retry-min"]],
  ["quorum", { "x-overflow": "reject-publish-dlx" }, "4.2.5", ["x-overflow: reject-publish-dlx"]],
  ["classic", { "x-delivery-limit": 3, "x-message-deduplication": true }, "4.2.5", ["x-delivery-limit"]],
])("a %s queue with %j on %s ignores %j", (type, given, version, ignored) => {
  expect(ignoredArguments(queueFor(type, given), version)).toEqual(ignored);
});

test("delayed retry holds messages back on 4.3, for longer with each return, and for all that is known under a policy", () => {
  const delayed = queueFor("quorum", {
    "x-delayed-retry-type": "all",
    "x-delayed-retry-min": 400,
    "x-delayed-retry-max": 1000,
  });
  expect([0, 1, 2, 9].map((returns) => retryDelay(delayed, "4.3.6", returns, false))).toEqual([0, 400, 800, 1000]);
  expect(retryDelay(delayed, "4.2.5", 1, true)).toBe(0);
  expect([true, false].map((unseen) => retryDelay(queueFor("quorum", {}), "4.3.6", 1, unseen))).toEqual([Infinity, 0]);
  expect(retryDelay(queueFor("classic", {}), "4.3.6", 1, true)).toBe(0);
});

test.each([
  [true, "kill", "4.2.5", { queue: { type: "quorum" } }],
  [false, "kill", "3.10.8", {}],
  [true, "kill", "3.10.8", { producers: { mandatory: true } }],
  [true, "delay", "3.10.8", {}],
  [false, "partition", "3.10.8", { queue: { policy: { "ha-mode": "all" } } }],
  [true, "partition", "3.10.8", {
    queue: { policy: { "ha-mode": "all" } },
    broker: { config: { cluster_partition_handling: "pause_minority" } },
  }],
  [true, "power-cut", "3.10.8", { producers: { mandatory: true } }],
  [false, "power-cut", "4.2.5", { producers: { mandatory: true } }],
  [false, "power-cut", "4.2.5", { queue: { type: "stream" } }],
])("in a cluster it is %p that a %s of the leader is safe on %s with %j", (safe, action, version, scenario) => {
  expect(isSafeAgainst(workloadFor(scenario), { action, target: "leader" }, { version, nodes: 3 })).toBe(safe);
});
