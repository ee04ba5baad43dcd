import { expect, test } from "bun:test";
import { resultOf } from "../../tests/support/results.ts";
import { compareResults } from "./compare.ts";

const inPods = (clockError, p50) =>
  [0.999, 1, 1.001].map((factor) => ({
    "latency.p50": p50 * factor,
    conditions: { pods: { count: 2, lost: null, clockError } },
  }));

test.each([
  ["holds", 0.5, { below: "5ms" }],
  ["inconclusive", 1.5, { below: "5ms" }],
  ["inconclusive", 1.5, { above: "5ms" }],
  ["fails", 0.5, { above: "5ms" }],
  ["holds", 6, { below: "11ms" }],
])("a claim on 4 ms between hosts %s with clocks within %d ms: %j", (verdict, error, bound) => {
  const { claims: [claim] } = resultOf({ claims: [{ says: "Quick", metric: "latency.p50", ...bound }] }, {
    default: inPods(error, 4),
  });
  expect([claim.verdict, claim.evidence.includes("between two hosts")]).toEqual([verdict, verdict === "inconclusive"]);
});

test.each([["passed", 0.01, 4], ["inconclusive", 1, 4], ["inconclusive", 5, 4], ["inconclusive", 1, 5], [
  "regressed",
  1,
  40,
]])(
  "the gate has %s with clocks within %d ms, from 4 ms to %d",
  (verdict, error, p50) => {
    const [old, current] = [4, p50].map((each) =>
      resultOf({ gate: { metrics: ["latency.p50"] } }, { default: inPods(error, each) })
    );
    expect(compareResults(old, current, { allowChanges: false }).verdict).toBe(verdict);
  },
);
