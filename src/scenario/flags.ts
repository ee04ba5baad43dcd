import type { Runtime } from "../process/self.ts";
import { type Assignment, checkRivals, flatten } from "./layers.ts";
import { LIMITS } from "./limits.ts";
import type { Problems } from "./problems.ts";
import { shorten } from "./quote.ts";
import type { Origin, Path } from "./tree.ts";
import { yamlTree } from "./yaml-tree.ts";

/** What the command line changes in a scenario. */
export interface Overrides {
  /** `PATH=VALUE`, as typed. */
  set?: string[];
  /** `PATH=A,B`, as typed. */
  vary?: string[];
  rounds?: number;
  seed?: number;
  /** For the variants that name none of their own, as is `image`. */
  runtime?: Runtime;
  image?: string;
  /** A percentage, as typed. */
  tolerance?: string;
  /** A baseline needs several rounds to be compared with. */
  hasBaseline?: boolean;
}

export interface Flags {
  set: Assignment[];
  /** Each value is a list. */
  vary: Assignment[];
  /** Replace the top-level value and leave variants alone. */
  top: Assignment[];
}

/** The parts of a dotted path, or undefined if it is none. `faults[0].at` is `faults.0.at`. */
export function parsePath(text: string): Path | undefined {
  const path = text.trim().replace(/\[(\d+)\]/g, ".$1").split(".");
  return path.length > LIMITS.nesting || path.includes("") || path.includes("__proto__") ? undefined : path;
}

function originOf(flag: string, text: string | number): Origin {
  return { kind: "flag", place: `--${flag} ${shorten(String(text))}` };
}

function parseFlag(flag: "set" | "vary", text: string, problems: Problems): Assignment[] {
  const origin = originOf(flag, text);
  const [, left = "", right = ""] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
  const path = parsePath(left);
  if (!path || right.trim() === "") {
    const example = flag === "set" ? "PATH=VALUE, such as consumers.count=4" : "PATH=A,B, such as size=100B,4KiB";
    problems.add(origin, [], `expected ${example}`);
    return [];
  }
  if (text.length > LIMITS.fileBytes) problems.stop(origin, `longer than ${LIMITS.fileBytes} characters`);
  return [{ path, tree: yamlTree(flag === "set" ? right : `[${right}]`, path, () => origin, problems) }];
}

export function parseFlags(overrides: Overrides, problems: Problems): Flags {
  const set = (overrides.set ?? []).flatMap((text) => parseFlag("set", text, problems)).flatMap(flatten);
  const vary = (overrides.vary ?? []).flatMap((text) => parseFlag("vary", text, problems));
  checkRivals([...set, ...vary], problems.add);
  vary.forEach(({ path, tree }, position) => {
    const other = [...set, ...vary.slice(0, position)].find((flag) => flag.path.join(".") === path.join("."));
    if (other) problems.add(tree.origin, path, `is also given by ${other.tree.origin.place}: keep one of the two`);
  });
  const paths = {
    rounds: "rounds",
    seed: "seed",
    runtime: "runtime",
    image: "broker.image",
    tolerance: "gate.tolerance",
  };
  const top = Object.entries(paths).flatMap(([flag, path]) => {
    const value = overrides[flag as keyof typeof paths];
    return value === undefined ? [] : [{ path: path.split("."), tree: { value, origin: originOf(flag, value) } }];
  });
  return { set, vary, top };
}
