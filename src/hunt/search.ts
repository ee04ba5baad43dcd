import { answerIn } from "../history/answers.ts";
import { formatTime } from "../metrics/format.ts";
import { sum } from "../support/sum.ts";
import { check, type Verdict } from "./check.ts";
import { deeperTrials } from "./deeper.ts";
import { DEEPER_SHARE, estimateOf } from "./estimate.ts";
import { needsTwoInstances, sendingOf } from "./faults.ts";
import { HARM_KINDS } from "./harms/harms.ts";
import { failuresOf, judge, type Standing, type Suspicion } from "./judge.ts";
import { crashedIn, inSharingOrder, mayJoin, spares } from "./shared-wait.ts";
import { TIMES } from "./times.ts";
import type { TrialRunner } from "./trial-runner.ts";
import { type HuntHistory, lastStrike, type Lesson, Rank, type Run, type Trial } from "./trial.ts";
import { openQuestions, type Window, windowsOf } from "./windows.ts";

/** Milliseconds that a program which stays away from the broker is waited for, as in any round. */
const LONGEST_ABSENCE = 20_000;
/** The most milliseconds that are kept in hand for the trials that share a wait. */
const MOST_FOR_SHARING = 20_000;
/** Messages that a trial may need, on each route. */
const MESSAGES_IN_HAND = 20;

export interface SearchOptions {
  /** The most harms that one message gets. */
  depth: number;
  /** On the subject's clock: when the last trial and the last wait must be over. */
  deadline: number;
  /** What the deadline comes from, in milliseconds. */
  budget: number;
  /** The groups that the scenario runs with several instances, which must therefore work side by side. */
  scaled: string[];
  /** Is told what is done next, and after every count, of what has been found so far. */
  onTrial(trial: Trial, purpose: "try" | "confirm", standings: Standing[]): void;
  onWait(ms: number): void;
  onControl(): void;
  /** Is told, in a sentence, of what was found or changed that the user should know of. */
  onNews(line: string): void;
  onCount(windows: Window[]): Promise<void>;
}

/** Decides which trial is run next, and when to count and to wait, until all is judged or the time is up. */
export class Search {
  readonly #lesson: Lesson;
  #standings: Standing[] = [];
  #windows: Window[] = [];
  #questions: Suspicion[][] = [];
  /** What the trials so far were expected to take, and took. */
  readonly #spent = { estimated: 1000, actual: 1000 };

  constructor(readonly history: HuntHistory, readonly runner: TrialRunner, readonly options: SearchOptions) {
    this.#lesson = history.lesson!;
    history.rounds.push(runner.round);
    this.#judge();
  }

  /** The milliseconds that all which is still to be done is likely to take. */
  get remaining(): number {
    const due = this.#due;
    const isSingle = ({ strikes }: Trial): boolean => strikes.length === 1;
    const singles = sum(this.history.trials.filter(isSingle).map((trial) => this.#costOf(trial)));
    const deeper = this.options.depth > 1 && this.history.trials.every(isSingle) ? DEEPER_SHARE * singles : 0;
    const confirming = sum(this.#unconfirmed.map((suspicion) => this.#costOfConfirming(suspicion)));
    const waiting = Math.max(0, this.#awaitedUntil - this.#now);
    const trying = sum(due.map(({ trial }) => this.#costOf(trial))) + deeper;
    return trying + this.#costOfControl + Math.max(confirming, waiting) + TIMES.ending;
  }

  /** Resolves with whether the hunt is over. If not, the round has run out of messages. */
  async run(): Promise<boolean> {
    const { history, runner: { subject }, options: { budget } } = this;
    // The last round may have ended on a run that left the programs past reviving, and that confirmed a finding.
    await this.#report();
    while (subject.messagesLeft > MESSAGES_IN_HAND * this.#lesson.paths.length) {
      const next = this.#next();
      if (next === null) {
        const more = formatTime(1000 * Math.ceil(this.remaining / 1000));
        const isShort = this.#due.length + this.#unconfirmed.length > 0 ||
          this.#awaitedUntil > this.runner.round.count.at;
        history.unfinished = isShort
          ? `The budget of ${formatTime(budget)} was used up. The hunt needs about ${more} more: raise --budget.`
          : "Running it again did not settle it.";
        return true;
      }
      await next();
      this.#judge();
      await this.#report();
    }
    return false;
  }

  /** Tells what has been found. Where some failure looks like chance, no finding is told before the control. */
  async #report(): Promise<void> {
    if (this.#hasFinding && this.#looksLikeChance && this.#mayControl(0)) await this.#control(0);
    await this.options.onCount(this.#windows);
  }

  get #now(): number {
    return this.runner.subject.now();
  }

  get #left(): number {
    return this.options.deadline - this.#now;
  }

  /** Until when some work may still come. A late repeat is watched for after the likeliest harms, which are the first. */
  get #awaitedUntil(): number {
    return Math.max(
      0,
      ...this.#standings.map(({ trial, awaitedUntil, watchedUntil }) =>
        Math.max(awaitedUntil, trial.strikes.length === 1 && trial.rank === Rank.telling ? watchedUntil : 0)
      ),
    );
  }

  /** An unreadable message that goes round a retry queue for good would keep any later loss from showing. */
  #goesLast(trial: Trial): boolean {
    return this.#lesson.hasRetryQueues && sendingOf(trial) === "unreadable";
  }

  /** Those still to be run, in the order in which to run them. One group's likeliest harms all come before the next group's. */
  get #due(): Standing[] {
    const { api, groups: named } = this.#lesson;
    const groups = api === undefined ? named : [api, ...named.filter((name) => name !== api)];
    const turn = (trial: Trial): number =>
      trial.rank > Rank.stall ? groups.length : groups.indexOf(lastStrike(trial).group);
    return this.#standings.filter(({ isDue }) => isDue).sort((a, b) =>
      turn(a.trial) - turn(b.trial) || a.trial.rank - b.trial.rank
    );
  }

  /** The surest suspicion of each open question. */
  get #unconfirmed(): Suspicion[] {
    const surest = this.#questions.map(([first]) => first);
    return surest.filter(({ trial }, place) => surest.findIndex((each) => each.trial === trial) === place);
  }

  get #hasFinding(): boolean {
    return this.#windows.some(({ isConfirmed }) => isConfirmed);
  }

  /** Whether some failure looks as if it needs no harm. */
  get #looksLikeChance(): boolean {
    return this.#standings.some(({ suspicions }) => suspicions.some(({ mayBeChance }) => mayBeChance));
  }

  get #costOfControl(): number {
    return this.history.control || this.#windows.length === 0 ? 0 : this.#lesson.startTime + TIMES.control;
  }

  #judge(): void {
    this.#standings = judge(this.history);
    this.#windows = windowsOf(this.#standings);
    this.#questions = openQuestions(this.#standings, this.#windows);
  }

  #costOf(trial: Trial): number {
    return estimateOf(trial, this.#lesson) * this.#spent.actual / this.#spent.estimated;
  }

  /**
   * The wait for missing work begins only once Harrier has given up on a program that stays away. An API that does not
   * answer has to keep that up for two requests.
   */
  #waitFor({ failure: { mayCome, message, outcome } }: Suspicion): number {
    if (!mayCome) return 0;
    if (message.unrest?.kind === "refusing" && answerIn(message.visits) === null) return 2 * this.#lesson.limit;
    if (message.unrest?.kind !== "away") return this.#lesson.limit;
    return LONGEST_ABSENCE + (outcome === "lost" ? this.#lesson.limit : 0);
  }

  #costOfConfirming(suspicion: Suspicion): number {
    return 2 * this.#costOf(suspicion.trial) + this.#waitFor(suspicion);
  }

  /**
   * Null once nothing is left that fits into the time. A loss that needs the whole wait is confirmed last, so that the
   * wait serves every other trial too. It goes first only if it would otherwise no longer fit.
   */
  #next(): (() => Promise<void>) | null {
    const fitting = this.#unconfirmed.filter((suspicion) => this.#costOfConfirming(suspicion) <= this.#left);
    const { prompt = [], waiting = [] } = Object.groupBy(
      fitting,
      (each) => each.failure.outcome !== "lost" || this.#waitFor(each) <= TIMES.patience ? "prompt" : "waiting",
    );
    // A loss is the gravest finding, so nothing but a loss may use up the time for confirming those that share one wait.
    const runs = sum(waiting.map(({ trial }) => this.#costOf(trial)));
    const forLosses = waiting.length > 0
      ? this.#costOfConfirming(waiting[0]) + Math.min(runs, MOST_FOR_SHARING) + TIMES.patience
      : 0;
    const reserve = forLosses + this.#costOfControl;
    const next = prompt.find((each) =>
      each.failure.outcome === "lost" || this.#costOfConfirming(each) <= this.#left - forLosses
    );
    if (next) return () => this.#confirm([next]);
    if (this.#due.every(({ trial }) => this.#goesLast(trial))) {
      this.history.trials.push(...deeperTrials(this.history, this.#standings, this.options.depth));
      this.#judge();
    }
    const { due = [], last = [] } = Object.groupBy(
      this.#due.filter(({ trial }) => this.#costOf(trial) <= this.#left - reserve),
      ({ trial }) => this.#goesLast(trial) ? "last" : "due",
    );
    if (due.length > 0) return () => this.#try(due, reserve);
    // The first wait shows whether the programs have a sweep. Without one, only a process that lives on needs another.
    const { lives = [], ended = [] } = Object.groupBy(
      inSharingOrder(waiting, this.#lesson),
      ({ failure }) => failure.message.visits.some(({ orphaned }) => !orphaned) ? "lives" : "ended",
    );
    const slow = lives.length > 0 ? lives : ended;
    if (slow.length > 0) return () => this.#confirm(slow);
    const until = this.#awaitedUntil;
    const isAwaited = until > this.runner.round.count.at && this.#left > TIMES.whileWaiting;
    // The control ends the processes that late work may come from, so it follows the wait if the time allows.
    const isControlDue = !isAwaited || this.#left <= this.#costOfControl;
    if (this.#hasFinding && isControlDue && this.#mayControl(0)) return () => this.#control(0);
    if (isAwaited) return () => this.#wait(until);
    return last.length > 0 ? () => this.#try(last, 0) : null;
  }

  /** Runs these trials in turn, until a count is due. */
  async #try(due: Standing[], reserve: number): Promise<void> {
    const { history, runner } = this;
    for (const { trial, position, runs } of due) {
      if (position in history.dropped || this.#costOf(trial) > this.#left - reserve) continue;
      if (this.#isNeedless(trial)) history.dropped[position] = null;
      if (position in history.dropped || !await this.#prepare(trial)) continue;
      this.options.onTrial(trial, "try", this.#standings);
      const began = this.#now;
      const { own, after } = await runner.run(trial, position, { alone: false, again: runs.length > 0 });
      this.#spent.estimated += estimateOf(trial, this.#lesson);
      this.#spent.actual += this.#now - began;
      if (runner.isCountDue || [own, ...after].some(({ unrest }) => unrest !== null)) break;
    }
    await runner.count();
  }

  /** Runs the first trial alone, and then leaves the programs undisturbed until its work has come or has had its time. */
  async #confirm(surest: Suspicion[]): Promise<void> {
    const { history, runner } = this;
    const cost = this.#costOfConfirming(surest[0]);
    // After the control, these may need no confirming any more.
    if (this.#looksLikeChance && this.#mayControl(cost)) return await this.#control(cost);
    const runs = await this.#runForOneWait(surest);
    for (;;) {
      const awaited = runs.filter((run) => this.#needsWait(run));
      const standings = judge({ ...history, rounds: [{ ...runner.round, runs: awaited }] });
      const until = Math.max(
        ...standings.map(({ awaitedUntil, watchedUntil }) =>
          Math.max(awaitedUntil, surest[0].failure.outcome === "duplicated" ? watchedUntil : 0)
        ),
      );
      if (until <= runner.round.count.at || this.#left <= 0) break;
      await this.#wait(until);
    }
    await runner.count();
  }

  /** A hunt has one control at most, and that must leave `reserve` milliseconds. */
  #mayControl(reserve: number): boolean {
    return !this.history.control && this.#left > reserve + this.#lesson.startTime;
  }

  /** One repeat confirms a failure only if that does not also come without a harm, which is what the control is to show. */
  async #control(reserve: number): Promise<void> {
    const { history, runner, options: { deadline, onControl, onNews } } = this;
    onControl();
    const { failure } = history.control = await runner.control(deadline - reserve, deadline);
    if (failure !== null) {
      history.unjudged.push(failure);
      onNews(failure);
    }
    this.#judge();
  }

  /**
   * Runs the first trial, and those of the others that cannot keep its work from coming, and gives the runs that can
   * share a wait. Where a trial could keep that work away, another that settles the same question may take its place.
   */
  async #runForOneWait(surest: Suspicion[]): Promise<Run[]> {
    const [{ runner }, [first]] = [this, surest];
    let runs = [await this.#runAlone(first)];
    const tried = new Set([first.trial]);
    for (const question of surest.flatMap(({ trial }) => this.#questions.filter(([each]) => each.trial === trial))) {
      if (question.some(({ trial }) => tried.has(trial))) continue;
      // Where a run is undecided, nothing says what its work may still come from.
      const isUndecided = this.#verdictOn(runs.at(-1)!).result === "unknown";
      if (isUndecided || !runner.worksAfter(runs.at(-1)!) || needsTwoInstances(first.trial)) break;
      const awaited = runs.flatMap((run) => failuresOf(this.#verdictOn(run)));
      const next = question.find((each) =>
        mayJoin(each, awaited, this.#lesson) && this.#costOfConfirming(each) <= this.#left
      );
      if (!next) continue;
      tried.add(next.trial);
      const { restarts } = runner;
      const run = await this.#runAlone(next);
      // It has done more than the first time, so the earlier ones no longer show what their own harms do.
      if (runner.restarts > restarts || !runner.worksAfter(run) || !spares(crashedIn(run, this.#lesson), awaited)) {
        runner.round.runs = runner.round.runs.map((each) => runs.includes(each) ? { ...each, alone: false } : each);
        runs = [];
      }
      runs.push(run);
    }
    return runs;
  }

  async #runAlone({ trial }: Suspicion): Promise<Run> {
    const { history, runner } = this;
    this.options.onTrial(trial, "confirm", this.#standings);
    // Without its second instance the run shows nothing, and counts as one in which the failure did not come again.
    await this.#prepare(trial);
    const run = await runner.run(trial, history.trials.indexOf(trial), { alone: true, again: true });
    await runner.count({ spared: true });
    return run;
  }

  #verdictOn(run: Run): Verdict {
    return check(this.history.trials[run.trial], run, this.runner.round, this.#lesson);
  }

  /** A loss that a trial shows for the first time needs another run anyway, so no wait now could confirm it. */
  #needsWait(run: Run): boolean {
    const hasLostBefore = this.#standings[run.trial].suspicions.some(({ failure }) => failure.outcome === "lost");
    return hasLostBefore || this.#verdictOn(run).result !== "failed";
  }

  /** Waits a little of the time until then, and counts again. */
  async #wait(until: number): Promise<void> {
    this.options.onWait(until - this.#now);
    await this.runner.subject.pause(Math.min(TIMES.whileWaiting, until - this.#now));
    await this.runner.count({ spared: true });
  }

  #isNeedless(trial: Trial): boolean {
    const { trials, rounds } = this.history;
    const strike = lastStrike(trial);
    const { needless } = HARM_KINDS[strike.harm];
    if (!needless) return false;
    const earlier = rounds.flatMap(({ runs }) => runs).flatMap((run) => {
      const { path, strikes: [other, ...more] } = trials[run.trial];
      const isSame = path === trial.path && more.length === 0 && other.group === strike.group &&
        other.step === strike.step;
      return isSame ? [{ strike: other, run }] : [];
    });
    return needless(strike, earlier);
  }

  /** False if the trial needs two instances, and cannot have them. One that cannot start twice may be meant to run alone. */
  async #prepare(trial: Trial): Promise<boolean> {
    const failure = await this.runner.prepare(trial);
    if (failure === null) return true;
    const { history, options: { scaled } } = this;
    const { group } = lastStrike(trial);
    const why = `To test a stall, Harrier needs two instances of ${group} side by side, but ${
      failure.replace(/\.?\s*$/, ".")
    }`;
    const runsAlone = failure.includes("cannot start") && !scaled.includes(group);
    if (runsAlone) history.leftOut.push(`No stall was tried. ${why}`);
    for (const [position, other] of history.trials.entries()) {
      if (needsTwoInstances(other) && lastStrike(other).group === group) {
        history.dropped[position] = runsAlone ? null : why;
      }
    }
    return false;
  }
}
