import { expect, test } from "bun:test";
import { strayEventIn } from "./stray-event.ts";

const [READ, WRITE] = [{ kind: "request", change: "none" }, { kind: "request", change: "lasting" }];
const request = (steps, status, struckAfter = 1) => ({
  steps: [{ kind: "call" }, ...steps, { kind: "answer", answer: { status, accepts: status < 300 } }],
  struckAfter,
});
const delivery = ({ queue = "placed", predatesHarm = true, ...more } = {}) => (
  { steps: [{ kind: "deliver" }], struckAfter: null, origin: { queue, predatesHarm }, ...more }
);
/** Stands for a write that is no step. */
const UNSEEN = { kind: "none" };
const LATE = { predatesHarm: false };

test.each([
  ["published before the harm", [WRITE], [delivery()], true],
  ["published before the harm, and delivered after a notice", [WRITE], [delivery(LATE), delivery()], true],
  ["delivered again", [WRITE], [delivery({ redelivered: true })], true],
  ["of an API whose work is out of sight", [READ, UNSEEN], [delivery()], true],
  ["of such an API, whose consumer was killed too", [UNSEEN], [delivery({ orphaned: true })], false],
  ["published after the harm", [WRITE], [delivery(LATE)], false],
  ["in a queue that only failures reach", [WRITE], [delivery({ queue: "failed" })], undefined],
  ["in a queue that is ignored", [WRITE], [delivery({ queue: "log" })], undefined],
  ["of an API that only reads", [READ], [delivery()], undefined],
  ["that no consumer got", [WRITE], [], undefined],
])("a failed request's message %s", (_, steps, deliveries, isCertain) => {
  const usual = [request(steps, 201, null), delivery(), delivery({ queue: "log" })];
  const found = strayEventIn([request(steps, 500), ...deliveries], usual, {
    isIgnored: (queue) => queue === "log",
    hasUnseenWrites: steps.includes(UNSEEN),
  });
  expect(found).toEqual(isCertain === undefined ? undefined : { queue: "placed", isCertain });
});

test("a message is the event for certain only if all of the usual messages were published before the harm", () => {
  const PUBLISH = { kind: "publish" };
  const relayed = { steps: [PUBLISH], struckAfter: null };
  const isCertain = (steps, struckAfter, usual) =>
    strayEventIn([request(steps, 500, struckAfter), delivery()], [...usual, delivery()], { isIgnored: () => false })
      .isCertain;
  const twice = [request([WRITE, PUBLISH, PUBLISH], 201, null)];
  expect([
    isCertain([WRITE, PUBLISH, PUBLISH], 4, twice),
    isCertain([WRITE, PUBLISH, PUBLISH], 3, twice),
    isCertain([WRITE, PUBLISH, { ...PUBLISH, dropped: true }], 4, twice),
    isCertain([PUBLISH, WRITE], 3, [request([PUBLISH, WRITE], 201, null), relayed]),
    isCertain([PUBLISH, WRITE], 3, [request([PUBLISH, WRITE], 500, 3)]),
  ]).toEqual([true, false, false, false, false]);
});

test("neither an accepted request nor an undisturbed one has a stray event", () => {
  const usual = [request([WRITE], 201, null), delivery()];
  const found = [request([WRITE], 201), request([WRITE], 500, null)]
    .map((visit) => strayEventIn([visit, delivery()], usual, { isIgnored: () => false }));
  expect(found).toEqual([undefined, undefined]);
});
