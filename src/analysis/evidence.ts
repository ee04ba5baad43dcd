import { type MetricName, METRICS } from "../metrics/catalog.ts";
import { counted, formatMetric, formatNumber, listed } from "../metrics/format.ts";
import type { VariantResult } from "../result/schema.ts";
import { type Fate, FATES } from "../result/stories.ts";
import { oracleOf } from "../workload/oracle.ts";
import { workloadOf } from "../workload/patterns.ts";
import { harmsBroker } from "../workload/workload.ts";
import { isWide, lowerBound, survivorsOnly } from "./caveats.ts";
import type { Estimate } from "./interval.ts";
import { capitalised, causesOf, nameOf, span, totalOf, whenFaults } from "./phrases.ts";
import { summariseMetric, valuesOf } from "./summary.ts";
import { type Answer, measured, type Question, ratios } from "./verdict.ts";

/** What a variant did, with `N` for the count, and the metric that gives it scale: at `TOTAL`, or else after `N`. */
const COUNTED: Partial<Record<MetricName, [phrase: string, outOf?: MetricName]>> = {
  published: ["published N"],
  confirmed: ["had confirms for N", "published"],
  nacked: ["had refusals for N", "published"],
  unroutable: ["had no route for N", "published"],
  completed: ["completed N", "expected"],
  parked: ["parked N", "expected"],
  returned: ["had returns for N", "published"],
  deadLettered: ["dead-lettered N", "expected"],
  rejected: ["rejected N deliveries"],
  consumerTimeouts: ["had consumers time out N times"],
  lost: ["lost N", "expected"],
  lostConfirmed: ["lost N after a confirm", "expected"],
  undrained: ["left N undrained", "expected"],
  duplicated: ["duplicated N"],
  redelivered: ["redelivered N"],
  reordered: ["reordered N", "expected"],
  timedOut: ["timed out on N", "published"],
  expected: ["was due N deliveries from TOTAL", "published"],
  unexpected: ["had N unexpected deliveries from TOTAL", "published"],
  corrupt: ["had N corrupt deliveries from TOTAL", "published"],
  dispatchSpread: ["had a gap of N between its busiest and its idlest consumer over TOTAL", "published"],
};

/** The fate whose causes explain a count. */
function fateBehind(metric: MetricName): Fate | undefined {
  return ["lostConfirmed", "completed", "parked"].includes(metric) ? "lost" : FATES.find((fate) => fate === metric);
}

/** The faults are named beside a count only where no harm was done. Harm is put down to its causes, or to nothing. */
function circumstances(variant: VariantResult, metric: MetricName): string {
  const fate = fateBehind(metric);
  return fate && valuesOf(variant.rounds, fate).some((value) => value > 0) ? "" : whenFaults(variant);
}

function countPhrase(variant: VariantResult, metric: MetricName, detail: "with total" | "brief"): string {
  const [template, outOf] = COUNTED[metric]!;
  const count = span(valuesOf(variant.rounds, metric));
  const phrase = count === "1" ? template.replace("deliveries", "delivery") : template;
  if (phrase.includes("TOTAL")) return phrase.replace("N", count).replace("TOTAL", totalOf(variant, outOf!));
  return phrase.replace("N", outOf && detail === "with total" ? `${count} of ${totalOf(variant, outOf)}` : count);
}

/** A count, and beside a loss of none, what was paid for that. */
function deeds(variant: VariantResult, metric: MetricName, detail: "with total" | "brief"): string {
  const some = (name: MetricName): boolean => valuesOf(variant.rounds, name).some((value) => value > 0);
  const price = metric === "lost" && !some(metric) ? (["redelivered", "duplicated"] as const).filter(some) : [];
  const deeds = [countPhrase(variant, metric, detail), ...price.map((name) => countPhrase(variant, name, "brief"))];
  return `${nameOf(variant)} ${listed(deeds)}`;
}

function countFacts({ subject, reference, metric }: Question, other?: VariantResult): string[] {
  const rounds = valuesOf(subject.rounds, metric).length;
  const each = rounds > 1 ? ` in each of ${rounds} rounds` : "";
  const facts = [`${deeds(subject, metric, "with total")}${each}${circumstances(subject, metric)}`];
  if (!other) return facts;
  const alike = whenFaults(other) === whenFaults(subject);
  const faults = alike ? "" : whenFaults(other) ? circumstances(other, metric) : " without a fault";
  const pairs = reference ? ratios(subject, reference, metric) : [];
  const ratio = pairs.length > 0 ? `, a ratio of ${span(pairs, formatNumber)}` : "";
  return [...facts, `${deeds(other, metric, "brief")}${faults}${ratio}`];
}

function interval(
  estimate: Estimate,
  rounds: number,
  format: (value: number) => string,
  { sequential }: Question,
): string {
  const { low, high } = estimate;
  if (isWide(estimate)) return `(the interval from ${rounds} rounds is too wide to tell)`;
  return low === null
    ? `(${counted(rounds, "round")})`
    : `(${sequential ? "sequential " : ""}95% interval ${format(low)} to ${format(high!)}, ${rounds} rounds)`;
}

function measurementFacts(question: Question, other?: VariantResult): string[] {
  const { subject, reference, metric } = question;
  const format = (value: number): string => formatMetric(metric, value);
  const value = (variant: VariantResult): string =>
    `${lowerBound(variant, metric) ? "at least " : ""}${format(summariseMetric(variant.rounds, metric)!.value)}${
      survivorsOnly(variant, metric) ? " among the survivors" : ""
    }`;
  const opening = `${nameOf(subject)} had ${metric} ${value(subject)}`;
  const found = measured(question);
  if (!reference) {
    const own = `${opening} ${interval(found!, valuesOf(subject.rounds, metric).length, format, question)}${
      whenFaults(subject)
    }`;
    return other ? [own, `${nameOf(other)} had ${value(other)}`] : [own];
  }
  const against = other ? ` against ${value(other)} for ${nameOf(other)}` : "";
  const pairs = ratios(subject, reference, metric).length;
  const ratio = found
    ? `, a ratio of ${formatNumber(found.value)} ${interval(found, pairs, formatNumber, question)}`
    : "";
  return [`${opening}${against}${whenFaults(subject)}${ratio}`];
}

/** What messages that a classic queue kept through a kill leave open. */
function aboutPower(variant: VariantResult, metric: MetricName): string {
  const workload = workloadOf(variant.settings);
  const kept = fateBehind(metric) === "lost" &&
    variant.rounds.every(({ metrics }) => !(metrics.lostConfirmed ?? metrics.lost));
  const killed = harmsBroker(workload, "abrupt") && !harmsBroker(workload, "losesUnsynced");
  const classic = oracleOf(workload).reachedQueues.some(({ type, durable }) => type === "classic" && durable);
  return kept && killed && classic ? "That a classic queue survives a kill shows nothing about power loss." : "";
}

/** A sentence with the numbers behind an answer. `contrast` is a variant worth showing beside the subject. */
export function evidenceFor(question: Question, { verdict, doubt }: Answer, contrast?: VariantResult): string {
  const { subject, reference, metric, relation, bound } = question;
  const hasData = (variant: VariantResult): boolean => valuesOf(variant.rounds, metric).length > 0;
  if (!hasData(subject)) return `There is nothing to judge: ${doubt}.`;
  const other = [reference ?? contrast].find((variant) => variant && hasData(variant));
  const facts = (METRICS[metric].kind === "count" ? countFacts : measurementFacts)(question, other);
  const limit = `${relation === "is" ? "exactly" : relation} ${reference ? bound : formatMetric(metric, bound)}`;
  // A bound of zero that was kept goes without saying.
  const claimed = bound !== 0 || verdict === "fails"
    ? [`the claim${other && !reference ? ` for ${nameOf(subject)}` : ""} is ${limit}`]
    : [];
  const sentence = `${[...facts, ...claimed].join("; ")}${doubt ? `, but ${doubt}` : ""}.`;
  const fate = fateBehind(metric);
  const harmed = fate && (metric !== "lostConfirmed" || valuesOf(subject.rounds, metric).some((value) => value > 0));
  return [capitalised(sentence), harmed && causesOf(subject, fate), verdict === "holds" && aboutPower(subject, metric)]
    .filter(Boolean).join(" ");
}
