import { type BirpcReturn, createBirpc } from "birpc";
import type { Address } from "../amqp/address.ts";
import { type Author, authorName } from "../history/journal.ts";
import { formatTime } from "../metrics/format.ts";
import {
  type Place,
  placeName,
  type Sighting,
  type TapCalls,
  type TapJob,
  type TapListenerCalls,
} from "../network/protocol.ts";
import { Child } from "../process/child.ts";
import { describeExit } from "../process/exit.ts";
import { selfCommand } from "../process/self.ts";
import type { Endpoint } from "../scenario/schema/dependencies.ts";
import { within } from "../support/deadline.ts";
import { broken, type HarrierError } from "../support/errors.ts";
import { measureClock } from "../worker/clock.ts";
import { overLines } from "../worker/protocol.ts";
import type { Dependency } from "./dependencies.ts";

/** The runner's end of a round's tap. */
export class TapProcess {
  /** Each rejects once the tap has exited. */
  readonly calls: BirpcReturn<TapCalls, TapListenerCalls>;
  readonly #child: Child;
  readonly #listeners = new Map<string, (sighting: Sighting) => void>();
  #relays: Record<string, Endpoint> = {};
  #failure: HarrierError | null = null;
  #closing = false;

  /** `fail` is told if it exits unasked. */
  constructor(readonly job: TapJob, fail: (error: unknown) => void) {
    this.#child = new Child(selfCommand(["__tap"], job.workload.runtime, { lean: true }), { cwd: job.folder });
    const { stdin, stdout, stderr } = this.#child.process;
    if (!stdout) throw broken("Cannot start the relay: there may be too many open files or processes.");
    let said = "";
    stderr.setEncoding("utf8").on("data", (text: string) => said = (said + text).slice(-2000));
    this.calls = createBirpc<TapCalls, TapListenerCalls>({
      sighted: (author, sighting) => this.#listeners.get(authorName(author))?.(sighting),
      failed: (message, hint) => void (this.#failure ??= broken(message, hint)),
    }, overLines(stdout, stdin, () => {}));
    this.#child.exited.then((exit) => {
      if (!this.#closing) {
        fail(this.#failure ?? broken(`The relay ${describeExit(exit)}.\n${said.trim()}`.trim()));
      }
      this.calls.$close();
    });
  }

  async open(ms: number, signal: AbortSignal): Promise<void> {
    const opening = measureClock(() => this.calls.clock()).then(({ offset }) => this.calls.setUp(this.job, offset));
    this.#relays = await within(opening, ms, () => broken(`The relay was not ready after ${formatTime(ms)}.`), signal);
  }

  /** Where each of its relays listens. */
  get relays(): Endpoint[] {
    return Object.values(this.#relays);
  }

  /** Where a worker reaches the broker through the relay; null if it does not go through that. */
  addressOf(place: Place): Address | null {
    const relay = this.#relays[placeName(place)];
    return relay ? { ...this.job.addresses[0], ...relay, tls: undefined, node: undefined } : null;
  }

  /** A dependency as the program in this place reaches it. */
  relayTo(real: Dependency, place: Place): Dependency {
    return { ...real, ...this.#relays[placeName(place, real.name)], relayed: true };
  }

  /** Has the tap watch a program's process, which is about to start. */
  watch(author: Author, listener: (sighting: Sighting) => void): void {
    this.#listeners.set(authorName(author), listener);
    this.calls.begin(author).catch(() => {});
  }

  /** The last that there is to know of a process that has ended; null if the tap has too. */
  async unwatch(author: Author): Promise<Sighting | null> {
    const last = await this.calls.end(author).catch(() => null);
    this.#listeners.delete(authorName(author));
    return last;
  }

  close(): Promise<void> {
    this.#closing = true;
    return this.#child.kill();
  }
}
