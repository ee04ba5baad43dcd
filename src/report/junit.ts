import { h, type VNode } from "preact";
import { render } from "preact-render-to-string";
import type { Comparison, LossNote, Result } from "../result/schema.ts";
import { sum } from "../support/sum.ts";
import { claimWords, statusFindings } from "./content/findings.ts";
import { oneLine } from "./content/words.ts";

interface Case {
  variant: string;
  name: string;
  verdict: string;
  evidence: string;
}

/** Most CI systems show a skipped case as green, so an inconclusive one is an error. */
const PROBLEMS: Record<string, "failure" | "error" | undefined> = {
  fails: "failure",
  regressed: "failure",
  inconclusive: "error",
  unfinished: "error",
  interrupted: "error",
  failed: "error",
};

function counts(cases: Case[]): Record<string, number> {
  const of = (problem: string): number => cases.filter(({ verdict }) => PROBLEMS[verdict] === problem).length;
  return { tests: cases.length, failures: of("failure"), errors: of("error") };
}

function testcase(suite: string, { variant, name, verdict, evidence }: Case): VNode {
  const problem = PROBLEMS[verdict];
  const text = oneLine(evidence);
  const outcome = problem
    ? h(problem, { type: verdict, message: text }, text)
    : verdict === "skipped"
    ? h("skipped", { message: text })
    : h("system-out", {}, text);
  return h("testcase", { classname: oneLine(`${suite}.${variant}`), name: oneLine(name) }, outcome) as VNode;
}

function document(name: string, cases: Case[], timing: Record<string, string>): string {
  const lines = cases.flatMap((each) => ["\n", testcase(name, each)]);
  const suite = h("testsuite", { name: oneLine(name), ...counts(cases), ...timing }, lines, "\n");
  // XML forbids this one sequence in text, which HTML's escaping leaves alone.
  const xml = render(h("testsuites", counts(cases), "\n", suite, "\n")).replaceAll("]]>", "]]&gt;");
  return `<?xml version="1.0" encoding="UTF-8"?>\n${xml}\n`;
}

function gateCases({ rows }: Comparison): Case[] {
  return rows.map((row) => (
    { ...row, name: `${row.metric} does not regress`, verdict: row.verdict === "not gated" ? "skipped" : row.verdict }
  ));
}

/** Loss that no claim forbids fails nothing, but it comes first. */
function lossCases(loss: LossNote[]): Case[] {
  return loss.map(({ variant, fate, text, causes }) => ({
    variant,
    name: text,
    verdict: fate,
    evidence: `${text} ${causes}`,
  }));
}

/** Regressions, then the loss, then the rest. */
function ordered(gate: Case[], loss: Case[], others: Case[]): Case[] {
  const { regressed = [], rest = [] } = Object.groupBy(
    gate,
    ({ verdict }) => verdict === "regressed" ? verdict : "rest",
  );
  return [...regressed, ...loss, ...others, ...rest];
}

/** One case for each claim, gated metric and capacity finding, and an error for a run that did not finish. */
export function resultJunit(result: Result): string {
  const { capacity, comparison, claims, variants } = result;
  const verdicts: Case[] = [
    ...statusFindings(result).map(({ label, text, detail = "" }) => (
      { variant: "run", name: "The run finishes", verdict: label, evidence: `${text} ${detail}` }
    )),
    ...(capacity?.variants ?? []).map(({ name, rate, evidence }) => (
      { variant: name, name: "A sustainable rate is found", verdict: rate === null ? "fails" : "holds", evidence }
    )),
    ...(result.size ? [result.size] : []).map(({ path, value, decided, evidence }) => (
      {
        variant: "size",
        name: `The least ${path} is found`,
        verdict: !decided ? "inconclusive" : value === null ? "fails" : "holds",
        evidence,
      }
    )),
    ...claims.map((claim) => ({ ...claim, name: claimWords(result, claim) })),
    ...result.skipped.map(({ what, reason }) => ({ variant: "run", name: what, verdict: "skipped", evidence: reason })),
  ];
  const cases = ordered(comparison ? gateCases(comparison) : [], lossCases(result.loss), verdicts);
  const elapsed = sum(variants.flatMap(({ rounds }) => rounds.map((round) => round.elapsed)));
  return document(result.name, cases, { timestamp: result.startedAt.slice(0, 19), time: (elapsed / 1000).toFixed(3) });
}

export function comparisonJunit(comparison: Comparison): string {
  return document(comparison.new.title, ordered(gateCases(comparison), lossCases(comparison.new.loss), []), {});
}
