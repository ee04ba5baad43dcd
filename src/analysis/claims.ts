import type { MetricName } from "../metrics/catalog.ts";
import type { JudgedClaim, Result, VariantResult } from "../result/schema.ts";
import type { Claim, Plan } from "../scenario/settings.ts";
import { isVersion } from "../support/versions.ts";
import { workloadOf } from "../workload/patterns.ts";
import { isSafeAgainst } from "../workload/safety.ts";
import { hasPrograms } from "../workload/workload.ts";
import { evidenceFor } from "./evidence.ts";
import { partOf } from "./parts.ts";
import { judge, type Question, type Sampling } from "./verdict.ts";

/** What a variant claims without being told to. */
function implicitClaims({ name, settings, broker }: VariantResult, own: Claim[]): Claim[] {
  const none = (metric: Claim["metric"], says: string): Claim => ({
    says,
    metric,
    relation: "is",
    bound: 0,
    variant: name,
  });
  const workload = workloadOf(settings);
  const { faults } = workload;
  const claimed = (...metrics: MetricName[]): boolean =>
    own.some(({ variant, metric }) => variant === name && metrics.includes(metric));
  const publishers = hasPrograms(workload.producers);
  const safe = faults.length > 0 && faults.every((fault) => isSafeAgainst(workload, fault, broker));
  return [
    ...faults.length === 0 && !claimed("lost") ? [none("lost", "Nothing is lost")] : [],
    ...safe && !claimed("lost", "lostConfirmed")
      ? [
        publishers
          ? none("lost", "Nothing that was reported as sent is lost")
          : none("lostConfirmed", "No confirmed message is lost"),
      ]
      : [],
    none("unexpected", "Nothing unexpected is delivered"),
    ...publishers ? [] : [none("corrupt", "Nothing is corrupt")],
  ];
}

/** The verdict and the evidence on a scenario's own claims, then on each variant's implicit ones. */
export function judgeClaims(claims: Claim[], variants: VariantResult[], sampling: Sampling): JudgedClaim[] {
  const byName = new Map(variants.map((variant) => [variant.name, variant]));

  function judged({ says, metric, relation, bound, variant, relativeTo, of }: Claim, implicit: boolean): JudgedClaim {
    const claim = { metric, relation, bound, variant, relativeTo: relativeTo ?? null, of: of ?? null, implicit };
    const narrowed = (whole?: VariantResult): VariantResult | undefined =>
      whole && of !== undefined ? partOf(whole, of) : whole;
    const subject = narrowed(byName.get(variant));
    const reference = relativeTo === undefined ? undefined : narrowed(byName.get(relativeTo));
    if (!subject || (relativeTo !== undefined && !reference)) {
      const evidence = `There is nothing to judge: ${subject ? relativeTo : variant} did not run.`;
      return { says, verdict: "inconclusive", evidence, open: false, ...claim };
    }
    const routine = implicit && (metric === "unexpected" || metric === "corrupt");
    const question: Question = { metric, relation, bound, subject, reference, routine, ...sampling };
    const answer = judge(question);
    const contrast = variants.length === 2 && !implicit && of === undefined
      ? variants.find((other) => other !== subject)
      : undefined;
    const { verdict, open = false } = answer;
    return { says, verdict, evidence: evidenceFor(question, answer, contrast), open, ...claim };
  }

  return [
    ...claims.map((claim) => judged(claim, false)),
    ...variants.flatMap((variant) => implicitClaims(variant, claims)).map((claim) => judged(claim, true)),
  ];
}

/** Whether a variant ran on a broker in this range of versions. */
export function runsOn({ broker }: VariantResult, versions: string | undefined): boolean {
  return versions === undefined || isVersion(broker.version, versions);
}

/** The verdicts on a plan's claims, but for the variants and claims that are for other versions of the broker. */
export function judgePlan(
  plan: Pick<Plan, "claims" | "versions">,
  all: VariantResult[],
  sampling: Sampling,
): Pick<Result, "claims" | "skipped"> {
  const skipped: Result["skipped"] = [];
  const applies = (what: string, versions: string | undefined, variants: VariantResult[]): boolean => {
    const other = variants.find((variant) => !runsOn(variant, versions));
    const reason = other && `it is for RabbitMQ ${versions}, and this is ${other.broker.version}`;
    if (reason && !skipped.some((each) => each.what === what && each.reason === reason)) skipped.push({ what, reason });
    return !reason;
  };
  const none = all.every((variant) => !runsOn(variant, plan.versions));
  const variants = all.filter((each) =>
    applies(none ? "The scenario" : `The variant ${each.name}`, plan.versions, [each])
  );
  const claims = plan.claims.filter(({ says, versions, variant, relativeTo }) => {
    const about = all.filter(({ name }) => name === variant || name === relativeTo);
    return about.every((each) => variants.includes(each)) && applies(`The claim "${says}"`, versions, about);
  });
  // A skipped claim on loss leaves the standing one in force.
  return { claims: judgeClaims(claims, variants, sampling), skipped };
}
