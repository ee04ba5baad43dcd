import type { Sighting } from "../network/protocol.ts";
import type { Running } from "../process/child.ts";
import type { HarrierError } from "../support/errors.ts";
import type { PackJob, Requests, Status } from "../worker/protocol.ts";
import type { Client } from "../workload/workload.ts";
import type { RoundLogs } from "./logs.ts";
import { Pack } from "./own-worker.ts";
import type { Crew } from "./site.ts";
import type { TapProcess } from "./tap-process.ts";
import { UserProgram } from "./user-program.ts";

/** One life in a worker's place: a client of Harrier's own, which may share its process, or a user's program. */
export interface WorkerProcess {
  readonly child: Running;
  readonly status: Readonly<Status>;
  /** When its status last showed that a message had moved, on the runner's clock. */
  readonly movedAt: number;
  readonly cutOff?: boolean;
  /** The most by which its clock can differ from the runner's; null for a program that keeps no times. */
  readonly clockError: number | null;
  /** Of a user's program: what the tap sees, and the end of what it printed, to follow a sentence. */
  readonly sighting?: Readonly<Sighting>;
  readonly lastWords?: string;
  /** Resolves, with how it ended, once all that it did is on record. */
  readonly settled: Promise<string>;
  /** Resolves once it is connected and, if it consumes, subscribed; or once it has exited. */
  ready(signal: AbortSignal): Promise<void>;
  /** False if it did not, or could not, do what was asked. */
  ask<R extends keyof Requests>(request: R, ...args: Parameters<Requests[R]>): Promise<boolean>;
  /** Whether it ended so because its scenario has it crash on a message. */
  crashedAsPlanned?(how: string): boolean;
  /** The error for an exit that nobody asked for. */
  exitError(how: string): HarrierError;
}

/** What a round provides for the processes that it starts. */
export interface RoundServices {
  crew: Crew;
  /** Where a user's program runs, and a folder that is made for it. */
  workingFolder: string;
  dir: string;
  /** Null where no worker needs it. */
  tap: TapProcess | null;
  /** The id behind each key that a user's publishers have reported as sent. */
  sentIds: Map<number, string>;
  logs: RoundLogs;
  /** Milliseconds that Harrier's own worker may take to start, and a program to subscribe. */
  deadlines: { start: number; subscribe: number };

  /** While this holds, those deadlines stand still. */
  brokerIsHurt(): boolean;
  /** Its status has changed. */
  onStatus(): void;

  fail(error: unknown): void;
}

/** Starts one process, and gives each of its clients. */
export function launch(client: Client, job: PackJob, place: number, round: RoundServices): WorkerProcess[] {
  return client.kind === "own"
    ? new Pack(job, place, round).clients
    : [new UserProgram(client, { ...job, ...job.clients[0] }, round)];
}
