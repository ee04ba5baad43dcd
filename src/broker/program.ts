import { spawn } from "node:child_process";
import { guard } from "../process/guardian.ts";
import { signalGroup } from "../process/remove.ts";
import { within } from "../support/deadline.ts";
import { broken } from "../support/errors.ts";
import { LogTail } from "./log-tail.ts";

export type Environment = Record<string, string | undefined>;

/** A program that runs in a guarded process group of its own. */
export interface Program {
  /** NaN if it could not be started. */
  readonly pid: number;
  readonly log: LogTail;
  /** Resolves with how it ended, such as "exit code 1" or "SIGKILL". Never rejects. */
  readonly ended: Promise<string>;
  /** Signals the whole group, at once. Does nothing after the end. */
  signal(signal: NodeJS.Signals): void;
  /** Kills it, and waits until it and all that share its output are gone. */
  end(): Promise<void>;
}

const END_MS = 30_000;

/** Starts a program with exactly the given environment. */
export function startProgram([command, ...args]: string[], env: Environment, cwd: string): Program {
  const child = spawn(command, args, { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let group = child.pid;
  const withdraw = group === undefined ? undefined : guard({ group });
  const signal = (name: NodeJS.Signals): void => {
    if (group !== undefined) signalGroup(group, name);
  };
  const log = new LogTail();
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", (text) => log.add(text));
  const ended = new Promise<string>((resolve) => {
    child.once("error", (error) => resolve(error.message));
    child.once("exit", (code, killer) => {
      signal("SIGKILL");
      group = undefined;
      withdraw?.();
      resolve(killer ?? `exit code ${code}`);
    });
  });
  const closed = new Promise((resolve) => child.once("close", resolve).once("error", resolve));
  const end = async (): Promise<void> => {
    signal("SIGKILL");
    await within(closed, END_MS, () => broken(`${command} (pid ${child.pid}) is still there after SIGKILL.`));
  };
  return { pid: child.pid ?? NaN, log, ended, signal, end };
}

/** Runs a program to its end and returns the end of its output. Throws unless it exits with 0 in time. */
export async function runProgram(
  command: string[],
  env: Environment,
  cwd: string,
  ms: number,
  signal?: AbortSignal,
): Promise<string> {
  const program = startProgram(command, env, cwd);
  const late = (): Error => broken(`${command[0]} did not finish in ${ms / 1000} s.${program.log.quote()}`);
  const how = await within(program.ended, ms, late, signal).finally(program.end);
  if (how !== "exit code 0") throw broken(`${command[0]} failed (${how}).${program.log.quote()}`);
  return program.log.text;
}
