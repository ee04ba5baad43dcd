import type { Job } from "../worker/protocol.ts";
import type { Life } from "./life.ts";

export interface LifeSpan {
  life: Life;
  bornAt: number;
  /** When a fault killed or stopped it. */
  diedAt: number | null;
  /** Its end was asked for. */
  dismissed: boolean;
  /** A user's program that lost its broker may exit, and is then started again as a supervisor would. */
  mayExit: boolean;
}

/** One worker's place, which a series of processes fills. Times are the runner's `performance.now()`. */
export class Slot {
  /** `busy` while a process is starting or a fault is under way; `dead` and `frozen` are for ever. */
  state: "empty" | "busy" | "up" | "dead" | "frozen" = "empty";
  /** Between SIGSTOP and SIGCONT. */
  paused = false;
  readonly spans: LifeSpan[] = [];

  constructor(readonly role: Job["role"], readonly index: number, readonly queue: number) {}

  get span(): LifeSpan {
    return this.spans.at(-1)!;
  }

  get life(): Life {
    return this.span.life;
  }

  get gone(): boolean {
    return this.state === "dead" || this.state === "frozen";
  }
}
