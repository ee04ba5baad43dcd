import type { Result, VariantResult } from "../result/schema.ts";
import { type Difference, differences, type Facts, variantDifferences } from "./differences.ts";

function machine({ environment: { harrier, cpu, memory, os } }: Result): Facts {
  return new Map([
    ["cpu", cpu.model],
    ["cores", `${cpu.cores}`],
    // Equal machines report slightly different totals.
    ["memory", `${Number((memory / 2 ** 30).toPrecision(2))} GiB`],
    ["os", os],
    ["harrier", harrier],
  ]);
}

function software({ broker, runtime }: VariantResult): Facts {
  const facts = {
    "runtime": `${runtime.name} ${runtime.version}`,
    "broker.version": broker.version,
    "broker.kind": broker.kind,
    "broker.image": broker.image,
    "broker.platform": broker.platform,
    "broker.address": broker.address,
    "broker.dataInMemory": broker.dataInMemory,
  };
  return new Map(Object.entries(facts).flatMap(([key, value]) => value === null ? [] : [[key, `${value}`]]));
}

/** How two runs differ in what they ran on. */
export function environmentChanges(old: Result, current: Result): Difference[] {
  return [
    ...variantDifferences(old.variants, current.variants, software),
    ...differences(machine(old), machine(current)),
  ];
}
