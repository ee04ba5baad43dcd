import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { leftoversIn, processesUsing } from "../../bench/leftovers.ts";
import { Disk, lackForPowerCuts } from "../../src/broker/disk.ts";
import { bench, eventually, freshFolder, scenarioFile, startHarrier } from "../support/harrier.ts";
import { roundsOf } from "../support/shared-broker.ts";
import { isFour, onSeries, SERIES } from "../support/versions.ts";

setDefaultTimeout(300_000);

const lack = lackForPowerCuts();
if (lack) console.warn(`\n*** THE POWER CUT TESTS ARE SKIPPED: they need ${lack}. ***\n`);

describe.each(SERIES)("on RabbitMQ %s", (version) => {
  test.skipIf(lack !== null)("a power cut takes what was not synced, and a kill does not", async () => {
    const run = await bench("power-cut", onSeries(version));
    expect(run.code, run.stderr).toBe(0);
    expect(Object.values(roundsOf(run)).map(({ metrics }) => metrics.lostConfirmed)).toEqual([
      0,
      isFour(run) ? 300 : 0,
      0,
      0,
    ]);
    // Where nothing is lost, only the records show that the faults took place.
    expect(Object.values(roundsOf(run)).map(({ faults }) => faults)).toMatchObject(
      ["kill", "power-cut", "kill", "power-cut"].map((action) => [{ action, struck: true }]),
    );
    expect(run.result.variants.map(({ inForce }) => inForce.join().includes("nothing about power loss")))
      .toEqual([true, false, true, false]);
    expect(leftoversIn(run.temp)).toEqual([]);
  });

  test("a quorum queue that comes back without its log is named, and no settled one is taken for such", async () => {
    // On a busy machine the kill can come too late to catch the queue young, and that run shows nothing.
    for (let attempt = 0; attempt < 5; attempt++) {
      const run = await bench("young-queue", onSeries(version));
      const { young, settled } = roundsOf(run);
      expect([settled.metrics.lost, settled.conditions.vanished], run.stderr).toEqual([0, []]);
      if (young.metrics.completed === 100) continue;
      expect(young.causes).toMatchObject([{ code: "queue-vanished", count: 100, fault: 0 }]);
      return expect(run.warnings).toContain("queue-vanished");
    }
    throw new Error("In five runs the kill never came while the queue was young.");
  });
});

test.skipIf(lack !== null)("a disk that loses its power keeps what was synced, and nothing else", async () => {
  const disk = new Disk(`${freshFolder()}/disk`);
  await disk.create(0.01);
  // A container that starts meanwhile gets a copy of the mount in this way.
  const bystander = Bun.spawn(["unshare", "--mount", "sh", "-c", "echo; exec sleep 60"]);
  try {
    await bystander.stdout.getReader().read();
    writeFileSync(`${disk.path}/synced`, "kept");
    await disk.sync();
    writeFileSync(`${disk.path}/unsynced`, "lost");
    await disk.shutDown();
    await disk.remount();
    const contents = (name) => existsSync(`${disk.path}/${name}`) ? readFileSync(`${disk.path}/${name}`, "utf8") : "";
    expect([contents("synced"), contents("unsynced")]).toEqual(["kept", ""]);
  } finally {
    bystander.kill();
    await bystander.exited;
    await disk.remove();
  }
});

test.skipIf(lack !== null)(
  "a killed runner leaves no node, relay, mount or loop device, and had all on loopback",
  async () => {
    const faults = ["power-cut", "partition"].map((action) => ({ action, target: "leader", at: "1h", downtime: "1s" }));
    const file = scenarioFile({
      pattern: "hello",
      duration: "5m",
      producers: { rate: 10 },
      broker: { nodes: 2 },
      faults,
    });
    const run = startHarrier(["run", file]);
    await eventually(() => processesUsing(run.temp).some(({ command }) => command.includes("__worker")), "the workers");
    const pids = processesUsing(run.temp).map(({ pid }) => pid);
    const listening = Bun.spawnSync(["ss", "-Hltunp"]).stdout.toString().split("\n")
      .filter((row) => pids.some((pid) => row.includes(`pid=${pid},`))).map((row) => row.split(/\s+/)[4]);
    const mounts = readFileSync("/proc/mounts", "utf8").split("\n").filter((line) => line.includes(run.temp));
    run.child.kill("SIGKILL");
    expect(mounts).toHaveLength(2);
    expect(listening.length).toBeGreaterThanOrEqual(10);
    for (const where of listening) expect(where).toStartWith("127.0.0.1:");
    await eventually(() => leftoversIn(run.temp).length === 0, "the clean-up");
  },
);

test.skipIf(lack !== null)("only a file system that is still Harrier's own is shut down", async () => {
  const outer = new Disk(`${freshFolder()}/outer`);
  await outer.create(0.01);
  try {
    const inner = new Disk(`${outer.path}/inner`);
    await inner.create(0.5);
    await inner.remove();
    await expect(inner.shutDown()).rejects.toThrow("not Harrier's file system");
    await Bun.write(`${outer.path}/file`, "still writable");
  } finally {
    await outer.remove();
  }
});
