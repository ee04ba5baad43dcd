import { sendUntilThrough } from "../history/answers.ts";
import type { Count, MessageHistory, Waits } from "../history/one-by-one.ts";
import { fateOf, isDone } from "./fate.ts";
import { faultsOf, needsTwoInstances, sendingOf } from "./faults.ts";
import { HARM_KINDS } from "./harms/harms.ts";
import type { FactsByRoute, Subject } from "./subject.ts";
import { TIMES } from "./times.ts";
import { type Control, type HuntRound, lastStrike, type Lesson, type Run, type Trial } from "./trial.ts";
import { controlOf, failureAmong } from "./undisturbed.ts";
import { unrestTold } from "./wording.ts";

/** Undisturbed messages that show whether two instances work side by side at all. */
const TO_TRY_TWO = 4;
/** The messages of a control: at the least, and where time allows. */
const IN_CONTROL = { least: 40, most: 200 };

function kindOfHarm(trial: Trial): string {
  const { group, harm, dependency } = lastStrike(trial);
  return JSON.stringify([group, HARM_KINDS[harm].family, dependency]);
}

/** The programs fail on undisturbed messages, even after a restart. The message says how. */
export class Unrevivable extends Error {}

/** Undisturbed messages have had effects after they seemed to be finished, so the lesson lacks some of their work. */
export class LateEffects extends Error {
  constructor(readonly facts: FactsByRoute) {
    super("Undisturbed messages had effects that came late.");
  }
}

/** Runs trials on one round's programs, and keeps those in working order between them. It judges no trial. */
export class TrialRunner {
  readonly round: HuntRound;
  /** How often the programs have been restarted. */
  restarts = 0;
  /** The undisturbed messages since the last harm or restart. */
  #undisturbed: MessageHistory[] = [];
  /** The position of the group that has two instances just now. */
  #doubled: number | null = null;
  #patience = TIMES.patience;
  /** The groups that have stayed away from the broker for all the time there is, and the kinds of harm that any has stayed away after. */
  readonly #absent = { groups: new Set<string>(), after: new Set<string>() };
  /** Set once a harm has left lasting damage, which only a count after every trial keeps from spoiling the next. */
  #isWary = false;
  #nextCountAt = 0;
  /** The first count since the programs' last request. */
  #silentSince = Infinity;
  /** How long an undisturbed message's work is waited for before the programs count as damaged. */
  #lateness: number;

  /** With `mayRelearn`, a count throws `LateEffects` where it finds those. */
  constructor(readonly subject: Subject, readonly lesson: Lesson, count: Count, readonly mayRelearn = false) {
    this.round = { runs: [], count, worked: [], undone: [], silence: 0, emptyAt: 0 };
    this.#lateness = Math.max(TIMES.patience, 2 * lesson.late);
  }

  get isCountDue(): boolean {
    return this.#isWary || this.subject.now() >= this.#nextCountAt;
  }

  /**
   * Gives a trial's group the instances that it needs. Returns why two of them do not work side by side, as a clause;
   * null if all is ready.
   */
  async prepare(trial: Trial): Promise<string | null> {
    const { subject, lesson } = this;
    const wanted = needsTwoInstances(trial) ? lesson.groups.indexOf(lastStrike(trial).group) : null;
    if (wanted === this.#doubled) return null;
    await this.count();
    await this.#removeSecond();
    if (wanted === null) return null;
    const failure = await subject.addInstance(wanted);
    if (failure !== null) return `the second one cannot start: ${failure}`;
    this.#undisturbed = [];
    while (this.#undisturbed.length < TO_TRY_TWO) await this.#sendUndisturbed(false);
    const sent = this.#undisturbed;
    this.#doubled = wanted;
    if (await this.#works() && sent.every(({ crashes }) => crashes.length === 0)) return null;
    const how = failureAmong(sent, this.round.count, lesson.groups) ?? "";
    await this.#removeSecond();
    await this.#revive(true);
    return sent.some(({ crashes }) => crashes.length > 0) ? `the second one cannot start: ${how}` : `they fail. ${how}`;
  }

  /** Sends a trial's message, between undisturbed ones. One that is run `alone` gets all the time there is. */
  async run(trial: Trial, position: number, { alone, again }: { alone: boolean; again: boolean }): Promise<Run> {
    const { subject, lesson } = this;
    const { route } = lesson.paths[trial.path];
    await this.#warmUp(route, false);
    if (alone) {
      await this.count();
      await this.#warmUp(route, false);
    }
    const before = this.#undisturbed.filter((message) => message.route === route).slice(-this.#instances);
    const faults = faultsOf(trial, lesson, again);
    const waits = this.#waitsFor(route, "harmed", alone);
    if (!alone && this.#leavesAbsent(trial)) waits.away = TIMES.knownAbsence;
    const own = await subject.send(sendingOf(trial), faults, waits);
    if (own.unrest?.kind === "away") {
      this.#absent.after.add(kindOfHarm(trial));
      if (alone) this.#absent.groups.add(lesson.groups[own.unrest.group]);
    }
    if (sendingOf(trial) === "once" && own.strikes.length === 0) this.#expectDone([own]);
    this.#undisturbed = [];
    const isHeldUnreadable = sendingOf(trial) === "unreadable" && own.unrest?.kind === "held";
    if (isHeldUnreadable) await this.#sendUndisturbed(false, 0);
    else if (own.unrest === null) await this.#warmUp(route, alone, false);
    const after = this.#undisturbed;
    const run = { trial: position, alone, downtime: Number(faults[0]?.downtime ?? 0), own, before, after: [...after] };
    const restless = [own, ...after].find(({ unrest }) => unrest !== null);
    // What a dead dependency does to the programs is not put on record.
    if (restless || own.crashes.length > 1) await subject.checkDependencies();
    this.round.runs.push(run);
    if (restless) await this.#revive(sendingOf(trial) === "unreadable");
    // Programs that took their time, and then came to rest, get that time from now on.
    else if (alone) this.#patience = Math.max(this.#patience, 1.5 * (own.endedAt - own.sentAt - run.downtime));
    return run;
  }

  /**
   * Restarts the programs, and sends undisturbed messages until `sendUntil` at the latest. Any that lacks its work gets
   * all the time there is, up to the `deadline`.
   */
  async control(sendUntil: number, deadline: number): Promise<Control> {
    const { subject, lesson } = this;
    await this.#removeSecond();
    await this.#revive(false);
    const [sent, began] = [this.#undisturbed, subject.now()];
    const wanted = (): number => subject.now() - began < TIMES.control ? IN_CONTROL.most : IN_CONTROL.least;
    while (sent.length < wanted() && subject.now() < sendUntil && subject.messagesLeft > 0) {
      if ((await this.#sendUndisturbed(true)).unrest !== null) break;
    }
    // The next trial's own warm-up shows whether the programs still work, so a failure here needs no further restart.
    if (!await this.#works(Math.min(lesson.limit, deadline - subject.now()))) this.#undisturbed = [];
    return controlOf(sent, this.round.count, lesson);
  }

  /** Counts every message's effects. Programs that the last harm has left damaged are restarted, unless they are `spared`. */
  async count({ spared = false } = {}): Promise<void> {
    const works = await this.#works();
    const { round: { runs, count, worked }, lesson } = this;
    this.#isWary ||= runs.some(({ after }) =>
      after.some((message) => !worked.includes(message.number) && !isDone(message, count, lesson))
    );
    if (!works && !spared) await this.#revive(false);
  }

  /** Whether a count has shown that the undisturbed messages after a run have worked. */
  worksAfter({ after }: Run): boolean {
    return after.length > 0 && after.every(({ number }) => this.round.worked.includes(number));
  }

  /** Whether a harm of this kind has kept its group away before, and that group is known never to come back. */
  #leavesAbsent(trial: Trial): boolean {
    return this.#absent.groups.has(lastStrike(trial).group) && this.#absent.after.has(kindOfHarm(trial));
  }

  async #removeSecond(): Promise<void> {
    if (this.#doubled !== null) await this.subject.removeInstance(this.#doubled);
    this.#doubled = null;
  }

  get #instances(): number {
    return this.#doubled === null ? 1 : 2;
  }

  /** Sends undisturbed messages until each instance has had one on this route, and with `upTo` until that is next again. */
  async #warmUp(route: string, alone: boolean, upTo = true): Promise<void> {
    const isWarm = (): boolean => this.#undisturbed.filter((each) => each.route === route).length >= this.#instances;
    for (let revivals = 0; !isWarm() || (upTo && this.subject.nextRoute !== route);) {
      const { unrest } = await this.#sendUndisturbed(alone);
      if (unrest === null) continue;
      if (!upTo) return;
      if (revivals++ > 0) throw new Unrevivable(unrestTold(this.#undisturbed.at(-1)!));
      await this.#revive(true);
    }
  }

  async #sendUndisturbed(alone: boolean, unfinished?: number): Promise<MessageHistory> {
    const { subject } = this;
    // An outbox may send what a harm has left there along with the next request's message.
    const followsHarm = this.lesson.api !== undefined && this.#undisturbed.length === 0;
    const usual = this.#waitsFor(subject.nextRoute, followsHarm ? "harmed" : "undisturbed", alone);
    const sent = await sendUntilThrough(
      (waits) => subject.send("once", [], waits),
      (ms) => subject.pause(ms),
      { ...usual, unfinished: unfinished ?? usual.unfinished },
    );
    this.#undisturbed.push(...sent);
    this.#expectDone(sent);
    return this.#undisturbed.at(-1)!;
  }

  #expectDone(messages: MessageHistory[]): void {
    this.round.undone.push(...messages.filter(({ unrest }) => unrest === null));
  }

  #waitsFor(route: string, kind: "harmed" | "undisturbed", alone: boolean): Waits {
    const { paths, limit, startTime } = this.lesson;
    const { quiet, lastSteps, takes, queued } = paths.find((path) => path.route === route)!;
    return {
      quiet,
      through: lastSteps && { steps: lastSteps, quiet: TIMES.afterLastStep[kind] },
      takes,
      unfinished: Math.max(this.#patience, alone ? limit : 0) + 3 * takes + queued,
      away: alone ? Infinity : this.#patience,
      starting: 3 * startTime,
    };
  }

  /** Counts, and tells whether the undisturbed messages since the last harm have all worked. */
  async #works(patience = this.#lateness): Promise<boolean> {
    const { subject, lesson, round } = this;
    const began = subject.now();
    let [open, hasWaited] = [this.#undisturbed, false];
    for (;;) {
      const asked = subject.now();
      const count = await subject.count();
      if (this.mayRelearn && subject.state?.lateFacts.size) throw new LateEffects(subject.state.lateFacts);
      const { least, factor } = TIMES.betweenCounts;
      this.#nextCountAt = subject.now() + Math.max(least, factor * (subject.now() - asked));
      const done = open.filter((message) => isDone(message, count, lesson));
      open = open.filter((message) => !done.includes(message));
      if (open.length > 0) await subject.checkDependencies();
      this.#keep(count);
      round.worked.push(...done.map(({ number }) => number).filter((number) => !round.worked.includes(number)));
      const isLate = open.length > 0 && open.every((message) => fateOf(message, count, lesson).missing.length > 0);
      if (!isLate || subject.now() - began >= patience) {
        // Work that came late may do so again, and work that never came need not be waited for a second time.
        if (hasWaited) this.#lateness = 2 * Math.max(lesson.late, isLate ? 0 : subject.now() - began);
        return open.length === 0;
      }
      hasWaited = true;
      await subject.pause(TIMES.whileWaiting / 4);
    }
  }

  #keep(count: Count): void {
    const { round } = this;
    if (count.requests !== round.count.requests) this.#silentSince = count.at;
    round.silence = Math.max(round.silence, count.at - this.#silentSince);
    if (!count.underWay && !count.delayed) round.emptyAt = count.at;
    round.undone = round.undone.filter((message) =>
      !count.removed.includes(message.number) && !isDone(message, count, this.lesson)
    );
    round.count = count;
  }

  /** Restarts the programs, with empty queues if need be, until an undisturbed message works on each route. */
  async #revive(emptyQueues: boolean): Promise<void> {
    const { subject, lesson } = this;
    for (const empties of emptyQueues ? [true] : [false, true]) {
      this.restarts++;
      await subject.restart(empties);
      this.#undisturbed = [];
      while (new Set(this.#undisturbed.map(({ route }) => route)).size < lesson.paths.length) {
        if ((await this.#sendUndisturbed(false)).unrest !== null) break;
      }
      if (await this.#works(Math.max(TIMES.patience, this.#lateness))) return;
    }
    throw new Unrevivable(failureAmong(this.#undisturbed, this.round.count, lesson.groups) ?? "");
  }
}
