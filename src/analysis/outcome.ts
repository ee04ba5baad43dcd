import type { Result } from "../result/schema.ts";
import { EXIT, type ExitCode } from "../support/errors.ts";

const WORST_FIRST = [EXIT.interrupted, EXIT.broken, EXIT.badInput, EXIT.failed, EXIT.inconclusive];

/** The exit code that stands for several. */
export function worstExit(codes: ExitCode[]): ExitCode {
  return WORST_FIRST.find((code) => codes.includes(code)) ?? EXIT.ok;
}

/** What a result's claims and its comparison call for. */
export function exitCodeOf({ claims, comparison }: Pick<Result, "claims" | "comparison">): ExitCode {
  const verdicts = [...claims.map((claim) => claim.verdict), comparison?.verdict];
  if (verdicts.includes("fails") || verdicts.includes("regressed")) return EXIT.failed;
  return verdicts.includes("inconclusive") ? EXIT.inconclusive : EXIT.ok;
}
