import { formatMetric, formatTime } from "../../metrics/format.ts";
import type { CapacityFinding, Result } from "../../result/schema.ts";
import { type Block, type Finding, findingBlocks, section, type Table } from "./blocks.ts";

export type Capacity = NonNullable<Result["capacity"]>;

const perSecond = (rate: number | null): string => formatMetric("publishRate", rate);

/** The rate that each variant sustains. */
export function capacityFindings({ variants, p99 }: Capacity): Finding[] {
  return variants.map(({ name, rate, high, evidence }) => {
    const found = rate === null ? "No rate was sustained" : `${high === null ? "At least " : ""}${perSecond(rate)}`;
    return {
      label: "capacity",
      tone: rate === null || high === null ? "unsure" : "good",
      text: `${variants.length > 1 ? `${name}: ` : ""}${found} with p99 within ${formatTime(p99)}`,
      detail: evidence,
    };
  });
}

/** Latency against load: every step tried, by rate. */
export function stepTable({ steps }: CapacityFinding): Table {
  return {
    head: ["offered", "throughput", "latency.p50", "latency.p99", "outcome"],
    rows: steps.toSorted((a, b) => a.rate - b.rate).map((step) => [
      { text: perSecond(step.rate) },
      { text: perSecond(step.throughput) },
      { text: formatMetric("latency.p50", step.p50) },
      { text: formatMetric("latency.p99", step.p99) },
      step.passed ? { text: "passed", tone: "good" } : { text: "failed", note: step.reason ?? undefined, tone: "bad" },
    ]),
  };
}

export function capacityBlocks(capacity: Capacity): Block[] {
  const { variants } = capacity;
  return [
    ...findingBlocks(capacityFindings(capacity)),
    ...variants.filter(({ steps }) => steps.length > 0).flatMap((variant) =>
      section(`Latency against load${variants.length > 1 ? `: ${variant.name}` : ""}`, [
        { kind: "table", table: stepTable(variant) },
      ])
    ),
  ];
}
