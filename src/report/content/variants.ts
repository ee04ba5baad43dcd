import { METRIC_NAMES, type MetricName, METRICS } from "../../metrics/catalog.ts";
import { formatMetric } from "../../metrics/format.ts";
import type { Result, Round, VariantResult } from "../../result/schema.ts";
import { type Block, type Cell, DASH, footnote, type Table, transpose } from "./blocks.ts";

/** With more variants than this, each gets a row rather than a column. */
const MOST_COLUMNS = 6;

const SPEED: MetricName[] = ["throughput", "publishRate", "makespan", "latency.p50", "latency.p99"];
const SAFETY: MetricName[] = ["published", "expected", "completed", "lost", "duplicated", "redelivered"];
const AFTER_FAULTS: MetricName[] = ["outage", "redeliveryDelay.max"];
const UNLESS_ZERO: MetricName[] = [
  "nacked",
  "unroutable",
  "undrained",
  "reordered",
  "unexpected",
  "corrupt",
  "timedOut",
];
const HARM: MetricName[] = ["lost", "lostConfirmed", "undrained", "unexpected", "corrupt", "timedOut"];

/** Whether the true value may be higher, because work was skipped or messages were never sent. */
export function isLowerBound(rounds: Round[], metric: MetricName): boolean {
  return (metric === "makespan" || metric.startsWith("latency.")) &&
    rounds.some(({ conditions }) => conditions.rushed > 0 || conditions.unsent > 0);
}

/** "2.1–2.2 s": the unit once, where both ends share it. */
export function formatRange(low: string, high: string): string {
  const unit = (text: string): string => text.replace(/^[\d.,]+/, "");
  return `${unit(low) === unit(high) ? low.slice(0, low.length - unit(low).length) : low}–${high}`;
}

/** A variant's summary of one metric, with its interval or, for a count that differs by round, its range. */
export function metricCell(variant: VariantResult, metric: MetricName): Cell {
  const summary = variant.summary[metric];
  if (!summary) return { text: DASH };
  const { value, low, high } = summary;
  const spread = low !== null && high !== null && low !== high;
  return {
    text: `${isLowerBound(variant.rounds, metric) ? "≥ " : ""}${formatMetric(metric, value)}`,
    note: spread ? formatRange(formatMetric(metric, low), formatMetric(metric, high)) : undefined,
    tone: HARM.includes(metric) && value > 0 ? "bad" : undefined,
  };
}

/** The metrics that the scenario's own claims are about. */
export function claimedMetrics({ claims }: Result): MetricName[] {
  return [...new Set(claims.filter((claim) => !claim.implicit).map((claim) => claim.metric))];
}

/** The metrics worth a row for this result: measurements, then counts. */
export function shownMetrics(result: Result): MetricName[] {
  const { variants } = result;
  const occurs = (metric: MetricName): boolean => variants.some(({ summary }) => (summary[metric]?.value ?? 0) > 0);
  const shared = variants.some(({ settings }) => settings.consumers.count > 1);
  const wanted = new Set<MetricName>([
    ...SPEED,
    ...SAFETY,
    ...claimedMetrics(result),
    ...result.gate.metrics,
    ...[...AFTER_FAULTS, ...UNLESS_ZERO].filter(occurs),
    ...(shared && occurs("imbalance") ? ["imbalance" as const] : []),
    ...(occurs("lost") ? ["lostConfirmed" as const] : []),
  ]);
  const ordered = [...new Set([...SPEED, ...METRIC_NAMES])].filter((metric) => wanted.has(metric));
  return ["measurement", "count"].flatMap((kind) => ordered.filter((metric) => METRICS[metric].kind === kind));
}

/** The variants side by side. */
export function variantTable({ variants, plannedRounds }: Result, metrics: MetricName[]): Table {
  const rows = metrics.map((metric) => [{ text: metric }, ...variants.map((each) => metricCell(each, metric))]);
  if (variants.some(({ rounds }) => rounds.length !== plannedRounds)) {
    rows.unshift([{ text: "rounds" }, ...variants.map(({ rounds }) => ({ text: String(rounds.length) }))]);
  }
  const table = { head: ["", ...variants.map(({ name }) => name)], rows, byVariant: true };
  return variants.length > MOST_COLUMNS ? transpose(table) : table;
}

/** Explains the mark on lower bounds, if there are any. */
export function lowerBoundNote(variants: VariantResult[]): string | undefined {
  if (!variants.some(({ rounds }) => isLowerBound(rounds, "makespan"))) return undefined;
  return "Times marked ≥ are lower bounds: some messages were never sent, or were drained without their work.";
}

export const ONE_ROUND = "One round gives no interval: use --rounds to see how much these figures vary.";

export function isRepeated({ variants }: Result): boolean {
  return variants.some(({ rounds }) => rounds.length > 1);
}

export function hasRounds({ variants }: Result): boolean {
  return variants.some(({ rounds }) => rounds.length > 0);
}

/** The table of variants with its notes. */
export function variantBlocks(result: Result): Block[] {
  if (!hasRounds(result)) return [];
  const brackets = "Means per round. In brackets: the 95% interval, or a count's least and most.";
  const floors = lowerBoundNote(result.variants);
  return [
    { kind: "table", table: variantTable(result, shownMetrics(result)) },
    footnote(isRepeated(result) ? brackets : ONE_ROUND),
    ...(floors ? [footnote(floors)] : []),
  ];
}
