import type { Flags } from "./flags.ts";
import { SCENARIO_WIDE } from "./keys.ts";
import { assign, type Assignment, overlay, rivalOf, slotOf } from "./layers.ts";
import { type Axis, axisOf, type Outline, outlineOf } from "./outline.ts";
import type { Problems, Report } from "./problems.ts";
import { find, type Path, startsWith, type Tree, without } from "./tree.ts";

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
    const hides = (value: Tree): boolean => find(value, slot.slice(axis.path.length)) !== undefined;
    const values = axis.values.map((value) => hides(value) ? assign(value, set, report, axis.path.length) : value);
    return { ...axis, values };
  });
  if (around.some((axis) => axis.path.length >= slot.length)) return { top, variants, axes: rewritten };
  if (set.path.length === slot.length) {
    const cleared = (tree: Tree): Tree => without(without(tree, slot), [rivalOf(slot) ?? ""]);
    return {
      top: overlay(top, [set], report),
      variants: variants.map(([name, tree]) => [name, cleared(tree)]),
      axes: rewritten,
    };
  }
  const inherited = variants.length === 0 || variants.some(([, tree]) => !find(tree, slot));
  return {
    top: inherited ? assign(top, set, report) : top,
    variants: variants.map(([name, tree]) => [name, find(tree, slot) ? assign(tree, set, report) : tree]),
    axes: rewritten,
  };
}

/** The outline that the scenario would have if the flags had been written into its file. */
export function applyFlags(scenario: Tree, { set, vary, top }: Flags, problems: Problems): Outline {
  const wide = set.filter(({ path }) => SCENARIO_WIDE.has(path[0]));
  const outline = outlineOf(overlay(scenario, [...wide, ...top], problems.add), problems);
  for (const axis of vary.flatMap(({ path, tree }) => axisOf(path, tree, problems))) {
    const position = outline.axes.findIndex((other) => replaces(axis.path, other));
    outline.axes[position < 0 ? outline.axes.length : position] = axis;
  }
  return set.filter((flag) => !wide.includes(flag)).reduce((so, flag) => applySet(so, flag, problems.add), outline);
}
