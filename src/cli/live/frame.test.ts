import { expect, test } from "bun:test";
import stringWidth from "string-width";
import { STARTING } from "../../round/context.ts";
import { frame, plainLine } from "./frame.ts";
import { RoundSeries } from "./series.ts";

function sceneAfter(seconds) {
  const series = new RoundSeries();
  let progress;
  for (let second = 1; second <= seconds; second++) {
    const faults = [{ told: "consumer 0 was killed at 1 s", over: false }];
    const counts = { published: 300 * second, completed: 200 * second, backlog: 100 * second, latencies: [2, 2, 40] };
    series.add(progress = { ...STARTING, ...counts, phase: "fault", elapsed: 1000 * second, left: 65_000, faults });
  }
  const verdicts = [{ says: "Fast\x1b[2J", verdict: "inconclusive", open: true, routine: false }];
  return {
    label: "orders, round 2",
    progress,
    steps: series.steps,
    outlook: { endsAt: 200_000, atMost: true, verdicts },
    since: 0,
    now: 0,
  };
}

test("the view has the time left, the figures with their graphs, each fault and the verdicts", () => {
  expect(frame(sceneAfter(4), { columns: 100, rows: 30 }).replace(/ +/g, " ").split("\n")).toEqual([
    "orders, round 2: fault, 4.0 s; time left: round about 1:05, run at most 3:20",
    " published 300/s ████",
    " completed 200/s ████",
    " backlog 400 ▂▄▆█",
    expect.stringMatching(/^ p50 2(\.\d+)? ms █{4}$/),
    expect.stringMatching(/^ p99 40(\.\d+)? ms █{4}$/),
    " fault: consumer 0 was killed at 1 s",
    " so far undecided: Fast\\u001b[2J",
  ]);
  expect(plainLine(sceneAfter(4))).toEndWith("1,200 published, 800 completed (200/s), backlog 400");
});

test.each([[20, 4], [40, 6], [200, 50]])("it fits %d columns and %d rows", (columns, rows) => {
  const lines = frame(sceneAfter(200), { columns, rows }).split("\n");
  expect(lines.length).toBeLessThan(rows);
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThan(columns);
});
