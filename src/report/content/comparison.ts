import { formatMetric } from "../../metrics/format.ts";
import type { Comparison } from "../../result/schema.ts";
import { type Block, type Cell, DASH, type Finding, findingBlocks, footnote, type Table, type Tone } from "./blocks.ts";
import { formatDate, formatPercent } from "./words.ts";

export type ComparedRow = Comparison["rows"][number];

export const VERDICT_TONES: Record<ComparedRow["verdict"] | Comparison["verdict"], Tone> = {
  "passed": "good",
  "improved": "good",
  "within tolerance": "good",
  "inconclusive": "unsure",
  "regressed": "bad",
};

const CHANGE = new Intl.NumberFormat("en-US", {
  style: "percent",
  signDisplay: "exceptZero",
  maximumFractionDigits: 1,
});

/** A ratio as a signed percentage. */
export function formatChange(ratio: number): string {
  return CHANGE.format(ratio - 1);
}

/** Which two runs were compared. */
export function comparedRuns({ old, new: current }: Comparison): string {
  return `Old: ${old.title}, ${formatDate(old.startedAt)}. New: ${current.title}, ${formatDate(current.startedAt)}.`;
}

/** The gate's verdict, then whatever differs between the runs. */
export function gateFindings({ verdict, tolerance, rows, workloadChanges, environmentChanges }: Comparison): Finding[] {
  const text = {
    passed: "No regression against the baseline",
    regressed: "Worse than the baseline",
    inconclusive: "A regression against the baseline cannot be ruled out",
  }[verdict];
  const outcomes = [...Map.groupBy(rows, (row) => row.verdict)].map(([outcome, each]) => `${each.length} ${outcome}`);
  const detail = `${outcomes.join(", ")}. Measurements may worsen by ${formatPercent(tolerance)}; counts are exact.`;
  const changed = (what: string, changes: Comparison["workloadChanges"]): Finding[] =>
    changes.length === 0 ? [] : [{
      label: "changed",
      tone: "unsure",
      text: `The ${what} differs between the runs, which may explain any difference.`,
      detail: changes.map((change) => `${change.key}: ${change.old} → ${change.new}`).join("; "),
    }];
  return [
    { label: verdict, tone: VERDICT_TONES[verdict], text, detail },
    ...changed("environment", environmentChanges),
    ...changed("workload", workloadChanges),
  ];
}

/** A row's metric, and its variant if there are several. */
export function rowName({ rows }: Comparison, { variant, metric }: ComparedRow): string {
  return rows.some((row) => row.variant !== variant) ? `${metric} of ${variant}` : metric;
}

/** The evidence for each row that did not simply stay within the tolerance. */
export function rowFindings(comparison: Comparison): Finding[] {
  return comparison.rows.filter(({ verdict }) => verdict !== "within tolerance").map((row) => (
    { label: row.verdict, tone: VERDICT_TONES[row.verdict], text: rowName(comparison, row), detail: row.evidence }
  ));
}

function changeCell({ ratio }: ComparedRow): Cell {
  if (!ratio) return { text: DASH };
  const { value, low, high } = ratio;
  const note = low === null || high === null ? undefined : `${formatChange(low)} to ${formatChange(high)}`;
  return { text: formatChange(value), note };
}

function comparisonTable(comparison: Comparison, rows: ComparedRow[]): Table {
  return {
    head: ["", "old", "new", "change", "verdict"],
    rows: rows.map((row) => [
      { text: rowName(comparison, row) },
      { text: formatMetric(row.metric, row.old) },
      { text: formatMetric(row.metric, row.new) },
      changeCell(row),
      {
        text: row.verdict,
        tone: VERDICT_TONES[row.verdict],
        note: row.verdict === "inconclusive" && row.roundsNeeded ? `needs ${row.roundsNeeded} rounds` : undefined,
      },
    ]),
  };
}

/** Old beside new. Counts that are 0 on both sides, and pass, share one line. */
export function comparedBlocks(comparison: Comparison): Block[] {
  const { rows } = comparison;
  const quiet = (row: ComparedRow): boolean => row.verdict === "within tolerance" && row.old === 0 && row.new === 0;
  const loud = new Set(rows.filter((row) => !quiet(row)).map(({ metric }) => metric));
  const zeros = [...new Set(rows.map(({ metric }) => metric))].filter((metric) => !loud.has(metric));
  return [
    { kind: "table", table: comparisonTable(comparison, rows.filter(({ metric }) => loud.has(metric))) },
    footnote("Each change is given with the bounds that its verdict rests on."),
    ...(zeros.length > 0 ? [footnote(`0 in both runs: ${zeros.join(", ")}.`)] : []),
  ];
}

export function comparisonBlocks(comparison: Comparison): Block[] {
  return [
    footnote(comparedRuns(comparison)),
    ...findingBlocks(gateFindings(comparison)),
    ...comparedBlocks(comparison),
    ...findingBlocks(rowFindings(comparison)),
  ];
}
