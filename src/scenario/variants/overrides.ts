import process from "node:process";
import type { Runtime } from "../../process/self.ts";
import { shorten } from "../../support/text.ts";
import { SCENARIO_WIDE } from "../schema/keys.ts";
import { LIMITS } from "../schema/limits.ts";
import { NamedFiles } from "../source/named-files.ts";
import type { Origin, Path, Problems, Report } from "../source/problems.ts";
import { entriesOf, find, startsWith, type Tree, without } from "../source/tree.ts";
import { yamlTree } from "../source/yaml.ts";
import {
  assign,
  type Assignment,
  checkRivals,
  flatten,
  isGroupList,
  overlay,
  parsePath,
  rivalOf,
  slotOf,
} from "./layers.ts";
import { type Axis, axisOf, type Outline, outlineOf } from "./outline.ts";

/** What the command line changes in a scenario. */
export interface Overrides {
  /** `PATH=VALUE`, as typed. */
  set?: string[];
  /** `PATH=A,B`, as typed. */
  vary?: string[];
  rounds?: number | "auto";
  /** A time, as typed. */
  budget?: string;
  seed?: number;
  /** For the variants that name none of their own, as is `image`. */
  runtime?: Runtime;
  image?: string;
  /** A percentage, as typed. */
  tolerance?: string;
  /** An absolute path. */
  envFile?: string;
  /** Hosts that are allowed beside the scenario's own. */
  allow?: string[];
  /** Values for the top-level keys that the scenario leaves out, in place of their usual defaults. */
  defaults?: Record<string, string>;
  /** What the run is gated against, which decides how many rounds it has by default. */
  gatedBy?: "baseline" | "checkout";
}

export interface Flags {
  set: Assignment[];
  /** Each value is a list. */
  vary: Assignment[];
  /** Replace the top-level value and leave variants alone. */
  top: Assignment[];
  /** Added to each `allow`. */
  allow: Tree[];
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
    budget: "budget",
    seed: "seed",
    runtime: "runtime",
    image: "broker.image",
    tolerance: "gate.tolerance",
    envFile: "envFile",
  };
  const top = Object.entries(paths).flatMap(([flag, path]) => {
    const value = overrides[flag as keyof typeof paths];
    return value === undefined ? [] : [{ path: path.split("."), tree: { value, origin: originOf(flag, value) } }];
  });
  const allow = (overrides.allow ?? []).map((value) => ({ value, origin: originOf("allow", value) }));
  return { set, vary, top, allow };
}

/** Whether a flag on `path` takes the place of the axis. */
function replaces(path: Path, axis: Axis): boolean {
  return path.join(".") === axis.path.join(".") || rivalOf(path) === axis.path[0];
}

/**
 * Writes a `--set` into every level that would otherwise hide it. An axis inside its value, such as `faults.0.at`
 * inside `faults`, still varies.
 */
function applySet({ top, variants, axes }: Outline, set: Assignment, report: Report): Outline {
  const slot = slotOf(set.path);
  const kept = axes.filter((axis) => !replaces(set.path, axis));
  const around = kept.filter((axis) => startsWith(set.path, axis.path));
  const rewritten = kept.map((axis) => {
    if (!around.includes(axis)) return axis;
    const hides = (value: Tree): boolean =>
      isGroupList(axis.path, value) || find(value, slot.slice(axis.path.length)) !== undefined;
    const values = axis.values.map((value) => hides(value) ? assign(value, set, report, axis.path.length) : value);
    return { ...axis, values };
  });
  if (around.some((axis) => axis.path.length >= slot.length)) return { top, variants, axes: rewritten };
  const ownsList = (tree: Tree): boolean => slot.length > 1 && isGroupList([slot[0]], find(tree, [slot[0]]));
  if (set.path.length === slot.length) {
    const cleared = (tree: Tree): Tree => without(without(tree, slot), [rivalOf(slot) ?? ""]);
    return {
      top: overlay(top, [set], report),
      variants: variants.map(([name, tree]) => [name, ownsList(tree) ? assign(tree, set, report) : cleared(tree)]),
      axes: rewritten,
    };
  }
  const owns = (tree: Tree): boolean => ownsList(tree) || find(tree, slot) !== undefined;
  const inherited = variants.length === 0 || variants.some(([, tree]) => !owns(tree));
  return {
    top: inherited ? assign(top, set, report) : top,
    variants: variants.map(([name, tree]) => [name, owns(tree) ? assign(tree, set, report) : tree]),
    axes: rewritten,
  };
}

/** The scenario and its flags with every file that they name read. A flag's file is named from the working folder. */
export function withFiles(scenario: Tree, flags: Flags, folder: string, problems: Problems): [Tree, Flags] {
  const { vhost = [], file = [], others = [] } = Object.groupBy(
    flags.set,
    ({ path }) =>
      path.length === 2 && path[0] === "topology" && ["vhost", "file"].includes(path[1]) ? path[1] : "others",
  );
  // A file is read before any flag applies, so another one takes the place of the whole topology, with its options.
  const written = find(scenario, ["topology"]);
  const options = find(written, ["file"]) ? entriesOf(written) : [];
  const replaced = file.map(({ tree }): Assignment => (
    { path: ["topology"], tree: { origin: tree.origin, value: new Map([...options, ["file", tree]]) } }
  ));
  const [own, typed] = [folder, process.cwd()].map((start) => new NamedFiles(start, problems, vhost.at(-1)?.tree));
  return [own.expand(file.length > 0 ? without(scenario, ["topology"]) : scenario, []), {
    ...flags,
    set: [...replaced, ...others].map(({ path, tree }) => ({ path, tree: typed.expand(tree, path) })),
    vary: flags.vary.map(({ path, tree }) => ({ path, tree: typed.expand(tree, ["vary", path.join(".")]) })),
  }];
}

/** Adds hosts to every `allow` of the scenario. One that is no list is left, to be refused as it stands. */
function applyAllow({ top, variants, axes }: Outline, hosts: Tree[], report: Report): Outline {
  const extended = (list: Tree | undefined): Tree => {
    const listed = list?.value ?? [];
    return Array.isArray(listed) ? { value: [...listed, ...hosts], origin: hosts[0].origin } : list!;
  };
  const within = (tree: Tree): Tree =>
    overlay(tree, [{ path: ["allow"], tree: extended(find(tree, ["allow"])) }], report);
  return {
    top: within(top),
    variants: variants.map(([name, tree]) => [name, find(tree, ["allow"]) ? within(tree) : tree]),
    axes: axes.map((axis) => axis.path.join() === "allow" ? { ...axis, values: axis.values.map(extended) } : axis),
  };
}

/** The outline that the scenario would have if the flags had been written into its file. */
export function applyFlags(scenario: Tree, { set, vary, top, allow }: Flags, problems: Problems): Outline {
  const wide = set.filter(({ path }) => SCENARIO_WIDE.has(path[0]));
  const outline = outlineOf(overlay(scenario, [...wide, ...top], problems.add), problems);
  for (const axis of vary.flatMap(({ path, tree }) => axisOf(path, tree, problems))) {
    const position = outline.axes.findIndex((other) => replaces(axis.path, other));
    outline.axes[position < 0 ? outline.axes.length : position] = axis;
  }
  const changed = set.filter((flag) => !wide.includes(flag))
    .reduce((so, flag) => applySet(so, flag, problems.add), outline);
  return allow.length > 0 ? applyAllow(changed, allow, problems.add) : changed;
}
