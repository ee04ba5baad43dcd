import {
  type EffectCount,
  type MessageHistory,
  showsWork,
  type StrayEvent,
  type Unrest,
} from "../history/one-by-one.ts";
import type { HuntOutcome } from "../result/hunt.ts";
import type { Effect } from "../scenario/schema/effects.ts";
import { quote } from "../support/text.ts";
import { fateOf, isDone, pathOf, showsEachOnce } from "./fate.ts";
import { sendingOf } from "./faults.ts";
import { strayEventDismissal } from "./flag-words.ts";
import { isRequest, lasts, makesNoRequest, writes } from "./harms/harm.ts";
import { HARM_KINDS } from "./harms/harms.ts";
import { TIMES } from "./times.ts";
import { type HuntRound, lastStrike, type Lesson, type Run, type Trial } from "./trial.ts";

/** Something that went wrong in one run. */
export interface Failure {
  outcome: HuntOutcome;
  group: string;
  /** The message that it befell, which may be an undisturbed one next to the trial's own. */
  message: MessageHistory;
  /** What shows an effect to be missing or repeated; null for a message or a program that is stuck. */
  source: EffectCount["source"] | null;
  /** The effects in the state that are missing or repeated, each with how much of it there is. */
  differences: { effect: Effect; found: number }[];
  /** The milliseconds that a missing effect has had, and whether something could bring it later. */
  waited: number;
  mayCome: boolean;
  /**
   * What other trials' harms may have fallen on, as a text that is the same for messages in the same state: what this one
   * left behind, or that it was not the trial's own. Null if the failure can only be this trial's doing.
   */
  exposure: string | null;
  /** The groups whose processes have had the message and live on, if nothing else could still do its work. */
  heldBy?: string[];
  /** Whether `verify` or the state shows all of the message's work, so that what is missing is something else. */
  isVerified?: boolean;
  /** Of a request: whether it has none of its effects. */
  isVoid?: boolean;
  /** False while more time may still mend it. */
  isFinal: boolean;
}

/** What one run shows. "Unknown" is what is left when the evidence fits nothing else. */
export type Verdict =
  | { result: "passed" | "parked" | "not-reached"; mailedTwice?: boolean; queuedTwice?: boolean }
  | { result: "failed"; failures: Failure[] }
  /** `why` is a sentence, or null where a blind spot of the whole hunt explains it. `next` is what may yet decide it. */
  | { result: "unknown"; why: string | null; next: "again" | "wait" | "nothing" };

const WHY = {
  before: "The undisturbed message before the harm had already failed.",
  uncounted: "The hunt ended before its effects were counted.",
  removed: "Harrier had to empty the queue while the message waited there to be tried again.",
  undelivered:
    "The request had all the effects that Harrier knows of, though its message was not seen to reach a consumer. If that consumer changes nothing in a dependency, leave it out, and Harrier checks its queue instead.",
  notStruck:
    "The step that Harrier aimed at did not occur again. If a timer or a slow poller triggers that step, make Harrier wait longer, as with --set oneByOne.quiet=5s.",
  queued:
    "A message's work was missing, and the message may still have been in a queue. If your retries take longer, raise drain.",
  parksNext:
    "The next message was dead-lettered, though nothing disturbed it, so the program may never recover from that harm.",
  heldUnreadable:
    "An unreadable message was neither acknowledged nor rejected. Each such message takes a place in the prefetch, so enough of them may block the rest. Reject it.",
  retriedUnreadable:
    "An unreadable message was still being retried when the hunt ended. To see whether that ends, raise drain.",
};

function doubtOn({ queue }: StrayEvent): string {
  return `A request failed and changed nothing, but a consumer got a message for it from the queue ${
    quote(queue)
  }. If that is the usual event, it tells of work that was never saved. ${strayEventDismissal(queue)}`;
}

function unknown(why: string | null, next: "again" | "wait" | "nothing"): Verdict {
  return { result: "unknown", why, next };
}

/** A wait in which the programs made no request shows that they have no sweep, if it was this share of the limit. */
const WHOLE_WAIT = 0.9;

/** What could still do a message's work: a process that has had it and lives on, or a sweep that finds what it left behind. */
interface Remains {
  /** The groups of those processes. */
  processes: string[];
  /** Work that Harrier does not see may have left something too. */
  stored: string[];
}

function remainsOf(message: MessageHistory, { silence }: HuntRound, lesson: Lesson): Remains {
  // Its history ends before Harrier restarted the programs, so it is not known to be in the same state as any other.
  if (message.unrest !== null) return { processes: [], stored: [`a restart after message ${message.number}`] };
  const { steps: usual } = pathOf(message, lesson);
  const stored = message.visits.flatMap(({ group, steps }) => {
    const own = usual.filter((step) => step.group === lesson.groups[group]);
    const beforeAck = own.slice(0, Math.max(0, own.findIndex(({ kind }) => kind === "ack")));
    const isOutOfSight = makesNoRequest(own) || lesson.late > 0;
    const left = [
      ...isOutOfSight || beforeAck.some(({ gap }) => gap >= TIMES.shortestGap) ? ["unseen work"] : [],
      ...steps.filter((step) => lasts(step) && !step.dropped && !["ack", "reject"].includes(step.kind)).map((
        { name },
      ) => name),
    ];
    const maySweep = isOutOfSight || silence < WHOLE_WAIT * lesson.limit;
    return maySweep ? left.map((each) => `${group} ${each}`) : [];
  });
  const processes = message.visits.filter(({ orphaned }) => !orphaned).map(({ group }) => lesson.groups[group]);
  return { processes: [...new Set(processes)].sort(), stored: [...new Set(stored)].sort() };
}

function wasHandedOn({ visits }: MessageHistory): boolean {
  return visits.some(({ steps }) => steps.some(({ kind }) => ["reject", "publish", "commit"].includes(kind)));
}

/** Judges one run of a trial by its own messages and the last count. */
class Checker {
  constructor(readonly trial: Trial, readonly run: Run, readonly round: HuntRound, readonly lesson: Lesson) {}

  get verdict(): Verdict {
    const { trial, run, run: { own, before, after }, round: { count, worked }, lesson } = this;
    if (!before.every((message) => worked.includes(message.number) || isDone(message, count, lesson))) {
      return unknown(WHY.before, "again");
    }
    const isUnreadable = sendingOf(trial) === "unreadable";
    if (isUnreadable && own.unrest?.kind === "held" && after.some(({ deliveries }) => deliveries > 0)) {
      return unknown(WHY.heldUnreadable, "nothing");
    }
    const loops = count.looping[own.number];
    if (isUnreadable && own.unrest === null && loops !== undefined) {
      const unrest = {
        kind: "circling",
        group: own.visits[0].group,
        waited: count.at - own.sentAt,
        timedOut: false,
      } as const;
      return { result: "failed", failures: [this.#stuck({ ...own, deliveries: loops, unrest }, unrest)] };
    }
    // What a count found in order before the next harm is not this one's doing, and the reverse holds for what came before.
    const bystanders = [
      ...before.filter(({ number }) => worked.includes(number)),
      ...own.unrest ? [] : after.filter(({ number }) => !worked.includes(number)),
    ];
    const countable = [...isUnreadable ? [] : [own], ...bystanders].filter((message) => this.#isCountable(message));
    const counted = countable.filter(({ endedAt }) => endedAt <= count.at);
    const failures = [
      ...[own, ...bystanders].flatMap((message) => message.unrest ? this.#stuck(message, message.unrest) : []),
      ...counted.flatMap((message) => this.#wrongEffects(message)),
    ];
    const wasHarmed = own.strikes.length > 0 || sendingOf(trial) !== "once";
    if (failures.length > 0 && wasHarmed) return { result: "failed", failures };
    if (counted.length < countable.length) return unknown(WHY.uncounted, "again");

    const { optional, missed } = HARM_KINDS[lastStrike(trial).harm];
    if (sendingOf(trial) === "once" && own.strikes.length < trial.strikes.length) {
      // A moment that only some programs have, or a step that only a harm leads to, need not come. Any other should.
      return (optional || wasHarmed) && failures.length === 0
        ? { result: "not-reached" }
        : unknown(WHY.notStruck, "again");
    }
    if (!isUnreadable && count.removed.includes(own.number)) return unknown(WHY.removed, "again");
    const open = counted.filter((message) => fateOf(message, count, lesson).missing.length > 0);
    const isParked = (message: MessageHistory): boolean => fateOf(message, count, lesson).parkedIn.length > 0;
    if (!open.every(isParked)) return unknown(WHY.queued, "wait");
    if (open.some((message) => message !== own)) return unknown(WHY.parksNext, "nothing");
    if (isUnreadable && count.delayed && wasHandedOn(own)) return unknown(WHY.retriedUnreadable, "wait");
    const untested = missed?.(run) ?? null;
    if (untested !== null) return unknown(untested, "again");
    if (open.length > 0) return { result: "parked" };
    if (own.strayEvent && count.voided!.includes(own.number)) return unknown(doubtOn(own.strayEvent), "again");
    if (this.#lacksDelivery) return unknown(WHY.undelivered, "again");
    if (!showsEachOnce(lesson.paths[trial.path], count, lesson)) return unknown(null, "nothing");
    const fates = counted.map((message) => fateOf(message, count, lesson));
    return {
      result: "passed",
      mailedTwice: fates.some(({ mailedTwice }) => mailedTwice),
      queuedTwice: fates.some(({ queuedTwice }) => queuedTwice),
    };
  }

  /**
   * Of a request: whether a consumer that makes no write which Harrier can see has had too few deliveries. No effect may
   * stand for such a consumer's work. An outbox may send the request's message along with the next one's.
   */
  get #lacksDelivery(): boolean {
    const { trial, run: { own, after }, round: { count: { voided } }, lesson } = this;
    if (!voided || voided.includes(own.number)) return false;
    const sent = [own, ...after].filter(({ number }) => !voided.includes(number));
    const visits = Map.groupBy(lesson.paths[trial.path].steps, ({ group, delivery }) => `${group} ${delivery}`);
    const unseen = [...visits.values()].filter((steps) => steps[0].kind === "deliver" && !steps.some(writes));
    const delivered = sent.flatMap((each) => each.visits).filter(({ steps }) => steps[0].kind === "deliver");
    return [...Map.groupBy(unseen, ([{ group }]) => group)].some(([name, { length }]) =>
      delivered.filter(({ group }) => lesson.groups[group] === name).length < length * sent.length
    );
  }

  /** Harrier has to kill a program that holds a message for good, and what follows is not the trial's doing. */
  #isCountable({ unrest, number }: MessageHistory): boolean {
    return (unrest === null || unrest.kind === "away") && !this.round.count.removed.includes(number);
  }

  #stuck(message: MessageHistory, { group, waited, timedOut }: Unrest): Failure {
    const isFinal = this.run.alone || !timedOut;
    return {
      outcome: "stuck",
      group: this.lesson.groups[group],
      message,
      source: null,
      differences: [],
      waited,
      mayCome: !isFinal,
      exposure: null,
      isFinal,
    };
  }

  #wrongEffects(message: MessageHistory): Failure[] {
    const { trial, round: { count }, lesson } = this;
    const { missing, repeated, parkedIn } = fateOf(message, count, lesson);
    const waited = count.at - message.endedAt;
    const isVerified = count.effects.some(showsWork) && !missing.some(showsWork);
    const groupOf = ({ groups }: EffectCount): string => {
      const names = groups.map((position) => lesson.groups[position]);
      return names.find((name) => name === lastStrike(trial).group) ?? names[0];
    };
    // What a request lacks further on follows from what it lacks first, so it is one failure.
    const { steps } = pathOf(message, lesson);
    const earliest = (wrong: EffectCount[]): string =>
      steps.find(({ group }) => wrong.map(groupOf).includes(group))?.group ?? groupOf(wrong[0]);
    const failuresOf = (outcome: HuntOutcome, wrong: EffectCount[]): Failure[] =>
      [...Map.groupBy(wrong, lesson.api === undefined ? groupOf : () => earliest(wrong))].map(([group, sources]) => {
        const { processes = [], stored = [] } = outcome === "lost" ? remainsOf(message, this.round, lesson) : {};
        const mayCome = processes.length + stored.length > 0;
        const remains = mayCome ? JSON.stringify({ processes, stored }) : null;
        const heldBy = stored.length === 0 ? processes : undefined;
        const isFinal = !mayCome || waited >= lesson.limit;
        const exposure = message.number !== this.run.own.number ? "undisturbed" : remains;
        const differences = sources.flatMap(({ effect, counts }) =>
          effect ? { effect, found: counts[message.number] ?? 0 } : []
        );
        const [{ source }] = sources;
        const isVoid = count.voided?.includes(message.number);
        const wait = { waited, mayCome, exposure, heldBy, isFinal };
        return { outcome, group, message, source, differences, isVerified, isVoid, ...wait };
      });
    const mayBeQueued = count.underWay || (count.delayed && wasHandedOn(message));
    // A loss that was beyond doubt at an earlier count does not become doubtful because other messages are under way.
    const isGone = ({ mayCome }: Failure): boolean =>
      !mayBeQueued || this.round.emptyAt - message.endedAt >= (mayCome ? lesson.limit : 0);
    return [
      ...parkedIn.length > 0 ? [] : failuresOf("lost", missing).filter(isGone),
      ...failuresOf("duplicated", repeated),
    ];
  }
}

/** Whether a message's work may yet be done a second time: by a retry that waits, or by a poller once a lease runs out. */
export function mayStillRepeat({ own }: Run, { count }: HuntRound, { polls }: Lesson): boolean {
  const wasInterrupted = own.visits.some(({ struckAfter, steps }) =>
    struckAfter !== null && steps.slice(0, struckAfter).some((step) => isRequest(step) && lasts(step) && !step.dropped)
  );
  // A poller needs a row to find. Of a request, the state shows whether one is left.
  const mayBeFound = count.leftOver?.includes(own.number) ?? true;
  return (count.delayed && wasHandedOn(own)) || (polls && wasInterrupted && mayBeFound);
}

export function check(trial: Trial, run: Run, round: HuntRound, lesson: Lesson): Verdict {
  return new Checker(trial, run, round, lesson).verdict;
}
