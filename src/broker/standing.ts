import { execFile } from "node:child_process";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { promisify } from "node:util";
import { type Address, loopbackAddress } from "../amqp/address.ts";
import { broken, messageOf } from "../support/errors.ts";
import { cacheFolder } from "./cache.ts";
import { readStat } from "./process-usage.ts";

// A note is an empty file, so it is never half written: TIME_PORT_PID_BIRTH.
const NOTE = /^\d+_(\d+)_(\d+)_(.+)$/;

function notesFolder(): string {
  // A home folder can be shared between machines, and loopback is not.
  return join(cacheFolder(), `standing-${encodeURIComponent(hostname())}`);
}

/** What tells a process from a later one with the same pid. Null once it has ended. */
async function birthOf(pid: number): Promise<string | null> {
  try {
    if (process.platform === "linux") {
      const { state, startTime } = readStat(pid);
      const boot = await readFile("/proc/sys/kernel/random/boot_id", "utf8");
      return state === "Z" ? null : `${boot.trim()}-${startTime}`;
    }
    const options = { env: { LC_ALL: "C", TZ: "UTC" }, timeout: 5_000 };
    const { stdout } = await promisify(execFile)("/bin/ps", ["-o", "state=", "-o", "lstart=", "-p", `${pid}`], options);
    const [state, ...start] = stdout.trim().split(/[\s:]+/);
    return state.startsWith("Z") ? null : start.join("-");
  } catch {
    return null;
  }
}

/** Lets this user's other commands find a private broker while this process lives. Returns the way to take it back. */
export async function announceBroker(address: Address): Promise<() => Promise<void>> {
  const note = join(notesFolder(), [Date.now(), address.port, process.pid, await birthOf(process.pid)].join("_"));
  try {
    await mkdir(notesFolder(), { recursive: true, mode: 0o700 });
    await writeFile(note, "");
  } catch (error) {
    throw broken(`Cannot note the broker's port: ${messageOf(error)}`, "Set XDG_CACHE_HOME to a folder of your own.");
  }
  return () => rm(note, { force: true });
}

/** The longest-standing announced broker whose process still lives, so that a second one draws no client away. */
export async function findStandingBroker(): Promise<Address | null> {
  const notes = await readdir(notesFolder()).catch(() => []);
  for (const note of notes.sort()) {
    const [, port, pid, birth] = NOTE.exec(note) ?? [];
    if (birth === undefined) continue;
    if (await birthOf(Number(pid)) === birth) return loopbackAddress(Number(port));
    await rm(join(notesFolder(), note), { force: true }).catch(() => {});
  }
  return null;
}
