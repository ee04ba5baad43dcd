import { join } from "node:path";
import { isRefused } from "../analysis/refusals.ts";
import type { Outcome } from "../experiment/experiment.ts";
import { noteNotRun } from "../experiment/results-index.ts";
import { counted } from "../metrics/format.ts";
import { hasRounds } from "../report/content/variants.ts";
import { resultMarkdown } from "../report/markdown.ts";
import { resultText } from "../report/terminal.ts";
import { appendStepSummary } from "../report/write.ts";
import type { Result } from "../result/schema.ts";
import type { Plan } from "../scenario/settings.ts";
import { EXIT, type ExitCode, unforeseen } from "../support/errors.ts";
import { STDOUT } from "../support/output.ts";
import { sum } from "../support/sum.ts";
import { shellWord } from "../support/shell.ts";
import { complain, print, shortPath, tell, view } from "./output.ts";
import { startWords } from "./start-words.ts";

/** What a run that did not complete has on disk. */
export function savedRounds(folder: string, { name, variants, capacity, hunt }: Result): string {
  if (hunt) {
    const found = `${counted(hunt.trials, "trial")} and ${counted(hunt.findings.length, "finding")}`;
    return `The hunt so far, with ${found}, is saved in ${shortPath(folder)}.`;
  }
  const [count, noun] = capacity
    ? [sum(capacity.variants.map(({ steps }) => steps.length)), "step"]
    : [sum(variants.map(({ rounds }) => rounds.length)), "round"];
  if (count === 0) return `No ${noun} of ${name} had finished, so no figures were saved.`;
  const cut = !capacity && variants.some(({ rounds }) => rounds.at(-1)?.conditions.cutShort);
  if (cut) {
    return `${counted(count, noun)} of ${name}, the last cut short, ${count === 1 ? "is" : "are"} saved in ${
      shortPath(folder)
    }.`;
  }
  return `${counted(count, noun)} of ${name} had finished, and ${count === 1 ? "is" : "are"} saved in ${
    shortPath(folder)
  }.`;
}

function isMeasured(result: Result): boolean {
  const { capacity, hunt, skipped, variants } = result;
  return hasRounds(result) || capacity !== null || (hunt?.trials ?? 0) > 0 || skipped.length > 0 ||
    variants.some(isRefused);
}

export function printResult(result: Result, json?: boolean): void {
  if (json) print(JSON.stringify(result));
  else if (isMeasured(result)) print(`\n${resultText(result, view())}`);
}

/** Shows a run's result. Gives the exit code of a run that did not complete, and null for one that did. */
export async function showOutcome({ result, folder, failure }: Outcome, json?: boolean): Promise<ExitCode | null> {
  const explained = !result.hunt &&
    result.variants.some(({ rounds }) => rounds.some(({ stories }) => stories !== null));
  const note = json ? tell : print;
  printResult(result, json);
  await appendStepSummary(resultMarkdown(result));
  if (isMeasured(result)) note(`\nReport: ${shortPath(join(folder, "report.html"))}`);
  if (explained) note(`To see the causes: ${[...startWords(), "explain", shortPath(folder)].map(shellWord).join(" ")}`);
  // Keeps the answer ahead of whatever follows on standard error.
  await STDOUT.flushed();
  if (failure) return complain(failure);
  if (result.status !== "interrupted") return null;
  tell(`Interrupted. ${savedRounds(folder, result)}`);
  return EXIT.interrupted;
}

/** Shows why a scenario could not begin, notes that for the index, and gives the exit code. */
export async function showNotStarted(plan: Plan, error: unknown, out: string, signal: AbortSignal): Promise<ExitCode> {
  const cause = unforeseen(signal.aborted ? signal.reason : error);
  // The output folder itself may be what failed.
  await noteNotRun(out, plan, signal.aborted ? "never ran" : "failed to start", cause.message).catch(() => {});
  if (cause.exitCode !== EXIT.interrupted) return complain(cause);
  tell(`Interrupted before ${plan.name} had begun, so nothing of it was saved.`);
  return cause.exitCode;
}
