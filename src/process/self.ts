import process from "node:process";
import { fileURLToPath } from "node:url";

export const RUNTIMES = ["deno", "bun"] as const;
export type Runtime = typeof RUNTIMES[number];

/** The runtime of this process. */
export const CURRENT_RUNTIME: Runtime = process.versions.bun ? "bun" : "deno";

/** The command line that starts Harrier's own entry point again, on the given runtime. */
export function selfCommand(args: string[], runtime: Runtime = CURRENT_RUNTIME): string[] {
  const entry = fileURLToPath(new URL("../main.ts", import.meta.url));
  const executable = runtime === CURRENT_RUNTIME ? process.execPath : fileURLToPath(
    new URL(runtime === "bun" ? "../../node_modules/bun/bin/bun.exe" : "../../node_modules/deno/deno", import.meta.url),
  );
  return runtime === "deno" ? [executable, "run", "-A", entry, ...args] : [executable, entry, ...args];
}
