import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { refusal, scenarioFolder } from "../../../tests/support/scenarios.ts";
import { planOf } from "../load.ts";
import { savedSettingsSchema } from "../schema/written.ts";

const { load } = scenarioFolder();
const plan = (scenario, overrides) => planOf({ pattern: "hello", ...scenario }, overrides);
const each = ({ variants }, read) => variants.map(({ settings }) => read(settings));
const names = ({ variants }) => variants.map(({ name }) => name);
const pairs = ({ claims }) => claims.map(({ variant, relativeTo }) => [variant, relativeTo]);
const KILL = { action: "kill", target: "consumer", at: "1s" };
const CROSS = { variants: { a: {}, b: {} }, vary: { "consumers.prefetch": [1, 10] } };
const claim = (more) => ({ says: "x", metric: "makespan", below: 1, ...more });

test("the base gives way to the variant, that to the varied value, and all to --set", () => {
  const scenario = { consumers: { count: 2, prefetch: 3 }, variants: { a: {}, b: { consumers: { prefetch: 4 } } } };
  const read = (overrides) => each(plan(scenario, overrides), ({ consumers }) => [consumers.count, consumers.prefetch]);
  expect(read({})).toEqual([[2, 3], [2, 4]]);
  expect(read({ vary: ["consumers.prefetch=5"] })).toEqual([[2, 5], [2, 5]]);
  expect(read({ set: ["consumers={prefetch: 6}"] })).toEqual([[2, 6], [2, 6]]);
  expect(read({ vary: ["consumers={count: 7, prefetch: 5}"], set: ["consumers.prefetch=6"] })).toEqual([[7, 6], [
    7,
    6,
  ]]);
});

test("a variant replaces lists and arguments whole, while a flag reaches inside them", () => {
  const scenario = {
    faults: [KILL, KILL],
    queue: { arguments: { "x-a": 1 } },
    variants: { x: {}, y: { faults: [{ ...KILL, action: "stop" }], queue: { arguments: { "x-b": 2 } } } },
  };
  const set = ["faults.0.at=2s", "queue.arguments.x-c=3"];
  expect(each(plan(scenario, { set }), ({ faults, queue }) => [faults.map((f) => f.action + f.at), queue.arguments]))
    .toEqual([[["kill2000", "kill1000"], { "x-a": 1, "x-c": 3 }], [["stop2000"], { "x-b": 2, "x-c": 3 }]]);
});

test("an axis varies inside a list that --set gives", () => {
  const overrides = { set: [`faults=[${JSON.stringify(KILL)}]`], vary: ["faults[0].at=2s,published"] };
  expect(each(plan({}, overrides), ({ faults }) => faults[0].at)).toEqual([2000, "published"]);
});

test("messages and duration displace each other, and null removes an inherited key", () => {
  const scenario = { messages: 5, variants: { a: {}, b: { duration: "1s" } } };
  const read = (set) => each(plan(scenario, { set }), ({ messages, duration }) => [messages, duration]);
  expect(read([])).toEqual([[5, undefined], [undefined, 1000]]);
  expect(read(["messages=7"])).toEqual([[7, undefined], [7, undefined]]);
  const own = { consumers: { command: ["x"] }, variants: { a: {}, b: { consumers: { command: null } } } };
  expect(each(plan(own), ({ consumers }) => "command" in consumers)).toEqual([true, false]);
});

test("flags reach top-level keys, and runtime and image yield to a variant's own", () => {
  const scenario = {
    runtime: "deno",
    claims: [claim()],
    variants: { a: {}, b: { runtime: "deno", broker: { image: "b" } } },
  };
  const flagged = plan(scenario, {
    set: ["rounds=2", "claims=[]"],
    runtime: "bun",
    image: "i",
    seed: 0,
    tolerance: "5%",
  });
  expect(flagged).toMatchObject({ rounds: 2, claims: [], seed: 0, gate: { tolerance: 0.05 } });
  expect(each(flagged, ({ runtime, broker }) => [runtime, broker.image])).toEqual([["bun", "i"], ["deno", "b"]]);
  expect([plan({}), plan({}, { gatedBy: "baseline" }), plan(CROSS)].map(({ rounds }) => rounds)).toEqual([1, 6, 6]);
});

test("variants keep the file's order and are named for what varies", async () => {
  const numeric = await load("pattern: hello\nvariants:\n  100:\n  1:\n  1.0:");
  expect(names(numeric)).toEqual(["100", "1", "1.0"]);
  expect(names(planOf(JSON.parse(JSON.stringify(numeric.resolved))))).toEqual(["100", "1", "1.0"]);
  expect(plan(CROSS).variants[1]).toMatchObject({
    name: "a, consumers.prefetch=10",
    base: "a",
    varied: { "consumers.prefetch": "10" },
  });
  expect(names(plan({}, { vary: ["consumers.work=[4ms,2ms],1ms", "size=1KiB"] })))
    .toEqual(["consumers.work=[4ms, 2ms], size=1KiB", "consumers.work=1ms, size=1KiB"]);
});

test("a claim covers every match, each paired with the variant that differs only as named", () => {
  const [a1, a10, b1, b10] = names(plan(CROSS));
  const covered = (more) => pairs(plan({ ...CROSS, claims: [claim(more)] }));
  expect(covered({})).toEqual([a1, a10, b1, b10].map((name) => [name, undefined]));
  expect(covered({ variant: b1 })).toEqual([[b1, undefined]]);
  expect(covered({ variant: "b", relativeTo: "a" })).toEqual([[b1, a1], [b10, a10]]);
  expect(covered({ relativeTo: "consumers.prefetch=1" })).toEqual([[a10, a1], [b10, b1]]);
  expect(covered({ variant: "consumers.prefetch=10", relativeTo: a1 })).toEqual([[a10, a1], [b10, a1]]);
});

test("a bound is in the metric's unit", () => {
  const claims = [claim({ below: "1.5s" }), claim({ below: 20 }), claim({ metric: "throughput", below: "1_000/s" })];
  expect(plan({ claims }).claims.map(({ bound }) => bound)).toEqual([1500, 20, 1000]);
});

test("a flag replaces the file's axis and drops the claims on what vanished", () => {
  const scenario = {
    ...CROSS,
    claims: [claim({ says: "gone", variant: "consumers.prefetch=10" }), claim({ variant: "a" })],
  };
  for (const overrides of [{ set: ["consumers.prefetch=5"] }, { vary: ["consumers.prefetch=5"] }]) {
    const flagged = plan(scenario, overrides);
    expect(each(flagged, ({ consumers }) => consumers.prefetch)).toEqual([5, 5]);
    expect([flagged.droppedClaims, flagged.claims.length]).toEqual([["gone"], 1]);
  }
});

test.each([
  ["not both", { messages: 1, duration: "1s" }, {}],
  ["not both", { variants: { a: { messages: 1, duration: "1s" } } }, {}],
  ["not both", {}, { set: ["messages=1"], vary: ["duration=1s,2s"] }],
  ["is also given by --set size=1MB", {}, { set: ["size=1MB"], vary: ["size=20B,30B"] }],
  ['"size=20B" is given twice', {}, { vary: ["size=20B,20B"] }],
  ["cannot be varied", {}, { vary: ["rounds=1,2"] }],
  ["a variant cannot set it", { variants: { a: { rounds: 2 } } }, {}],
  ["expected a dotted path", { vary: { consumers: { count: [1, 2] } } }, {}],
  ["expected PATH=VALUE", {}, { set: ["size"] }],
  ["expected PATH=VALUE", {}, { set: ["__proto__.size=1MB"] }],
  ["faults is a list of 0", {}, { set: ["faults.1.at=1s"] }],
  ["size is a single value", {}, { set: ["size.x=1"] }],
  ["--rounds 101: rounds: must be from 1 to 100", {}, { rounds: 101 }],
  ["--vary queue.type=quorum", { queue: { durable: false } }, { vary: ["queue.type=quorum"] }],
  ['did you mean "slow"', { variants: { slow: {} }, claims: [claim({ variant: "slw" })] }, { set: ["size=1MB"] }],
  ["only with itself", { claims: [claim({ relativeTo: "default" })] }, {}],
  ["exactly one of", { claims: [claim({ above: 0 })] }, {}],
  ["plain ratio", { ...CROSS, claims: [claim({ below: "1s", relativeTo: "a" })] }, {}],
  ["cannot be gated", { gate: { metrics: ["published"] } }, {}],
])("refused: %s", async (cause, scenario, overrides) => {
  expect(await refusal(() => plan(scenario, overrides))).toContain(cause);
});

test("the resolved scenario loads to the same plan, and its settings pass as saved ones", async () => {
  const level = fc.record({
    size: fc.constantFrom("16B", "1.5 KiB"),
    consumers: fc.record(
      { prefetch: fc.constantFrom(1, "unlimited"), work: fc.constantFrom("1.1s", ["500us", "2ms"]) },
      { requiredKeys: [] },
    ),
    queue: fc.constantFrom({ type: "quorum" }, { arguments: { "x-max-length": 5 } }),
    faults: fc.constantFrom([KILL], [{ ...KILL, downtime: "forever" }, KILL]),
  }, { requiredKeys: [] });
  const length = fc.constantFrom({}, { messages: 9 }, { duration: "2m" });
  const layer = fc.tuple(level, length).map((parts) => Object.assign({}, ...parts));
  const scenarios = fc.tuple(layer, layer, layer, fc.boolean()).map(([base, first, second, varies]) => ({
    faults: [KILL],
    ...base,
    variants: [{ name: "10", ...first }, { name: "2", ...second }],
    vary: varies ? { "consumers.prefetch": [1, 10] } : {},
    claims: [claim({ relativeTo: "10" }), ...varies ? [claim({ variant: "consumers.prefetch=10" })] : []],
  }));
  const flags = fc.record({
    set: fc.subarray([
      "messages=1_000",
      "faults.0.at=published",
      "queue.arguments.x-a=1.50",
      "consumers.prefetch=7",
      "title=1.0",
    ]),
    vary: fc.subarray([
      "size=20B,1MB",
      "consumers.work=[1ms,2ms],0",
      "queue.arguments={x-b: 1},{}",
      "faults.0.action=kill,stop",
    ], { maxLength: 2 }),
    runtime: fc.constantFrom(undefined, "bun"),
  });
  await fc.assert(
    fc.asyncProperty(scenarios, flags, async (scenario, overrides) => {
      const {
        name: _name,
        folder: _folder,
        droppedClaims: _dropped,
        target: _target,
        overrides: _overrides,
        ...first
      } = plan(scenario, overrides);
      const again = await load(JSON.stringify(first.resolved));
      for (const key of Object.keys(first)) expect(again[key]).toEqual(first[key]);
      for (const { settings } of first.variants) {
        expect(savedSettingsSchema.parse(JSON.parse(JSON.stringify(settings)))).toEqual(settings);
        if (overrides.set.includes("faults.0.at=published")) expect(settings.faults[0].at).toBe("published");
        if (overrides.set.includes("queue.arguments.x-a=1.50")) expect(settings.queue.arguments["x-a"]).toBe(1.5);
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("--allow adds its host to whichever list a variant gets", () => {
  const allowed = (scenario, flags) =>
    each(plan(scenario, { allow: ["api.test"], ...flags }), ({ allow }) => allow.join(" "));
  const variants = { plain: {}, own: { allow: ["own.test"] } };
  expect(allowed({ allow: ["top.test"], variants })).toEqual(["top.test api.test", "own.test api.test"]);
  expect(allowed({}, { set: ["allow=[set.test]"] })).toEqual(["set.test api.test"]);
  expect(allowed({ vary: { allow: [["a.test"], []] } })).toEqual(["a.test api.test", "api.test"]);
});
