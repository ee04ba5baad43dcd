import { writeFileSync } from "node:fs";
import { type BirpcReturn, createBirpc } from "birpc";
import { redact } from "../amqp/url.ts";
import { journalPath, titleOf } from "../history/journal.ts";
import { formatTime } from "../metrics/format.ts";
import { Child } from "../process/child.ts";
import { selfCommand } from "../process/self.ts";
import { withinUnless } from "../support/deadline.ts";
import { broken, type HarrierError } from "../support/errors.ts";
import { measureClock } from "../worker/clock.ts";
import {
  blankStatus,
  type Job,
  overLines,
  PLANNED_CRASH,
  type Requests,
  type RunnerCalls,
  type Status,
  type WorkerCalls,
} from "../worker/protocol.ts";
import type { RoundServices, WorkerProcess } from "./launcher.ts";

const STDERR_KEPT = 2000;

/** One of Harrier's own workers. The runner speaks with it only through its standard streams. */
export class OwnWorker implements WorkerProcess {
  readonly child: Child;
  readonly settled: Promise<string>;
  status = blankStatus();
  clockError: number | null = null;
  readonly #calls: BirpcReturn<WorkerCalls, RunnerCalls> | null = null;
  readonly #connected = Promise.withResolvers<void>();
  #stderr = "";
  #failure: { message: string; hint?: string } | null = null;

  constructor(readonly job: Job, readonly round: RoundServices) {
    // It may be ended before it has opened its journal.
    writeFileSync(journalPath(job.folder, job), "");
    this.child = new Child(selfCommand(["__worker"], job.workload.runtime), { cwd: job.folder });
    this.settled = this.child.ended;
    const { stdin, stdout, stderr } = this.child.process;
    // A process that could not be started has no streams.
    if (!stdout) return;
    const calls = this.#calls = createBirpc<WorkerCalls, RunnerCalls>(
      { status: (status) => this.#hear(status), failed: (message, hint) => void (this.#failure ??= { message, hint }) },
      overLines(stdout, stdin, (line) => this.#noteOutput(line)),
    );
    stderr.setEncoding("utf8").on("data", (text: string) => this.#noteOutput(text));
    this.child.ended.then(() => calls.$close());
  }

  async ready(signal: AbortSignal): Promise<void> {
    const { start } = this.round.deadlines;
    const late = (): Error => broken(`${titleOf(this.job)} was not ready after ${formatTime(start)}.`);
    // Its calls fail only when it has exited.
    const connected = this.#setUp().then(() => this.#connected.promise, () => this.child.ended);
    await withinUnless(Promise.race([connected, this.child.ended]), start, this.round.brokerIsHurt, late, signal);
  }

  async ask(request: keyof Requests, ...args: unknown[]): Promise<boolean> {
    const answer = await this.#calls?.ask(request, args).catch(() => null);
    if (answer) this.#hear(answer.status);
    return answer?.done ?? false;
  }

  crashedAsPlanned(how: string): boolean {
    return how === `exited with code ${PLANNED_CRASH}`;
  }

  exitError(how: string): HarrierError {
    const name = titleOf(this.job);
    if (this.#failure) return broken(`${name}: ${this.#failure.message}`, this.#failure.hint);
    const said = redact(this.#stderr.trim(), this.job.addresses[0]);
    return broken(
      `${name} (pid ${this.child.pid}) ${how}, which no fault called for.${said && `\n${said}`}`,
      how.includes("SIGKILL") ? "If nobody killed it, the machine may have run out of memory." : undefined,
    );
  }

  async #setUp(): Promise<void> {
    const { offset, error } = await measureClock(() => this.#calls!.clock());
    this.clockError = error;
    await this.#calls!.setUp(this.job, offset);
  }

  #hear(status: Status): void {
    this.status = status;
    if (status.connected) this.#connected.resolve();
    this.round.onStatus();
  }

  #noteOutput(text: string): void {
    if (this.#stderr.length < STDERR_KEPT) this.#stderr += text;
  }
}
