import { expect, test } from "bun:test";
import { resultOf, roundOf } from "../../tests/support/results.ts";
import { bottleneckOf } from "./bottleneck.ts";
import { inForce } from "./in-force.ts";
import { DETECTORS, findWarnings } from "./warnings.ts";

const KILL = { faults: [{ action: "kill", target: "consumer", at: "1s" }] };
const PACED = { duration: "2s", producers: { rate: 200 } };
const codes = (result) => findWarnings(result, []).map(({ code }) => code);
const withCpu = (producer, consumer) =>
  roundOf().workers.map((worker) => ({ ...worker, cpuShare: worker.role === "producer" ? producer : consumer }));
const fault = (changes) => [{ action: "stop", target: "consumer", entry: 0, struck: true, forced: false, ...changes }];

const PLANTED = [
  ["undrained", {}, { undrained: 3, conditions: { gaveUp: "nothing moved" } }],
  ["fault-missed", KILL, { faults: [] }],
  ["fault-missed", KILL, { faults: fault({ struck: false }) }],
  ["stop-forced", KILL, { faults: fault({ forced: true }) }],
  ["queue-rule", { queue: { arguments: { "x-message-ttl": 5 } } }, { lost: 2 }],
  ["consumer-silent", { consumers: { command: ["worker"] } }, { lost: 2 }],
  ["connection-lost", {}, { conditions: { disconnects: 1 } }],
  ["broker-blocked", {}, { conditions: { blocked: { time: 400, reason: "low on memory" } } }],
  ["latency-lower-bound", PACED, { conditions: { rushed: 9 } }],
  ["latency-lower-bound", PACED, { conditions: { unsent: 9 } }],
  ["generator-behind", PACED, { "sendLag.p99": 80, "latency.p99": 90 }],
  ["generator-behind", {}, { workers: withCpu(0.1, 0.97) }],
  ["machine-saturated", {}, { conditions: { machineCpu: 0.95 } }],
  ["overload", PACED, { throughput: 170 }],
  ["overload", {}, { publishRate: 20_000 }],
  ["rpc-timeouts", { pattern: "rpc" }, { timedOut: 4 }],
  ["few-samples", {}, { histograms: { latency: { samples: 999, encoded: "" } } }],
];

test.each(PLANTED)("%s is raised by its fault alone, and not without it", (code, scenario, round) => {
  expect(codes(resultOf(scenario, { default: [{}] }))).toEqual([]);
  expect(codes(resultOf(scenario, { default: [{}, round] }))).toEqual([code]);
});

test("a broker's data in memory is a warning, and no detector goes untested", () => {
  const result = resultOf();
  result.variants[0].broker.dataInMemory = true;
  expect(new Set([...codes(result), ...PLANTED.map(([code]) => code)])).toEqual(new Set(Object.keys(DETECTORS)));
  expect(findWarnings(resultOf(), ["It is fast"])).toMatchObject([{ code: "claim-dropped" }]);
});

test("a producer that the broker holds back is not blamed", () => {
  const round = { "sendLag.p99": 80, "latency.p99": 90, conditions: { heldBack: 0.5 } };
  expect(codes(resultOf(PACED, { default: [round] }))).toEqual([]);
});

test("the bottleneck is whoever was full", () => {
  const { settings } = resultOf(PACED).variants[0];
  const busy = [{ index: 0, subscription: "queue", share: Array(20).fill(1) }];
  const who = (sketch) => bottleneckOf(roundOf(sketch), settings);
  expect(who({ timeline: { ...roundOf().timeline, busy } })).toBe("consumers");
  expect(who({ workers: withCpu(0.98, 0.2) })).toBe("generator");
  expect(who({ workers: withCpu(0.7, 0.7), conditions: { machineCpu: 1, broker: { cpuShare: 0.6 } } })).toBe(
    "generator",
  );
  expect(who({ workers: withCpu(0.3, 0.3), conditions: { machineCpu: 1, broker: { cpuShare: 1.4 } } })).toBe("broker");
});

test("settings that something overrides are stated", () => {
  const notes = (scenario) => {
    const { settings, broker } = resultOf(scenario).variants[0];
    return inForce(settings, broker).join(" ");
  };
  expect(notes({})).toBe("");
  expect(notes({ consumers: { ack: false } })).toContain("Prefetch has no effect");
  expect(notes({ queue: { type: "quorum" }, consumers: { prefetch: "unlimited" } })).toContain("2,000");
  expect(notes({ producers: { confirm: false, resend: true } })).toContain("Resend has no effect");
  expect(notes({ faults: [{ action: "kill", target: "broker", at: "1s" }] })).toContain("without an fsync");
});
