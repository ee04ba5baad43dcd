import process from "node:process";
import { EXIT, type ExitCode, HarrierError, isBreakdown } from "../support/errors.ts";
import { complain, tell } from "./output.ts";

/** How long a command may take to clean up and save, once it is to end. The guardian does whatever is left. */
const GRACE_MS = 3500;

/** A task runner passes on the Ctrl-C that the terminal has sent too, so a signal this soon after is the same one. */
const ECHO_MS = 700;

const ending = new AbortController();
const overdue = Promise.withResolvers<ExitCode>();
let whatIsSaved = (): string => "";
let lastAnswer: (() => void) | null = null;

let endedAt = Infinity;
let timer: ReturnType<typeof setTimeout> | undefined;
let postponed = false;

/** Resolves, with the exit code, if a command that was told to end has not done so in time. */
export const graceOver: Promise<ExitCode> = overdue.promise;

/** The failure that ended the command from outside its own course, if one did. */
export function outsideFailure(): HarrierError | null {
  return isBreakdown(ending.signal.reason) ? ending.signal.reason : null;
}

function endNow(): void {
  const { reason } = ending.signal;
  if (isBreakdown(reason)) complain(reason);
  else lastAnswer?.();
  lastAnswer = null;
  tell(`Ending without waiting for the clean-up, which goes on in the background. ${whatIsSaved()}`);
  overdue.resolve((reason as HarrierError).exitCode);
}

function startGrace(): void {
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (!postponed || isBreakdown(ending.signal.reason)) return endNow();
    tell("Accounting for the messages of the round that was cut short. Ctrl-C again throws it away.");
  }, GRACE_MS);
}

/** Tells the command to end, for this reason. */
export function endWith(reason: HarrierError): void {
  if (ending.signal.aborted) return;
  ending.abort(reason);
  endedAt = performance.now();
  startGrace();
}

/**
 * Has `answer` print what a command has so far, if that is interrupted and its clean-up outlasts the grace. The function
 * that this gives withdraws the answer, and says whether that was in time.
 */
export function answerIfOverdue(answer: () => void): () => boolean {
  lastAnswer = answer;
  return () => {
    const isInTime = lastAnswer !== null;
    lastAnswer = null;
    return isInTime;
  };
}

/** Lets an interrupted command outlast its grace until the function that this gives is called. */
export function postponeEnd(): () => void {
  postponed = true;
  return () => {
    postponed = false;
    // What is left of the first grace may be too short to save and show the result.
    if (ending.signal.aborted) startGrace();
  };
}

/**
 * Aborts on Ctrl-C, SIGTERM, a closed terminal or a failure outside the command, leaving it to clean up and to save
 * what it has. `saved` says what is on disk so far.
 */
export function onInterrupt(saved = whatIsSaved): AbortSignal {
  whatIsSaved = saved;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => {
      if (postponed && performance.now() - endedAt > ECHO_MS) endNow();
      else endWith(new HarrierError("Interrupted.", EXIT.interrupted));
    });
  }
  return ending.signal;
}
