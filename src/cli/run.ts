import type { Command } from "commander";
import { refuseChangedWorkload, workloadChanges } from "../analysis/changes.ts";
import { exitCodeOf, worstExit } from "../analysis/outcome.ts";
import { preflight, unfitness } from "../experiment/preflight.ts";
import { indexFile, noteNotRun, updateIndex } from "../experiment/results-index.ts";
import { runPlan } from "../experiment/run.ts";
import { openResult } from "../experiment/saved.ts";
import { someOf } from "../report/content/words.ts";
import { claimsText } from "../report/terminal.ts";
import type { Result } from "../result/schema.ts";
import { loadPlans } from "../scenario/load.ts";
import type { Plan } from "../scenario/settings.ts";
import { SUITES } from "../scenario/source/builtins.ts";
import { badInput, type ExitCode } from "../support/errors.ts";
import { addLoadFlags, brokerChoice, type LoadFlags, wholeNumber } from "./flags.ts";
import { onInterrupt } from "./interrupt.ts";
import { listBuiltins } from "./list.ts";
import { print, shortPath, tell, view } from "./output.ts";
import { watchProgress } from "./progress.ts";
import { repeatCommand } from "./repeat-command.ts";
import { showNotStarted, showOutcome } from "./show.ts";

interface RunFlags extends LoadFlags {
  rounds?: number;
  baseline?: string;
  tolerance?: string;
  allowChanges?: boolean;
}

function checkGate(plans: Plan[], baseline: Result | null, { tolerance, allowChanges }: RunFlags): void {
  if (baseline === null) {
    if (tolerance !== undefined || allowChanges) throw badInput("--tolerance and --allow-changes need --baseline.");
    return;
  }
  if (plans.length !== 1) throw badInput(`A baseline is the result of one scenario, and ${plans.length} were given.`);
  if (!allowChanges) refuseChangedWorkload(workloadChanges(baseline.variants, plans[0].variants));
  if (baseline.variants.some((variant) => variant.rounds.length < 2)) {
    tell("The baseline has fewer than 2 rounds, so the gate cannot judge speed. Make baselines with --rounds 6.");
  }
}

async function run(targets: string[], flags: RunFlags): Promise<ExitCode> {
  if (targets.length === 0) return await listBuiltins();
  const { out, json } = flags;
  const broker = await brokerChoice(flags);
  const baseline = flags.baseline === undefined
    ? null
    : { path: flags.baseline, result: await openResult(flags.baseline) };
  // The baseline's seed has its faults pick the same workers.
  const loaded = await loadPlans(targets, {
    ...flags,
    seed: flags.seed ?? baseline?.result.seed,
    hasBaseline: baseline !== null,
  });
  const unasked = ({ target }: Plan): boolean =>
    targets.some((name) => SUITES.get(name)?.includes(target!)) && !targets.includes(target!);
  const { plans = [], skipped = [] } = Object.groupBy(
    loaded,
    (plan) => unasked(plan) && unfitness(plan, broker) ? "skipped" : "plans",
  );
  for (const plan of plans) preflight(plan, broker);
  checkGate(plans, baseline?.result ?? null, flags);
  for (const plan of skipped) {
    const { why } = unfitness(plan, broker)!;
    tell(`Skipping ${plan.name}: it ${why}`);
    await noteNotRun(out, plan, "skipped", `Not run: it ${why}`);
  }

  const observer = watchProgress();
  const signal = onInterrupt(observer.whatIsSaved);
  const results: Result[] = [];
  const codes: ExitCode[] = [];
  const waiting = [...plans];
  for (let plan; !signal.aborted && (plan = waiting.shift());) {
    const options = { broker, out, command: repeatCommand("run", plan, flags, broker), signal, observer };
    const outcome = await runPlan(plan, options, baseline).finally(observer.clear)
      .catch(async (error) => void codes.push(await showNotStarted(plan!, error, out, signal)));
    // A broker that cannot be had for one scenario cannot be had for the next.
    if (!outcome) break;
    results.push(outcome.result);
    await updateIndex(out);
    codes.push(await showOutcome(outcome, json) ?? exitCodeOf(outcome.result));
  }
  if (waiting.length > 0) {
    if (signal.aborted) codes.push(signal.reason.exitCode);
    const reason = signal.aborted ? "The run was interrupted before its turn." : "An earlier scenario failed to start.";
    tell(`Never ran: ${someOf(waiting.map(({ name }) => name))}. ${reason}`);
    for (const plan of waiting) await noteNotRun(out, plan, "never ran", reason).catch(() => {});
  }
  if (results.length > 1 && !json) print(`\n${claimsText(results, view())}`);
  if (results.length < loaded.length) await updateIndex(out).catch(() => {});
  if (results.length > 1) (json ? tell : print)(`\nAll reports: ${shortPath(await indexFile(out))}`);
  return worstExit(codes);
}

export function addRun(program: Command, exit: (code: ExitCode) => void): void {
  const command = program.command("run")
    .description("run scenarios and judge their claims; with none, list the built-in ones")
    .argument("[scenario...]", "built-in names, files or folders, `all` or `all-clusters`");
  addLoadFlags(command)
    .option("--rounds <n>", "repeats of each variant", wholeNumber)
    .option("--baseline <result>", "fail on a regression against this saved result")
    .option("--tolerance <percent>", "the change that the gate lets through (default: 10%)")
    .option("--allow-changes", "compare even though the workload differs from the baseline's")
    .action(async (targets: string[], flags: RunFlags) => exit(await run(targets, flags)));
}
