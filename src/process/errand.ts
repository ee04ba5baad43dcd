import { spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { endOf } from "./child.ts";

/** A user's command that must finish, and may leave a service running, whatever becomes of Harrier. */
export interface Errand {
  command: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  /** The file that its output is appended to. */
  log: string;
}

/** Starts it in a session of its own, with no pipe to this process. `ended` gives how it ended, and never rejects. */
export function startErrand({ command: [program, ...args], cwd, env, log }: Errand): {
  pid: number | undefined;
  ended: Promise<string>;
} {
  mkdirSync(dirname(log), { recursive: true });
  const output = openSync(log, "a");
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", output, output] });
  closeSync(output);
  return { pid: child.pid, ended: endOf(child) };
}
