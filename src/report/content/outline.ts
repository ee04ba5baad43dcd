import type { Result } from "../../result/schema.ts";
import { type Block, findingBlocks, section } from "./blocks.ts";
import { capacityBlocks } from "./capacity.ts";
import { comparisonBlocks } from "./comparison.ts";
import { claimFindings, statusFindings, warningFindings } from "./findings.ts";
import { variantBlocks } from "./variants.ts";
import { inForce, workload } from "./workload.ts";

const list = (items: string[]): Block[] => items.length > 0 ? [{ kind: "list", items }] : [];

/** The parts of a text report, for each format to put in its own order. A part with nothing to say is empty. */
export function outline(result: Result): Record<
  "status" | "capacity" | "workload" | "variants" | "inForce" | "warnings" | "claims" | "comparison",
  Block[]
> {
  const { capacity, comparison } = result;
  return {
    status: findingBlocks(statusFindings(result)),
    capacity: capacity ? capacityBlocks(capacity) : [],
    workload: list(workload(result)),
    variants: section(capacity ? "At the rate found" : "Results", variantBlocks(result)),
    inForce: section("In force", list(inForce(result))),
    warnings: section("Warnings", findingBlocks(warningFindings(result))),
    claims: section("Claims", findingBlocks(claimFindings(result))),
    comparison: section("Against the baseline", comparison ? comparisonBlocks(comparison) : []),
  };
}
