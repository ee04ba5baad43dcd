import type { Count, EffectCount, MessageHistory } from "../history/one-by-one.ts";
import type { HuntOutcome } from "../result/hunt.ts";
import { effectName } from "../scenario/schema/effects.ts";
import type { Failure, Verdict } from "./check.ts";
import { fateOf } from "./fate.ts";
import type { Control, Lesson } from "./trial.ts";

const ALSO_UNHARMED = "It went wrong as some undisturbed ones do, so Harrier cannot put that down to the harm.";

function symptomOf(outcome: HuntOutcome, { source, effect }: Pick<EffectCount, "source" | "effect">): string {
  return `${outcome} ${effect ? effectName(effect) : source}`;
}

/** Each way in which a message has gone wrong, as a key. */
export function symptomsOfMessage(message: MessageHistory, count: Count, lesson: Lesson): string[] {
  if (message.unrest) return [`stuck ${message.unrest.kind}`];
  const { missing, repeated, parkedIn } = fateOf(message, count, lesson);
  return [
    ...parkedIn.length > 0 ? [] : missing.map((each) => symptomOf("lost", each)),
    ...repeated.map((each) => symptomOf("duplicated", each)),
  ];
}

function symptomsOfFailure({ outcome, source, differences, message: { unrest } }: Failure): string[] {
  if (source === null) return [`stuck ${unrest!.kind}`];
  return [
    ...source === "state" ? [] : [symptomOf(outcome, { source })],
    ...differences.map(({ effect }) => symptomOf(outcome, { source, effect })),
  ];
}

/** A failure that the control has shown too says nothing of a trial's harm. */
export function beyondControl(verdict: Verdict, control: Control | undefined): Verdict {
  if (verdict.result !== "failed" || !control) return verdict;
  const failures = verdict.failures.filter((failure) =>
    symptomsOfFailure(failure).some((symptom) => !control.symptoms.includes(symptom))
  );
  return failures.length > 0
    ? { result: "failed", failures }
    : { result: "unknown", why: ALSO_UNHARMED, next: "nothing" };
}
