import type { History } from "../history/history.ts";
import { counted } from "../metrics/format.ts";
import { broken } from "../support/errors.ts";
import { sum } from "../support/sum.ts";
import { longestWork } from "../workload/workload.ts";
import type { RoundContext } from "./context.ts";
import { Stillness } from "./deadlines.ts";
import type { FaultScheduler } from "./fault-scheduler.ts";
import { addsUp } from "./progress.ts";
import { isGone, processOf } from "./worker.ts";
import type { WorkerPool } from "./worker-pool.ts";

/** Milliseconds of quiet when all is known to be done, and when work after an acknowledgement would not show. */
const QUIET_WHEN_DONE = 500;
const QUIET_WHEN_UNSEEN = 1000;
/** And when nothing has gone wrong, and they have reported just what was expected. */
const QUIET_WHEN_ALL_ADDS_UP = 100;
/** The least that programs get, in milliseconds, while something is unfinished and nothing moves on. */
const LEAST_PATIENCE = 2000;
const LOOK_EVERY = 50;

/** Tells when a user's consumers, which cannot be asked, have finished. It goes by what the tap sees. */
export class ProgramsDone {
  constructor(
    readonly context: RoundContext,
    readonly pool: WorkerPool,
    readonly faults: FaultScheduler,
    /** How many messages the broker shows in the queues that they read, and in retry queues. */
    readonly depths: () => Promise<{ ready: number; waiting: number }>,
  ) {}

  /** Null once they have; otherwise why Harrier stopped waiting. */
  async wait(overtime: () => boolean): Promise<History["collected"]> {
    const { context, pool, faults } = this;
    const [progress, quiet] = [new Stillness(), new Stillness()];
    let churned = { activity: NaN, churn: 0 };
    for (;; await context.pause(LOOK_EVERY)) {
      const live = pool.consumers.filter((worker) => !isGone(worker)).map((worker) => ({
        worker,
        process: processOf(worker),
      }));
      const [activity, churn] = [pool.total("activity"), pool.total("churn")];
      if (activity !== churned.activity) churned = { activity, churn };
      // The watchdog sees to one that does not come back.
      const away = faults.active ||
        live.some(({ worker, process }) => worker.state === "running" && !process.status.connected);
      const stuckFor = progress.measure(activity, away);
      const starting = live.some(({ worker }) => worker.state === "starting");
      const quietFor = quiet.measure(activity + churn + faults.records.length, away || starting);
      const late = overtime();
      if (away) continue;
      const inHand = sum(live.map(({ process }) => process.status.holding));
      const unreported = sum(live.map(({ process }) => process.sighting?.unreported ?? 0));
      const { patience, calm } = this.#times();
      const mayBeDone = !starting && inHand + unreported === 0 && quietFor > calm;
      if (!mayBeDone && stuckFor <= patience && !(late && stuckFor === 0)) continue;
      const { ready, waiting } = await this.depths();
      if (faults.active || pool.total("activity") !== activity && !late) continue;
      if (mayBeDone && ready + waiting === 0) return null;
      if (stuckFor > patience) {
        return churn > churned.churn || waiting > 0 ? "stuck" : inHand + ready > 0 ? "silent" : null;
      }
      if (late && stuckFor === 0) return "late";
      await context.pause(4 * LOOK_EVERY);
    }
  }

  /** Refuses a round in which they took messages and never said a word, which would all pass for lost. */
  checkReported(): void {
    const silent = this.pool.consumers.filter(({ client }) => client.kind === "program" && client.reports === "done");
    const sightings = silent.flatMap(({ lives }) => lives.map(({ process }) => process.sighting!));
    const taken = sum(sightings.map(({ habits }) => habits.acks));
    if (taken === 0 || sightings.some(({ habits }) => habits.reports > 0) || this.context.workload.verify) return;
    // One strike as its only ack passes leaves nothing to report.
    if (taken <= this.faults.records.filter(({ aim }) => aim !== null).length) return;
    throw broken(
      `The consumer acknowledged ${counted(taken, "message")}, but never reported any as done.${
        processOf(silent[0]).lastWords
      }`,
      'After the work it must print "done " and the message\'s id on standard output, and flush it. ' +
        "For a program that prints nothing, set consumers.reports to ack, and add verify.",
    );
  }

  /** How long they may get no further, and how long they must be quiet before it is believed that they have finished. */
  #times(): { patience: number; calm: number } {
    const { drain, verify } = this.context.workload;
    const sightings = this.pool.consumers.flatMap(({ lives }) =>
      lives.flatMap(({ process }) => process.sighting ?? [])
    );
    const slowest = 3 * sightings.reduce((most, { longestWork }) => Math.max(most, longestWork), 0);
    const patience = Math.max(drain, LEAST_PATIENCE, slowest) + longestWork(this.context.workload);
    const unseen = verify &&
      this.pool.consumers.some(({ client }) => client.kind === "program" && client.reports === "ack");
    if (!unseen) return { patience, calm: addsUp(this.pool, this.faults) ? QUIET_WHEN_ALL_ADDS_UP : QUIET_WHEN_DONE };
    // Under auto-ack nothing shows how much it still has to do.
    return {
      patience,
      calm: sightings.some(({ habits }) => habits.autoAck)
        ? patience
        : Math.max(QUIET_WHEN_UNSEEN, Math.min(drain, slowest)),
    };
  }
}
