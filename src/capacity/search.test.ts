import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { seededRandom } from "../support/random.ts";
import { searchCapacity } from "./search.ts";

const rates = fc.integer({ min: 2, max: 200_000 });

test("a sharp limit is bracketed within 5%, from any guess", () =>
  fc.assert(
    fc.asyncProperty(rates, rates, async (limit, guess) => {
      const { rate, high } = await searchCapacity(guess, (rate) => Promise.resolve(rate <= limit));
      expect(rate).toBeLessThanOrEqual(limit);
      expect(high).toBeGreaterThan(limit);
      expect(high / rate).toBeLessThanOrEqual(1.05);
    }),
    { seed: 1 },
  ));

test("one unlucky step does not lower the answer much", () =>
  fc.assert(
    fc.asyncProperty(fc.nat(10), async (unlucky) => {
      let step = 0;
      const { rate } = await searchCapacity(600, (rate) => Promise.resolve(step++ !== unlucky && rate <= 1000));
      expect(rate).toBeGreaterThan(880);
    }),
    { seed: 1 },
  ));

test("a blurred limit gives a rate that passed every repeat and one that failed every repeat", async () => {
  for (let seed = 0; seed < 50; seed++) {
    const random = seededRandom([seed]);
    const tried = [];
    const { rate, high } = await searchCapacity(1000, (rate) => {
      tried.push([rate, rate <= 800 + random(400)]);
      return Promise.resolve(tried.at(-1)[1]);
    });
    const outcomesAt = (wanted) => tried.filter(([rate]) => rate === wanted).map(([, passed]) => passed);
    expect([outcomesAt(rate), outcomesAt(high)]).toEqual([[true, true, true], [false, false, false]]);
  }
});

test("when nothing passes there is no rate", async () => {
  expect(await searchCapacity(500, () => Promise.resolve(false))).toEqual({ rate: null, high: 1 });
});
