import { expect, test } from "bun:test";
import * as hdr from "hdr-histogram-js";
import { hostileResult, lossResult } from "../../tests/support/report-samples.ts";
import { histogramLogs } from "./hlog.ts";

function intervals(log: string) {
  const reader = new hdr.HistogramLogReader(log);
  const all = [];
  for (let next; (next = reader.nextIntervalHistogram());) all.push(next);
  return all;
}

test("a reader gets each round back, in microseconds and at its time", () => {
  const result = lossResult();
  const { rounds } = result.variants[1];
  rounds[1].startedAt = "2026-01-05T10:00:07.500Z";
  const logs = histogramLogs(result);
  expect(Object.keys(logs)).toEqual(["1-noAck.latency.hlog", "2-ack.latency.hlog"]);
  const read = intervals(logs["2-ack.latency.hlog"]);
  expect(read.map((each) => each.getValueAtPercentile(99) / 1000)).toEqual(rounds.map((r) => r.metrics["latency.p99"]));
  expect(read[1].startTimeStampMsec).toBe(Date.parse(rounds[1].startedAt));
});

test("any names give safe, distinct files that still parse", () => {
  const logs = Object.entries(histogramLogs(hostileResult()));
  expect(logs).toHaveLength(2);
  for (const [name, log] of logs) {
    expect(name).toMatch(/^\d[\w-]{0,70}\.latency\.hlog$/);
    expect(intervals(log)).toHaveLength(3);
  }
});
