import type { JudgedClaim, VariantResult } from "../result/schema.ts";
import type { Claim } from "../scenario/settings.ts";
import { evidenceFor } from "./evidence.ts";
import { judge, type Question } from "./verdict.ts";

/** What a variant claims without being told to. */
function implicitClaims({ name, settings }: VariantResult, own: Claim[]): Claim[] {
  const none = (metric: Claim["metric"], says: string): Claim => ({
    says,
    metric,
    relation: "is",
    bound: 0,
    variant: name,
  });
  const mayLose = settings.faults.length > 0 ||
    own.some(({ variant, metric }) => variant === name && metric === "lost");
  return [
    ...mayLose ? [] : [none("lost", "Nothing is lost")],
    none("unexpected", "Nothing unexpected is delivered"),
    // A user's own consumer does not show Harrier the bodies.
    ...settings.consumers.command ? [] : [none("corrupt", "Nothing is corrupt")],
  ];
}

/** The verdict and the evidence on a scenario's own claims, then on each variant's implicit ones. */
export function judgeClaims(claims: Claim[], variants: VariantResult[], plannedRounds: number): JudgedClaim[] {
  const byName = new Map(variants.map((variant) => [variant.name, variant]));

  function judged({ says, metric, relation, bound, variant, relativeTo }: Claim, implicit: boolean): JudgedClaim {
    const claim = { metric, relation, bound, variant, relativeTo: relativeTo ?? null, implicit };
    const subject = byName.get(variant);
    const reference = relativeTo === undefined ? undefined : byName.get(relativeTo);
    if (!subject || (relativeTo !== undefined && !reference)) {
      const evidence = `There is nothing to judge: ${subject ? relativeTo : variant} did not run.`;
      return { says, verdict: "inconclusive", evidence, ...claim };
    }
    const question: Question = { metric, relation, bound, subject, reference, implicit, plannedRounds };
    const answer = judge(question);
    const contrast = variants.length === 2 && !implicit ? variants.find((other) => other !== subject) : undefined;
    return { says, verdict: answer.verdict, evidence: evidenceFor(question, answer, contrast), ...claim };
  }

  return [
    ...claims.map((claim) => judged(claim, false)),
    ...variants.flatMap((variant) => implicitClaims(variant, claims)).map((claim) => judged(claim, true)),
  ];
}
