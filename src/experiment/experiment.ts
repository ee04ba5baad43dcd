import { join } from "node:path";
import { annotate } from "../analysis/annotate.ts";
import { summarise } from "../analysis/summary.ts";
import { runWithVariables } from "../launch/variables.ts";
import { logCleanUpIn } from "../process/guardian.ts";
import { linkTo } from "../report/names.ts";
import { writeProgress, writeReports } from "../report/write.ts";
import { saveResult } from "../result/save.ts";
import type { Round } from "../result/round.ts";
import type { Result } from "../result/schema.ts";
import type { Plan } from "../scenario/settings.ts";
import { broken, type HarrierError, isBreakdown, unforeseen } from "../support/errors.ts";
import { withoutSecrets } from "../support/secrets/hide.ts";
import { indexFile } from "./results-index.ts";
import { Session, type SessionOptions } from "./session.ts";

export interface Outcome {
  result: Result;
  /** Where the result and its reports are. */
  folder: string;
  /** Set when the status is `failed`. */
  failure: HarrierError | null;
}

/** What a command does with a session. */
export interface Experiment {
  /** Runs rounds into `result`, calling `save` after each, or without one for what it has so far. */
  perform(session: Session, result: Result, save: (latest?: Round) => Promise<void>): Promise<void>;
  /** Brings the verdicts up to date with the rounds, whose summaries are. `folder` is the run's. */
  judge(result: Result, folder: string): void;
  /** Further results, which are kept with the chief one. */
  others?(): { session: Session; result: Result }[];
}

/**
 * Runs an experiment and keeps its result on disk, whether it completes, fails or is interrupted.
 * Throws only if it could not begin.
 */
export async function runExperiment(plan: Plan, options: SessionOptions, experiment: Experiment): Promise<Outcome> {
  const { urls = [], managementUrl = "" } = options.broker;
  return await runWithVariables(plan, [...urls, managementUrl], () => runAndSave(plan, options, experiment));
}

async function runAndSave(plan: Plan, options: SessionOptions, experiment: Experiment): Promise<Outcome> {
  const session = new Session(plan, options);
  let result: Result;
  let failure: HarrierError | null = null;
  const all = (): { session: Session; result: Result }[] => [...experiment.others?.() ?? [], { session, result }];
  const save = async (): Promise<void> => {
    for (const { result } of all()) {
      for (const variant of result.variants) variant.summary = summarise(variant.rounds, result.auto !== null);
      annotate(result);
    }
    experiment.judge(result, session.folder);
    const copies = all().map(({ session: { folder }, result }) => ({ folder, copy: withoutSecrets(result) }));
    for (const { folder, copy } of copies) await saveResult(folder, copy);
    options.observer.saved(session.folder, copies.at(-1)!.copy);
    await writeProgress(session.folder, result);
  };
  try {
    result = await session.open();
    logCleanUpIn(join(session.folder, "clean-up.log"));
    try {
      await experiment.perform(session, result, async (latest) => {
        const { cutShort = null, pods } = latest?.conditions ?? {};
        await save();
        options.signal.throwIfAborted();
        if (cutShort === null || cutShort === pods?.lost) return;
        throw broken(
          `The run was stopped early because ${cutShort}.`,
          "Free some space, or set TMPDIR to a larger disk.",
        );
      });
      result.status = "complete";
    } catch (error) {
      failure = failureOf(error, options.signal);
      result.status = failure ? "failed" : "interrupted";
      result.error = failure?.message ?? null;
    }
    await save();
  } finally {
    options.observer.doing("Closing, and writing the reports");
    await session.close();
  }
  const index = await indexFile(options.out);
  for (const { session: { folder }, result } of all().reverse()) {
    await writeReports(folder, withoutSecrets(result), linkTo(index, folder));
  }
  return { result: withoutSecrets(result), folder: session.folder, failure };
}

/** Null for an interrupt. A signal can also carry a failure from outside the run. */
function failureOf(error: unknown, signal: AbortSignal): HarrierError | null {
  if (!signal.aborted) return unforeseen(error);
  return isBreakdown(signal.reason) ? signal.reason : null;
}
