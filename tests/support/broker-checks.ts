import { expect } from "bun:test";
import { Buffer } from "node:buffer";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { closeQuietly, connect } from "../../src/amqp/connect.ts";
import { CURRENT_RUNTIME, selfCommand } from "../../src/process/self.ts";
import { pause, until } from "../../src/support/deadline.ts";

export const never = new AbortController().signal;

export function eventually(holds) {
  return until(holds, 30_000, () => new Error(`Never came true: ${holds}`));
}

export function isAlive(pid) {
  return /^[^Z]/.test(spawnSync("ps", ["-o", "state=", "-p", `${pid}`], { encoding: "utf8" }).stdout.trim());
}

/** The pids of all that descends from a process. */
export function descendantsOf(pid) {
  const table = execFileSync("ps", ["-eo", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n")
    .map((row) => row.trim().split(/\s+/).map(Number));
  const below = (parent) => table.filter((row) => row[1] === parent).flatMap(([child]) => [child, ...below(child)]);
  return below(pid);
}

/** Runs a function of broker-owner.ts in a process of its own, and waits for what it returns. */
export async function startOwner(args, { runtime = CURRENT_RUNTIME, env = process.env } = {}) {
  const script = fileURLToPath(new URL("./broker-owner.ts", import.meta.url));
  const [command, ...flags] = selfCommand([], runtime).slice(0, -1);
  const child = spawn(command, [...flags, script, ...args], { env, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const { value } = await createInterface({ input: child.stdout })[Symbol.asyncIterator]().next();
  const end = async (signal) => {
    if (signal) child.kill(signal);
    else child.stdin.end();
    return (await closed)[0];
  };
  return { ...JSON.parse(value), pid: child.pid, end };
}

export async function withChannel(address, use) {
  const connection = await connect(address, "test");
  try {
    return await use(await connection.createConfirmChannel());
  } finally {
    await closeQuietly(connection);
  }
}

/** Freezes, kills and stops a broker, and checks that each fault is real and that its data outlasts them. */
export async function expectFaultsToKeepData({ address, control: { nodes: [control], crashed } }) {
  await withChannel(address, async (channel) => {
    await channel.assertQueue("transient", { durable: false });
    await channel.assertQueue("kept", { durable: true });
    channel.sendToQueue("kept", Buffer.from("still here"), { persistent: true });
    await channel.waitForConfirms();

    await control.freeze();
    await pause(100);
    const answer = channel.checkQueue("kept");
    expect(await Promise.race([answer, pause(300).then(() => "silent")])).toBe("silent");
    await control.thaw();
    expect((await answer).messageCount).toBe(1);
  });
  const first = await control.usage();
  expect(first.cpuTime).toBeGreaterThan(100);
  expect(first.memory).toBeGreaterThan(20e6);

  // A frozen broker must still shut down in order, and still die.
  for (const fault of ["stop", "kill"]) {
    const connection = await connect(address, "witness");
    const closed = new Promise((resolve) => connection.once("close", resolve));
    await control.freeze();
    await control[fault]();
    expect(String(await closed).includes("CONNECTION_FORCED")).toBe(fault === "stop");
    await expect(connect(address, "test")).rejects.toThrow();
    expect((await control.usage()).memory).toBe(0);
    await control.restart(never);
  }

  const message = await withChannel(address, (channel) => channel.get("kept"));
  expect(message.content.toString()).toBe("still here");
  expect((await control.usage()).cpuTime).toBeGreaterThan(first.cpuTime);
  expect(crashed.aborted).toBe(false);
}
