import process from "node:process";
import { createBirpc } from "birpc";
import { startingAt } from "../amqp/address.ts";
import { tlsOptions } from "../amqp/tls.ts";
import type { Aim } from "../faults/kinds.ts";
import { ArrivalRecorder } from "../history/arrivals.ts";
import { type Author, authorName } from "../history/journal.ts";
import { Recognizer } from "../history/recognizer.ts";
import { signalGroup } from "../process/remove.ts";
import { inTime } from "../support/deadline.ts";
import { EXIT, messageOf } from "../support/errors.ts";
import type { Table } from "../topology/topology.ts";
import { Alarm } from "../worker/alarm.ts";
import { readClock } from "../worker/clock.ts";
import { overLines, STATUS_INTERVAL } from "../worker/protocol.ts";
import { ConnectionWatch } from "./connection-watch.ts";
import { Declarations } from "./declarations.ts";
import { NotAmqp } from "../amqp/frames.ts";
import { Timetable } from "./pipe.ts";
import { ProgramWatch, type Scene } from "./program-watch.ts";
import {
  COMMAND_PLACE,
  type Hit,
  type Place,
  placeName,
  type Sighting,
  type TapCalls,
  type TapJob,
  type TapListenerCalls,
} from "./protocol.ts";
import { Relay } from "./relay.ts";

/** How long the connections of a process that has ended may take to close, in milliseconds. */
const CLOSING_MS = 1000;

/** How long a program must have had nothing to acknowledge, after publishing, before an aim is given up. */
const RUN_OUT_MS = 50;

/** The process that a round's connections pass through. */
class Tap {
  readonly #runner = createBirpc<TapListenerCalls, TapCalls>({
    clock: readClock,
    setUp: (job, clockOffset) => this.#setUp(job, clockOffset),
    begin: (author) => this.#begin(author),
    end: (author) => this.#end(author),
    report: (author, reports, at) => reports.forEach((report) => this.#watchOf(author).report(report, at)),
    aim: (...args) => this.#aim(...args),
    published: () => void (this.#published = true),
    wire: (place, change, by) => this.#relayOf(place)[change](by!),
    nodes: () => [...this.#relays.values()].flatMap(({ nodes }) => nodes),
    learned: () => this.#scene.declarations.learned,
    finish: () => this.#finish(),
  }, { ...overLines(process.stdin, process.stdout, () => {}), eventNames: ["sighted", "failed"] });
  readonly #relays = new Map<string, Relay>();
  /** By author, while their processes live. */
  readonly #watches = new Map<string, ProgramWatch>();
  readonly #envelopes = new Map<string, number>();
  #began = { at: performance.now(), cpu: process.cpuUsage() };
  #peakMemory = 0;
  #published = false;
  #scene!: Scene;

  constructor(readonly exit: (code: number) => void) {}

  readonly fail = async (error: unknown): Promise<void> => {
    const unreadable = error instanceof NotAmqp;
    await this.#runner.failed(
      unreadable ? `A program sent or was sent ${error.message}, where Harrier reads AMQP 0-9-1.` : messageOf(error),
      unreadable
        ? "It must connect to AMQP_URL as that is given: without TLS, which Harrier adds on the way to your broker."
        : undefined,
    );
    this.exit(EXIT.broken);
  };

  async #setUp(job: TapJob, clockOffset: number): Promise<Record<string, number>> {
    const { workload, addresses, token, seed, places } = job;
    const now = (): number => performance.now() + clockOffset;
    const delays = workload.network.delay > 0 || workload.faults.some(({ by }) => by !== undefined);
    const timetable = new Timetable(now, delays ? await Alarm.start(now) : null);
    const declarations = new Declarations(workload);
    this.#scene = {
      ...{ job, declarations, now, forwarded: new Set(), strangers: false },
      recognizer: new Recognizer(workload, token, seed),
      arrivals: new ArrivalRecorder(declarations.positions),
      envelopeOf: (exchange, key, headers) => this.#envelopeOf(exchange, key, headers),
      report: (watch) => void this.#runner.sighted(watch.author, watch.sighted()),
    };
    const upstreams = addresses.map(({ host, port, tls, node }) => ({ host, port, node, tls: tls && tlsOptions(tls) }));
    for (const place of places) {
      this.#relays.set(
        placeName(place),
        new Relay(startingAt(upstreams, place.node), timetable, workload.network.delay),
      );
    }
    this.#relays.set(
      placeName(COMMAND_PLACE),
      Object.assign(new Relay(upstreams, timetable, 0), { listen: () => new ConnectionWatch(this.#scene, null) }),
    );
    this.#began = { at: performance.now(), cpu: process.cpuUsage() };
    setInterval(() => this.#tick(), STATUS_INTERVAL);
    return Object.fromEntries(await Array.fromAsync(this.#relays, async ([name, relay]) => [name, await relay.open()]));
  }

  #tick(): void {
    this.#peakMemory = Math.max(this.#peakMemory, process.memoryUsage.rss());
    for (const watch of this.#watches.values()) this.#scene.report(watch);
  }

  #begin(author: Author): void {
    const watch = new ProgramWatch(this.#scene, author);
    this.#watches.set(authorName(author), watch);
    this.#relayOf(author).listen = () => new ConnectionWatch(this.#scene, watch);
    this.#relayOf(author).mend();
  }

  /** Its last frames may still be on their way. */
  async #end(author: Author): Promise<Sighting> {
    const watch = this.#watchOf(author);
    await inTime(this.#relayOf(author).closed(), CLOSING_MS + this.#relayOf(author).conditions.delay);
    this.#watches.delete(authorName(author));
    watch.journal.close();
    return { ...watch.sighted(), connected: false };
  }

  async #aim(author: Author, aim: Aim, group: number | null, ms: number): Promise<Hit | null> {
    const watch = this.#watches.get(authorName(author));
    const { promise, resolve } = Promise.withResolvers<Hit | null>();
    const timer = setTimeout(() => resolve(null), watch ? ms : 0);
    // One that acknowledged everything at once may still be at work, and waiting would only let it finish.
    const looking = setInterval(() => watch?.hasRunOut() && this.#published && resolve(null), RUN_OUT_MS);
    watch?.aimAt(aim, (met) => {
      const at = this.#scene.now();
      if (group !== null) signalGroup(group, "SIGKILL");
      resolve({ at, aim: met });
    });
    return await promise.finally(() => {
      clearTimeout(timer);
      clearInterval(looking);
      watch?.aimAt(aim, null);
    });
  }

  #finish(): ReturnType<TapCalls["finish"]> {
    const { user, system } = process.cpuUsage(this.#began.cpu);
    this.#tick();
    return {
      envelopes: [...this.#envelopes.keys()].map((text) => JSON.parse(text)),
      usage: { cpuShare: (user + system) / 1000 / (performance.now() - this.#began.at), peakMemory: this.#peakMemory },
    };
  }

  /** With a queue under the name that the scenario gives it. */
  #envelopeOf(exchange: string, key: string, headers: Table | undefined): number {
    const { declarations, job: { queueNames } } = this.#scene;
    const position = exchange === "" && !declarations.workload.custom ? declarations.positions.get(key) : undefined;
    const text = JSON.stringify({
      exchange,
      key: position === undefined ? key : queueNames[position],
      headers: declarations.routedBy(headers),
    });
    return this.#envelopes.get(text) ?? this.#envelopes.set(text, this.#envelopes.size).size - 1;
  }

  #relayOf(place: Place): Relay {
    return this.#relays.get(placeName(place))!;
  }

  #watchOf(author: Author): ProgramWatch {
    return this.#watches.get(authorName(author))!;
  }
}

/** Runs the tap until standard input closes, and gives its exit code. */
export function tap(): Promise<number> {
  return new Promise((exit) => {
    const server = new Tap(exit);
    process.on("uncaughtException", server.fail);
    process.on("unhandledRejection", server.fail);
    process.stdout.on("error", () => exit(EXIT.broken));
    process.stdin.on("end", () => exit(EXIT.ok));
  });
}
