import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { badInput } from "../support/errors.ts";

const KNOWN = {
  deno: {
    installed: "deno",
    shipped: "deno",
    askPath: ["eval", "--no-config", "--no-lock", "console.log(process.execPath)"],
    remedy: "Install Deno 2 from https://deno.com and put it on PATH, or run: npm install deno",
  },
  bun: {
    installed: "bin/bun.exe",
    shipped: "bin/bun",
    askPath: ["--no-env-file", "--config=/dev/null", "--print", "process.execPath"],
    remedy: "Install Bun from https://bun.com and put it on PATH, or run: npm install bun",
  },
};
const PROBE_MS = 20_000;

type Name = keyof typeof KNOWN;

const found = new Map<Name, string>();

/**
 * The executable of a runtime: the npm copy beside Harrier, else the one on PATH. Each is asked for its own path,
 * because a signal sent to a wrapper script would not reach the worker behind it.
 */
export function findRuntime(name: Name): string {
  const known = found.get(name);
  if (known) return known;
  for (const candidate of [...npmCopies(name), name]) {
    const probe = spawnSync(candidate, KNOWN[name].askPath, { cwd: "/", encoding: "utf8", timeout: PROBE_MS });
    if (probe.status !== 0) continue;
    found.set(name, probe.stdout.trim());
    return probe.stdout.trim();
  }
  throw badInput(`The workers are to run on ${name}, which is not installed`, KNOWN[name].remedy);
}

/** The binary starts out in a platform package, and an install script, if allowed to run, moves it to the main one. */
function npmCopies(name: Name): string[] {
  const { installed, shipped } = KNOWN[name];
  return manifestOf(name, import.meta.url).flatMap((main) => [
    join(dirname(main), installed),
    ...Object.keys(createRequire(main)(main).optionalDependencies ?? {})
      .flatMap((platform) => manifestOf(platform, main))
      .map((manifest) => join(dirname(manifest), shipped)),
  ]);
}

function manifestOf(name: string, from: string): string[] {
  try {
    return [createRequire(from).resolve(`${name}/package.json`)];
  } catch {
    return [];
  }
}
