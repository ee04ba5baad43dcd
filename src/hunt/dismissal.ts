import { answerIn } from "../history/answers.ts";
import { stemOf } from "../history/visits.ts";
import { listed } from "../metrics/format.ts";
import { effectName, usualAmount } from "../scenario/schema/effects.ts";
import { printable } from "../support/text.ts";
import { inputOf } from "../workload/workload.ts";
import type { Failure } from "./check.ts";
import { flagsFor, strayEventDismissal } from "./flag-words.ts";
import { writes } from "./harms/harm.ts";
import type { Lesson } from "./trial.ts";
import { effectsIn, type Window } from "./windows.ts";

/** The tables to which a lost message added a row, and to which no undisturbed one does. */
function unusualTables({ suspicions: [{ trial, failure: { message } }] }: Window, lesson: Lesson): string[] {
  const usual = new Set(lesson.paths[trial.path].steps.map(({ name }) => stemOf(name)));
  const steps = message.visits.flatMap((visit) => visit.steps)
    .filter((step) => writes(step) && !step.dropped && !usual.has(stemOf(step.name)));
  return [...new Set(steps.flatMap(({ name }) => /\bINSERT (\w+)/.exec(name)?.[1] ?? []))];
}

/** An API may log a request that it refuses, or mark its row as failed. One that it accepts has no such excuse. */
function ofRequest({ message, differences, isVoid }: Failure, { effects }: Lesson): string {
  if (isVoid && message.strayEvent) return strayEventDismissal(message.strayEvent.queue);
  if (answerIn(message.visits)?.accepts !== false) return "";
  const present = effects!.filter(({ of, kind }) =>
    kind === "adds" && !differences.some(({ effect }) => effect.kind === kind && effect.of === of)
  ).map(effectName);
  if (present.length === 0) return "";
  return printable(
    `If a refused request may leave a row in ${listed(present)}, as in a log, hunt with ${
      flagsFor("ignore", present)
    }. ` +
      "If the API marks such a row as failed, name that mark with --parked TABLE.COLUMN=VALUE.",
  );
}

/** Where Harrier cannot know that a finding is damage: a sentence with the flag that dismisses it. Otherwise empty. */
export function dismissalOf(window: Window, lesson: Lesson): string {
  const failures = window.suspicions.map(({ failure }) => failure);
  const [{ outcome, message, differences }] = failures;
  const tables = outcome === "lost" && lesson.effects ? unusualTables(window, lesson) : [];
  if (tables.length > 0) {
    return printable(
      `The program added a row to ${
        listed(tables)
      }. If that sets the message aside for a person to look at, hunt with ${flagsFor("parked", tables)}.`,
    );
  }
  if (failures.some(({ source }) => source !== "state")) return "";
  if (outcome === "lost" && lesson.api !== undefined) return ofRequest(failures[0], lesson);
  const names = effectsIn(failures);
  const main = lesson.effects!.filter((effect) =>
    usualAmount(effect, message.route) > 0 && effect.column === undefined
  );
  const isAllLost = main.every(({ of }) => differences.some(({ effect }) => effect.of === of)) &&
    (main.length > 0 || differences.length === lesson.effects!.length);
  if (outcome === "lost" && isAllLost) return "";
  const condition = outcome === "lost"
    ? `a message is complete without its change to ${listed(names)}`
    : `it is harmless for one ${inputOf(lesson)} to change ${listed(names)} twice, as in a log of deliveries`;
  return printable(`If ${condition}, hunt with ${flagsFor("ignore", names)}.`);
}
