import { spawnSync } from "node:child_process";
import { expect, test } from "bun:test";
import { selfCommand } from "../src/process/self.ts";
import { freshFolder, harrier, scenarioFile } from "./support/harrier.ts";
import { sharedBroker } from "./support/shared-broker.ts";

const shared = sharedBroker();

test("past 256 clients they are packed, it is said so, and each is accounted for", async () => {
  const { code, metrics, round, result } = await shared.run({
    pattern: "work-queue",
    messages: 1200,
    queue: { count: 3, durable: false },
    producers: { count: 300 },
    consumers: { count: 2, perProcess: 6 },
  }, ["--runtime", "bun"]);
  expect([code, metrics.completed]).toEqual([0, 1200]);
  expect(round.workers.map(({ clients, published }) => [clients, published])).toEqual([...Array(3).fill([100, 400]), [
    6,
    null,
  ]]);
  expect(result.variants[0].inForce.join()).toContain(
    "Harrier packed them: a process has up to 100 producers or 6 consumers",
  );
});

test("a kill hits a whole process, and is blamed for what each of its clients held", async () => {
  const { metrics, round } = await shared.run({
    pattern: "work-queue",
    messages: 120,
    queue: { count: 3 },
    consumers: { count: 2, perProcess: 4, ack: false, work: "60ms" },
    faults: [{ action: "kill", target: "consumer", index: 2, at: "published", downtime: "50ms" }],
  }, ["--runtime", "bun"]);
  expect(round.faults).toMatchObject([{ index: 0, clients: 4, struck: true }]);
  expect(Object.values(round.subscriptions).map(({ lost }) => lost > 0)).toEqual([true, true, false]);
  expect(round.causes.filter(({ fault }) => fault === 0).reduce((sum, { count }) => sum + count, 0)).toBe(metrics.lost);
  expect(round.causes[0].cause).toContain("was killed");
});

test("too low a limit on open files is refused before any load, with the remedy", () => {
  const file = scenarioFile({ pattern: "hello", producers: { count: 400, perProcess: 400 } });
  const args = ["-c", 'ulimit -n 500 && exec "$@"', "sh", ...selfCommand(["run", file], "bun")];
  const { status, stderr } = spawnSync("sh", args, { cwd: freshFolder(), encoding: "utf8" });
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/needs 900 open files for a process of 400 clients[^]*ulimit -n 1024/),
  ]);
});

test.each([
  ["needs --on kubernetes", ["--pods", "2"]],
  ["needs --worker-image", ["--on", "kubernetes"]],
  ["--context is empty", ["--on", "kubernetes", "--worker-image", "x", "--context", ""]],
  ["Pods cannot reach a private broker", ["--on", "kubernetes", "--worker-image", "x"]],
  ["does not run in a pod", [
    "--on",
    "kubernetes",
    "--worker-image",
    "x",
    "--url",
    "amqp://broker.invalid",
    "--set",
    "network.delay=1ms",
  ]],
])("refused before kubectl is asked: %s", async (words, args) => {
  const { code, stderr } = await harrier(["run", "hello", ...args], { runtime: "bun" });
  expect([code, stderr]).toEqual([2, expect.stringContaining(words)]);
});
