import type { JournalWriter } from "../history/journal.ts";
import type { Commons } from "./commons.ts";
import type { Link } from "./link.ts";
import type { Job, Requests, Status } from "./protocol.ts";

/** What the parts of one client share. */
export interface Context {
  job: Job;
  commons: Commons;
  journal: JournalWriter;
  status: Status;
  /** The shared clock, in milliseconds. */
  now(): number;
  /** Sends the status without waiting for the next regular report. */
  report(): void;
  /** Ends the worker, and with it the run. */
  fail(error: unknown): void;
  /** Ends the worker without closing anything. The runner starts another. */
  crash(): void;
}

/** A producer, a consumer or an auditor, as the worker's main loop sees it. */
export interface Role extends Partial<Requests> {
  readonly link: Link;
  /** Called regularly, before the status is reported. */
  tick?(): void;
  /** An orderly shutdown, as on SIGTERM: finish what was begun, then close. */
  stop(): Promise<void>;
}
