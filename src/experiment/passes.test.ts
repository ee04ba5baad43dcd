import { expect, test } from "bun:test";
import { planOf } from "../scenario/load.ts";
import { Passes } from "./passes.ts";

/** Passes of 10 s each, with a verdict open until there have been `needed`. */
function played(rounds, budget, needed) {
  let now = 0;
  const passes = new Passes({ rounds, budget }, 0, () => now);
  while (passes.next(passes.begun < needed)) now += 10_000;
  return [passes.begun, passes.endedBy];
}

test.each([
  [4, 1, 9, [4, null]],
  ["auto", 1e9, 1, [3, "verdicts"]],
  ["auto", 1e9, 7, [7, "verdicts"]],
  ["auto", 55_000, 7, [5, "budget"]],
  ["auto", 1, 7, [1, "budget"]],
  ["auto", 1e9, 500, [100, "limit"]],
])("rounds %p within %p ms, of which %p decide, end as %j", (rounds, budget, needed, end) => {
  expect(played(rounds, budget, needed)).toEqual(end);
});

test("a claim on a measurement, and --against, make the rounds auto unless the scenario says", () => {
  const claims = [{ says: "Fast", metric: "latency.p50", below: "1s" }];
  const rounds = (scenario, flags) => planOf({ pattern: "hello", ...scenario }, flags).rounds;
  expect([rounds({ claims }), rounds({}, { gatedBy: "checkout" }), rounds({ claims, rounds: 2 }), rounds({})]).toEqual([
    "auto",
    "auto",
    2,
    1,
  ]);
});
