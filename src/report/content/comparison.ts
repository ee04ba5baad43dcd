import { formatMetric } from "../../metrics/format.ts";
import type { Comparison } from "../../result/schema.ts";
import { shorten } from "../../support/text.ts";
import { type Block, type Cell, DASH, type Finding, findingBlocks, footnote, type Table, type Tone } from "./blocks.ts";
import { marked, markNotes } from "./figures.ts";
import { lossFindings, warningFinding } from "./notes.ts";
import { formatDate, formatPercent } from "./words.ts";

export type ComparedRow = Comparison["rows"][number];

export const VERDICT_TONES: Record<ComparedRow["verdict"] | Comparison["verdict"], Tone> = {
  "passed": "good",
  "improved": "good",
  "within tolerance": "good",
  "inconclusive": "unsure",
  "not gated": "unsure",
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

/** "Acknowledgement, 2026-01-05 10:00 UTC, results/…". */
export function runName({ title, startedAt, path }: Comparison["old"]): string {
  return [title, formatDate(startedAt), ...path === null ? [] : [path]].join(", ");
}

/** The two runs, each with what a sentence calls it. */
export function sidesOf({ old, new: current }: Comparison): [string, Comparison["old"]][] {
  return [["Old", old], ["New", current]];
}

/** The gate's verdict and each row behind it, if something regressed. */
export function regressionFindings(comparison: Comparison): Finding[] {
  if (comparison.verdict !== "regressed") return [];
  return [gateFindings(comparison)[0], ...rowFindings(comparison).filter(({ tone }) => tone === "bad")];
}

/** What a comparison of two saved results says: a regression, then loss on either side, then all the rest. */
export function comparisonFindings(comparison: Comparison): Finding[] {
  const lead = regressionFindings(comparison);
  return [
    ...lead,
    ...sidesOf(comparison).reverse().flatMap(([name, { loss }]) => lossFindings(loss, `${name} run: `)),
    ...otherGateFindings(comparison),
    ...sideWarnings(comparison, "New"),
  ];
}

/** All that the gate says besides a regression, with the baseline's warnings. */
export function otherGateFindings(comparison: Comparison): Finding[] {
  const rest = [...gateFindings(comparison), ...rowFindings(comparison)].filter(({ tone }) => tone !== "bad");
  return [...rest, ...sideWarnings(comparison, "Old")];
}

function sideWarnings(comparison: Comparison, side: string): Finding[] {
  const variants = new Set(comparison.rows.map(({ variant }) => variant)).size;
  return sidesOf(comparison).filter(([name]) => name === side)
    .flatMap(([name, { warnings }]) => warnings.map((warning) => warningFinding(warning, variants, `${name} run: `)));
}

/** One side's value in a row, with the marks of its caveats. */
export function comparedValue(row: ComparedRow, side: "old" | "new"): string {
  return row[side] === null ? DASH : marked(formatMetric(row.metric, row[side]), row[`${side}Caveats`]);
}

/** The gate's verdict, then whatever differs between the runs. */
export function gateFindings(comparison: Comparison): Finding[] {
  const { verdict, tolerance, rows, workloadChanges, environmentChanges, paired, old } = comparison;
  const reference = paired ? old.path : "the baseline";
  const text = {
    passed: `No regression against ${reference}`,
    regressed: `Worse than ${reference}`,
    inconclusive: `A regression against ${reference} cannot be ruled out`,
  }[verdict];
  const outcomes = [...Map.groupBy(rows, (row) => row.verdict)].map(([outcome, each]) => `${each.length} ${outcome}`);
  const detail = `${outcomes.join(", ")}. Measurements may worsen by ${formatPercent(tolerance)}; counts are exact.`;
  const changed = (what: string, changes: Comparison["workloadChanges"]): Finding[] =>
    changes.length === 0 ? [] : [{
      label: "changed",
      tone: "unsure",
      text: `The ${what} differs between the runs, which may explain any difference.`,
      detail: changes.map((change) => `${change.key}: ${shorten(change.old)} → ${shorten(change.new)}`).join("; "),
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
  return comparison.rows.filter(({ verdict }) => verdict !== "within tolerance" && verdict !== "not gated").map((
    row,
  ) => (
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
      { text: comparedValue(row, "old") },
      { text: comparedValue(row, "new") },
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
    ...rows.some(({ verdict }) => verdict === "not gated")
      ? [
        footnote(
          "Not gated: a tail with too few samples, or a figure that fails the gate only if it is shown to be worse.",
        ),
      ]
      : [],
    ...markNotes(rows.flatMap(({ oldCaveats, newCaveats }) => [...oldCaveats, ...newCaveats])).map(footnote),
    ...(zeros.length > 0 ? [footnote(`0 in both runs: ${zeros.join(", ")}.`)] : []),
  ];
}

/** The two runs by name, the findings, and the table. */
export function comparisonBlocks(comparison: Comparison, findings = comparisonFindings(comparison)): Block[] {
  return [
    ...sidesOf(comparison).map(([name, side]): Block => ({
      kind: "link",
      label: name,
      text: runName(side),
      href: side.link,
    })),
    ...findingBlocks(findings),
    ...comparedBlocks(comparison),
  ];
}
