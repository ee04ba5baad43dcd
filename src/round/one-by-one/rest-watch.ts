import { type Crash, LOOPS_AFTER, type Sending, type Unrest, type Waits } from "../../history/one-by-one.ts";
import { withMargin } from "../../history/visits.ts";
import type { TapProcess } from "../../launch/tap-process.ts";
import type { Progress, Rest } from "../../network/protocol.ts";
import { abortable, inTime } from "../../support/deadline.ts";
import { sum } from "../../support/sum.ts";
import { nextOnRoute } from "../../workload/workload.ts";
import type { RoundContext } from "../context.ts";
import type { AimedFaults, FaultScheduler } from "../faults/scheduler.ts";
import type { Watchdog } from "../watchdog.ts";
import type { WorkerPool } from "../workers/pool.ts";
import type { Worker } from "../workers/worker.ts";

/** All times in this file are milliseconds. The programs' state is looked at this often while the tap has no news. */
const LOOK_EVERY = 250;
/** How long a delivery, an answer or a step that should come is waited for, once all else is quiet. */
const EXPECTED_WITHIN = 1000;
/** How long a later message has to overtake one that is held, besides the time that messages take. */
const TO_OVERTAKE = 150;
/** An unreadable message is going round in circles once it has cost so many restarts. */
const MOST_CRASHES = 8;
/** A fault can cost a program one start, and one more that was under way when the fault ended. */
const FEW_CRASHES = 3;

/** One message that is being waited for. */
export interface Awaited {
  sending: Sending;
  waits: Waits;
  number: number;
  key: number;
  aimed: AimedFaults;
  /** How many processes had crashed before it was sent. */
  crashesBefore: number;
}

/** What the watch needs of what sends the messages. */
interface Sender {
  context: RoundContext;
  pool: WorkerPool;
  faults: FaultScheduler;
  watchdog: Watchdog;
  tap: TapProcess["calls"];
  sendUpTo(last: number): Promise<void>;
  depthOf(queues: Iterable<number>): Promise<number>;
  positionOf(worker: Worker): number;
}

/** Waits until the programs have come to rest after a message, and tells why if they do not. */
export class RestWatch {
  constructor(readonly sender: Sender) {}

  /** Every crash so far, by the process's life. */
  crashes(): Map<unknown, Crash> {
    return new Map(
      this.sender.pool.handlers.flatMap((worker) =>
        worker.lives.filter(({ crash }) => crash).map((life) => [
          life,
          { group: this.sender.positionOf(worker), how: life.crash!, error: life.process.lastError ?? null },
        ])
      ),
    );
  }

  get #isWorking(): boolean {
    return !this.sender.faults.active &&
      this.sender.pool.present.every(({ state, process }) => state === "running" && process.status.connected);
  }

  /** Grows whenever the programs may have stopped working. */
  get #disruptions(): number {
    const { pool, faults } = this.sender;
    return faults.records.length + pool.total("disconnects") + sum(pool.handlers.map(({ lives }) => lives.length));
  }

  /** Null once the programs work, and have been quiet after at least so many `deliveries`. */
  async waitFor(awaited: Awaited, deliveries: number): Promise<Unrest | null> {
    const { context, context: { workload }, faults } = this.sender;
    const { number, waits, aimed } = awaited;
    const began = performance.now();
    // A program may crash or requeue for as long as a fault lasts, so only the time after that counts.
    let [calmSince, overtakeBy, { crashesBefore }] = [began, Infinity, awaited];
    let steady = { since: began, disruptions: this.#disruptions };
    let owedSince = began;
    for (;;) {
      if (!this.#isWorking) await this.#awaitWork();
      if (!this.#isWorking || steady.disruptions !== this.#disruptions) {
        steady = { since: performance.now(), disruptions: this.#disruptions };
      }
      const ms = this.#isWorking ? Math.min(LOOK_EVERY, overtakeBy - performance.now()) : 0;
      const seen = await this.#askTap(awaited, deliveries, steady.since, ms);
      const absence = await this.#absence(waits);
      if (absence) return absence;
      const isSteady = this.#isWorking && steady.disruptions === this.#disruptions;
      // What an undisturbed request calls for is sure to be published, however long an outbox takes.
      const isOwed = seen.isUnpublished && aimed.count === 0;
      if (seen.rests && isSteady && !isOwed && !(seen.isQueued && await this.#readerWithMessages())) return null;
      if (seen.rests && isSteady) steady.since = performance.now();

      const now = performance.now();
      if (seen.awaitsOvertaking && overtakeBy === Infinity) {
        overtakeBy = now + TO_OVERTAKE + withMargin(waits.takes);
        await this.sender.sendUpTo(nextOnRoute(workload, number));
      } else if (now > overtakeBy) {
        if (seen.awaitsOvertaking) aimed.withdraw();
        overtakeBy = Infinity;
        await abortable(this.sender.tap.visitsOf(awaited.key), context.signal);
      }
      // A process that is starting has its own limit, unless it only starts again because the message made it crash.
      if (faults.active) crashesBefore = this.crashes().size;
      const isExcused = faults.active || (!this.#isWorking && this.crashes().size < crashesBefore + FEW_CRASHES);
      if (isExcused) calmSince = now;
      if (isExcused || !isOwed) owedSince = now;
      const isOverdue = now - calmSince > waits.unfinished + waits.quiet ||
        now - owedSince > (waits.silent ?? Infinity);
      if (!this.#loops(awaited, seen) && !isOverdue) continue;
      if (!seen.isUnanswered) return await this.#unrestOf(awaited, seen, now - calmSince);
      // A caller gives up, which is no failure in itself.
      await abortable(this.sender.tap.hangUp(), context.signal);
      calmSince = now;
    }
  }

  async #awaitWork(): Promise<void> {
    const { context } = this.sender;
    let isOver = false;
    await inTime(context.until(() => isOver || this.#isWorking), LOOK_EVERY, context.signal);
    isOver = true;
  }

  #askTap({ key, waits, aimed }: Awaited, deliveries: number, since: number, ms: number): Promise<Rest> {
    // A step that a fault waits for may still come, unless each group has taken its last.
    const quiet = aimed.waiting > 0 ? Math.max(waits.quiet, EXPECTED_WITHIN) : waits.quiet;
    const expected = EXPECTED_WITHIN + 3 * waits.takes;
    const rest = this.sender.tap.awaitRest(key, { since, quiet, through: waits.through, expected, deliveries }, ms);
    return abortable(rest, this.sender.context.signal);
  }

  /** A consumer whose queues are not empty. One that polls may take its time over them. */
  async #readerWithMessages(): Promise<Worker | undefined> {
    for (const worker of this.sender.pool.handlers) if (await this.sender.depthOf(worker.queues) > 0) return worker;
  }

  /** Ends a program that has been away for too long. The watchdog may have done so already. */
  async #absence(waits: Waits): Promise<Unrest | null> {
    const { pool, watchdog } = this.sender;
    for (const worker of pool.handlers.filter(({ lives }) => lives.length > 0)) {
      const { driver, process, state } = worker;
      const away = waits.away + (state === "starting" ? waits.starting : 0);
      const waited = worker.neverReturned ? driver.awayTimeout : watchdog.awayFor(worker);
      const timedOut = !worker.isGone && waited > away;
      if (timedOut) await pool.giveUpOn(worker, driver.describeAbsence(process, away));
      const why = worker.life.neverReturned;
      if (why !== undefined) return { kind: "away", group: this.sender.positionOf(worker), waited, timedOut, why };
    }
    return null;
  }

  #loops({ sending, crashesBefore }: Awaited, { deliveries }: Progress): boolean {
    return sending === "unreadable" &&
      (deliveries >= LOOPS_AFTER || this.crashes().size - crashesBefore >= MOST_CRASHES);
  }

  /** Null where the message has left the programs, which only keep making requests. */
  async #unrestOf(awaited: Awaited, seen: Progress, waited: number): Promise<Unrest | null> {
    const [{ key }, { heldBy }, loops] = [awaited, seen, this.#loops(awaited, seen)];
    const { visits } = await abortable(this.sender.tap.visitsOf(key), this.sender.context.signal);
    const last = visits.at(-1);
    if (seen.isUnpublished && awaited.aimed.count === 0 && heldBy === null) {
      return { kind: "silent", group: visits[0].group, waited, timedOut: true };
    }
    const cameLately = last !== undefined && last.steps[0].at > performance.now() - waited / 2;
    if (last && (loops || cameLately)) return { kind: "circling", group: last.group, waited, timedOut: !loops };
    if (heldBy !== null) return { kind: "held", group: heldBy, waited, timedOut: true };
    const reader = await this.#readerWithMessages();
    return reader ? { kind: "queued", group: this.sender.positionOf(reader), waited, timedOut: true } : null;
  }
}
