import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { PodClock } from "./pod-clock.ts";

const delay = fc.integer({ min: 1, max: 20_000 }).map((us) => us / 1000);

test("the offset in force is within the stated error, under drift, uneven delays and a jump", async () => {
  const samples = fc.array(fc.array(fc.tuple(delay, delay), { minLength: 1, maxLength: 8 }), {
    minLength: 2,
    maxLength: 40,
  });
  await fc.assert(
    fc.property(fc.integer({ min: -450, max: 450 }), samples, fc.constantFrom(0, 3000), (ppm, rounds, jump) => {
      const clock = new PodClock();
      let [ours, worst, base] = [0, 0, 5000];
      const theirs = () => base + ours * (1 + ppm / 1e6);
      for (const [n, delays] of rounds.entries()) {
        if (n === 5) base += jump;
        const exchanges = delays.map(([there, back]) => {
          const asked = ours;
          ours += there;
          return { asked, now: theirs(), answered: ours += back };
        });
        if (n > 0) worst = Math.max(worst, Math.abs(theirs() + clock.offset - ours));
        clock.sample(exchanges);
        if (n === 0) clock.restart();
        ours += 500;
      }
      expect(worst).toBeLessThanOrEqual(clock.error + 1e-3);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a drift is told once the round is long enough, and does not add up in the error", () => {
  const clock = new PodClock();
  const drifts = Array.from({ length: 2000 }, (_, n) => {
    clock.sample([{ asked: n * 500, now: (n * 500 + 0.5) * 1.0002, answered: n * 500 + 1 }]);
    if (n === 0) clock.restart();
    return clock.drift;
  });
  expect([drifts[0], drifts[5], Math.round(drifts.at(-1))]).toEqual([null, null, 200]);
  expect(clock.error).toBeLessThan(0.7);
});
