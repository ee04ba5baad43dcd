import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { inTime, within } from "../support/deadline.ts";
import { broken } from "../support/errors.ts";
import { guard } from "./guardian.ts";
import { signalGroup } from "./remove.ts";

/** Milliseconds for a killed process to go, and then for its last output to arrive. */
const DEATH_MS = 30_000;
const OUTPUT_MS = 2000;

/** How a process has ended that finished by itself. */
export const CLEAN_EXIT = "exited with code 0";

/** Resolves, with words to follow its name, once a process has exited or has failed to start. */
export function endOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.once("error", (error) => resolve(`could not be started (${error.message})`));
    child.once("exit", (code, signal) => resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`));
  });
}

/** A process that can be ended, here or on another host. */
export abstract class Running {
  abstract readonly pid: number;
  /** Resolves, with how it ended, once all its output has been read. */
  abstract readonly ended: Promise<string>;
  /** False from the moment that it is known to have exited. */
  alive = true;

  /** Signals the process and its children. */
  abstract signal(name: NodeJS.Signals): void;

  async kill(): Promise<void> {
    if (this.alive) this.signal("SIGKILL");
    await within(this.ended, DEATH_MS, () => broken(`Process ${this.pid} is still there after SIGKILL.`));
  }

  /** SIGTERM, then SIGKILL if it is still there after `ms`. True if it went by itself. */
  async stop(ms: number, signal?: AbortSignal): Promise<boolean> {
    this.signal("SIGTERM");
    const went = await inTime(this.ended, ms, signal);
    await this.kill();
    return went;
  }
}

/** A process in a group of its own, which ends with it and never outlives the runner. */
export class Child extends Running {
  readonly process: ChildProcessWithoutNullStreams;
  readonly ended: Promise<string>;

  constructor([command, ...args]: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }) {
    super();
    // Detached, it is also out of reach of a Ctrl-C meant for the runner.
    const child = this.process = spawn(command, args, { ...options, detached: true });
    const withdraw = child.pid ? guard({ group: child.pid }) : null;
    const closed = new Promise((resolve) => child.once("close", resolve));
    child.stdin?.on("error", () => {});
    this.ended = endOf(child).then(async (how) => {
      this.signal("SIGKILL");
      this.alive = false;
      withdraw?.();
      await inTime(closed, OUTPUT_MS);
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream?.destroy();
      return how;
    });
  }

  get pid(): number {
    return this.process.pid ?? 0;
  }

  signal(name: NodeJS.Signals): void {
    if (this.alive && this.pid > 0) signalGroup(this.pid, name);
  }
}
