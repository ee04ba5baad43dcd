import type { Comparison } from "../result/schema.ts";

export type Difference = Comparison["workloadChanges"][number];

/** Keys, and their values as text. */
export type Facts = Map<string, string>;

export function differences(old: Facts, current: Facts): Difference[] {
  return [...new Set([...old.keys(), ...current.keys()])]
    .filter((key) => old.get(key) !== current.get(key))
    .map((key) => ({ key, old: old.get(key) ?? "not set", new: current.get(key) ?? "not set" }));
}

/** What differs in the variants that both sides have. A key names its variant unless it changed alike in all. */
export function variantDifferences<V extends { name: string }>(
  old: V[],
  current: V[],
  factsOf: (variant: V) => Facts,
): Difference[] {
  const shared = current.flatMap((variant) =>
    old.filter(({ name }) => name === variant.name).map((before) => [before, variant])
  );
  const found = shared.flatMap(([before, after]) =>
    differences(factsOf(before), factsOf(after)).map((difference) => ({ difference, name: after.name }))
  );
  return [...Map.groupBy(found, ({ difference }) => JSON.stringify(difference)).values()].flatMap((alike) =>
    alike.length === shared.length
      ? [alike[0].difference]
      : alike.map(({ difference, name }) => ({ ...difference, key: `${difference.key} (${name})` }))
  );
}
