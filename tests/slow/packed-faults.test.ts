import { expect, test } from "bun:test";
import { bench, processesOf } from "../support/harrier.ts";
import { expectBalanced } from "../support/shared-broker.ts";

test(
  "packed clients come through faults on processes, on one connection and on the broker with nothing lost",
  async () => {
    const run = await bench({
      pattern: "work-queue",
      duration: "4s",
      drain: "2m",
      queue: { count: 10 },
      producers: { count: 60, perProcess: 30, rate: 300, resend: true },
      consumers: { count: 3, perProcess: 20, work: "20ms" },
      faults: [
        { action: "disconnect", target: "consumer", index: 3, at: "300ms", downtime: "500ms" },
        { action: "kill", target: "consumer", index: 4, at: "500ms", downtime: "100ms" },
        { action: "freeze", target: "consumer", index: 25, at: "600ms", downtime: "300ms" },
        { action: "stop", target: "producer", index: 0, at: "1s", downtime: "100ms" },
        { action: "kill", target: "broker", at: "3s", downtime: "100ms" },
      ],
    });
    expectBalanced(run.metrics);
    expect(run.metrics).toMatchObject({ published: 1200, lost: 0, undrained: 0, unexpected: 0 });
    expect(run.round.faults.toSorted((a, b) => a.entry - b.entry).map(({ index, clients }) => [index, clients]))
      .toEqual([[3, 1], [0, 20], [20, 10], [0, 30], [null, 1]]);
    expect([run.round.conditions.disconnects, processesOf(run)]).toEqual([0, []]);
  },
  300_000,
);
