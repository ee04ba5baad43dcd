import { expect, setDefaultTimeout, test } from "bun:test";
import { bench } from "../support/harrier.ts";
import { expectBalanced, roundsOf } from "../support/shared-broker.ts";

setDefaultTimeout(240_000);

test("the claim of no loss fails with each safety turned off, and holds through a stop and a freeze", async () => {
  const broker = (action, at, more = {}) => ({ action, target: "broker", at, ...more });
  const waiting = { messages: 200, consumers: { start: "after-faults" }, faults: [broker("kill", "published")] };
  const flowing = { duration: "1500ms", producers: { rate: 500 } };
  const run = await bench({
    pattern: "work-queue",
    rounds: 1,
    producers: { resend: true },
    claims: [{ says: "Nothing is lost", metric: "lost", is: 0 }],
    variants: {
      transient: { ...waiting, producers: { persistent: false } },
      // A smaller window can all be with the broker, unconfirmed, when the kill comes. This one fills the socket.
      noResend: { duration: "1s", producers: { resend: false, window: 200_000 }, faults: [broker("kill", "500ms")] },
      rpc: { ...waiting, pattern: "rpc", producers: { resend: false } },
      stop: { ...flowing, faults: [broker("stop", "500ms")] },
      freeze: { ...flowing, faults: [broker("freeze", "300ms", { downtime: "1s" })] },
    },
  });
  expect(run.result.claims.filter(({ implicit }) => !implicit).map(({ verdict }) => verdict)).toEqual([
    "fails",
    "fails",
    "holds",
    "holds",
    "holds",
  ]);
  expect(run.code).toBe(1);
  const rounds = roundsOf(run);
  for (const { metrics } of Object.values(rounds)) expectBalanced(metrics);
  expect(rounds.stop.metrics.published).toBe(750);
  expect(rounds.freeze.metrics.outage).toBeGreaterThan(900);
  expect(rounds.freeze.metrics["latency.max"]).toBeGreaterThan(900);
  expect(rounds.freeze.conditions.broker.peakMemory).toBeGreaterThan(10e6);
});
