import { spawn } from "node:child_process";
import process from "node:process";
import { until } from "../../src/support/deadline.ts";

const running = new Set<number>();

/** The environment of a fresh shell: nothing of the task or package manager that started the tests. */
const FRESH = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(INIT_CWD|HARRIER_URL|npm_(?!config_(registry|cache)))/.test(name)),
);

/** Runs a command as a terminal would, in a process group of its own. */
export function type([command, ...args]: string[], cwd: string, env: Record<string, string> = {}) {
  const child = spawn(command, args, { cwd, env: { ...FRESH, NO_COLOR: "1", ...env }, detached: true });
  const pid = child.pid!;
  const seen = { stdout: "", stderr: "" };
  running.add(pid);
  child.stdout.setEncoding("utf8").on("data", (text) => seen.stdout += text);
  child.stderr.setEncoding("utf8").on("data", (text) => seen.stderr += text);
  const ended = new Promise<typeof seen & { code: number | null }>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ ...seen, code }));
  }).finally(() => running.delete(pid));
  return {
    pid,
    ended,
    /** Waits for a text in its output. */
    shows: (text: string) =>
      until(
        () => (seen.stdout + seen.stderr).includes(text),
        60_000,
        () => new Error(`${command} never showed ${text}:\n${seen.stdout}${seen.stderr}`),
      ),
    /** Signals the whole group, as Ctrl-C does, and waits for the end. */
    stop(signal: NodeJS.Signals = "SIGINT") {
      process.kill(-pid, signal);
      return ended;
    },
  };
}

/** Runs a command that must succeed, and returns its standard output. */
export async function succeed(command: string[], cwd: string, env: Record<string, string> = {}): Promise<string> {
  const { code, stdout, stderr } = await type(command, cwd, env).ended;
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** Kills whatever a failed test left running. */
export function closeTerminals(): void {
  for (const pid of running) process.kill(-pid, "SIGKILL");
}
