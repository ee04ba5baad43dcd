import type { JournalWriter } from "../ledger/journal.ts";
import type { Job, Role, Status } from "./protocol.ts";

/** What the parts of one worker share. */
export interface Context {
  job: Job;
  journal: JournalWriter;
  status: Status;
  /** The shared clock, in milliseconds. */
  now(): number;
  /** Sends the status without waiting for the next regular report. */
  report(): void;
  /** Ends the worker, and with it the run. */
  fail(error: unknown): void;
}

/** A producer or a consumer, as the worker's main loop sees it. */
export interface Actor extends Role {
  /** Called regularly, before the status is reported. */
  tick(): void;
  /** An orderly shutdown, as on SIGTERM: finish what was begun, then close. */
  stop(): Promise<void>;
}
