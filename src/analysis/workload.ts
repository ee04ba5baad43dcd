import { printable, shorten } from "../scenario/quote.ts";
import type { Variant } from "../scenario/settings.ts";
import { written } from "../scenario/written.ts";
import { badInput } from "../support/errors.ts";
import { type Difference, type Facts, variantDifferences } from "./differences.ts";

type Workload = Pick<Variant, "name" | "settings">;

const MOST_SHOWN = 20;

/** Dotted paths to values. A list of plain values is one value. */
function leaves(value: unknown, path: string[]): [string, string][] {
  const isList = Array.isArray(value) && value.every((item) => typeof item !== "object");
  if (typeof value === "object" && value !== null && !(isList && path[0] !== "faults")) {
    return Object.entries(value).flatMap(([key, child]) => leaves(child, [...path, key]));
  }
  if (value === undefined) return [];
  return [[path.join("."), typeof value === "string" && path[1] !== "arguments" ? value : JSON.stringify(value)]];
}

function factsOf({ settings: { runtime: _runtime, broker: _broker, ...workload } }: Workload): Facts {
  return new Map(leaves(written(workload), []));
}

/** How two runs differ in what they ask of the broker. What they run on is not part of that. */
export function workloadChanges(old: Workload[], current: Workload[]): Difference[] {
  const [before, after] = [old, current].map((side) => side.map(({ name }) => name));
  const same = before.length === after.length && before.every((name) => after.includes(name));
  const names = same ? [] : [{ key: "variants", old: before.join("; "), new: after.join("; ") }];
  return [...names, ...variantDifferences(old, current, factsOf)];
}

/** Throws if there is any change. */
export function refuseChangedWorkload(changes: Difference[]): void {
  if (changes.length === 0) return;
  const lines = changes.slice(0, MOST_SHOWN)
    .map((change) => printable(`  ${change.key}: was ${shorten(change.old, 200)}, is ${shorten(change.new, 200)}`));
  if (changes.length > MOST_SHOWN) lines.push(`  and ${changes.length - MOST_SHOWN} more`);
  throw badInput(
    ["The workload differs from the baseline's:", ...lines].join("\n"),
    "Record a new baseline, or pass --allow-changes if the difference is what you want to measure.",
  );
}
