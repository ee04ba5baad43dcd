import { AMQP_PORTS } from "../../amqp/address.ts";
import type { Bypasses } from "../../history/visits.ts";
import type { ProgramHandle } from "../../network/program-handle.ts";
import { type TcpSocket, tcpSockets } from "../../process/sockets.ts";
import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { pause } from "../../support/deadline.ts";
import { badInput, EXIT, HarrierError } from "../../support/errors.ts";
import type { Dependency } from "../dependencies.ts";
import { type Destinations, isThisMachine, MANAGEMENT_PORTS } from "./destinations.ts";

/** Milliseconds between two looks at the programs' sockets, and between two searches for their processes. */
const CLOSELY = { look: 20, search: 200 };
const DURING_FAULTS = { look: 250, search: 2000 };
/** A socket that is in no TCP table at so many looks is of another kind. */
const LOOKS = 3;
/** An API that has listened on one other port for so many milliseconds, and not on its own, has a fixed one. */
const FIXED_AFTER = 3000;
const DNS_PORT = 53;

/** An API listens on a port of its own choice. */
export class ListensElsewhere extends HarrierError {
  constructor(readonly port: number) {
    super(
      `The API listens on port ${port}, and not on the one in PORT.`,
      EXIT.broken,
      `Name that port with --port ${port}, or as producers.request.port.`,
    );
  }
}

/** One process of a user's program. */
export interface Followed {
  handle: ProgramHandle;
  /** The name of its group, and its own for the start of a sentence. */
  group: string;
  name: string;
  /** The port at which an API is to listen, as long as it may turn out to have another. */
  expectedPort?: number;
}

export interface WatchSetting {
  destinations: Destinations;
  dependencies: Dependency[];
  relays: Endpoint[];
  /** The other ports of this machine at which the round listens for the programs, and those of other brokers. */
  ownPorts: number[];
  brokerPorts: number[];
}

/**
 * Looks in /proc for the connections that programs make past the relays. It cannot keep one from being made, and it
 * misses one that begins and ends between two looks.
 */
export class ConnectionWatch {
  readonly bypasses: Bypasses = new Map();
  #pace = CLOSELY;
  readonly #followed = new Set<Followed>();
  /** By port: the socket that listens there, or did until its program ended, and when that was first seen. */
  readonly #listeners = new Map<number, { program: Followed; socket: string; since: number }>();
  /** For each socket that is open: how many more looks it gets. */
  #looksLeft = new Map<string, number>();
  #searchedAt = -Infinity;

  constructor(readonly setting: WatchSetting) {}

  follow(program: Followed, ended: Promise<unknown>): void {
    if (!program.handle.isVisible) {
      this.bypasses.set(
        `${program.name} may connect to addresses that are in no variable. Harrier sees such connections only on Linux, and those of a container only as root.`,
        null,
      );
      return;
    }
    this.#followed.add(program);
    ended.then(() => this.#followed.delete(program));
  }

  /** Once faults have begun, it leaves the cores to those. */
  noteFault(): void {
    this.#pace = DURING_FAULTS;
  }

  /** The ports at which a group's programs have been seen to listen. */
  portsOf(group: string): number[] {
    return [...this.#listeners].filter(([, listener]) => listener.program.group === group).map(([port]) => port);
  }

  /** Rejects once a program has connected where it must not, or the signal aborts. */
  async run(signal: AbortSignal): Promise<never> {
    for (;;) {
      const { look, search } = this.#pace;
      await pause(look, signal);
      const searches = performance.now() - this.#searchedAt > search;
      if (searches) this.#searchedAt = performance.now();
      for (const { handle } of searches ? this.#followed : []) handle.prepare();
      await this.#look();
      for (const program of this.#followed) this.#checkPort(program);
    }
  }

  async #look(): Promise<void> {
    const held = [...this.#followed].flatMap((program) =>
      program.handle.sockets.map((socket) => ({ socket, program }))
    );
    const fresh = held.filter(({ socket }) => this.#looksLeft.get(socket) !== 0);
    const all = fresh.length > 0 ? tcpSockets() : [];
    const table = new Map(all.map((entry) => [entry.socket, entry]));
    const leftFor = (socket: string): number =>
      table.has(socket) ? 0 : Math.max(0, (this.#looksLeft.get(socket) ?? LOOKS) - 1);
    this.#looksLeft = new Map(held.map(({ socket }) => [socket, leftFor(socket)]));
    const found = fresh.flatMap(({ socket, program }) => table.has(socket) ? { ...table.get(socket)!, program } : []);
    for (const [port, { program, socket }] of this.#listeners) {
      if (!this.#looksLeft.has(socket) && held.some((each) => each.program === program)) this.#listeners.delete(port);
    }
    for (const { ownPort, program, socket } of found.filter(({ peerPort }) => peerPort === 0)) {
      this.#listeners.set(ownPort, { program, socket, since: performance.now() });
    }
    // The others are the ends of connections that came in.
    const listening = Map.groupBy(all.filter(({ peerPort }) => peerPort === 0), ({ ownPort }) => ownPort);
    for (const each of found.filter(({ ownPort }) => !listening.has(ownPort) && !this.#listeners.has(ownPort))) {
      const { program, peerHost, peerPort } = each;
      const isOwn = ({ socket }: TcpSocket): boolean | null =>
        held.some((other) => other.socket === socket && other.program === program) || program.handle.holds(socket);
      // The pair of sockets by which one thread wakes another has the program's own listener, or by now none.
      const staysInRound = isThisMachine(peerHost) &&
        (this.#isRounds(each) || (listening.get(peerPort) ?? []).every(isOwn));
      if (!staysInRound) await this.#judge(program, each);
    }
  }

  /** A relay may have the same port as its dependency, at another address. */
  #isRounds({ peerHost, peerPort }: TcpSocket): boolean {
    const { relays, ownPorts } = this.setting;
    return ownPorts.includes(peerPort) || relays.some(({ host, port }) => host === peerHost && port === peerPort);
  }

  async #judge({ name }: Followed, { peerHost: host, peerPort: port }: TcpSocket): Promise<void> {
    const { destinations, dependencies, brokerPorts } = this.setting;
    if (port === DNS_PORT) return;
    const isLocal = isThisMachine(host);
    const connected = `${name} connected to ${host.includes(":") ? `[${host}]` : host}:${port}`;
    if ([...AMQP_PORTS, ...MANAGEMENT_PORTS, ...brokerPorts].includes(port)) {
      throw badInput(
        `${connected}, which is another broker than Harrier's, so Harrier has stopped it.`,
        isLocal
          ? `Have it take the broker's address from a variable, or stop that broker and add --listen ${port}.`
          : "Have it take the broker's address from a variable.",
      );
    }
    if (!isLocal && !await destinations.includes({ host, port })) {
      throw badInput(
        `${connected}, a machine that you have not named, so Harrier has stopped it. The address came from no variable that Harrier could change, so that connection was made.`,
        `A hunt has a program do its work hundreds of times. If that machine is meant for tests, name it with --allow, as in --allow ${host}.`,
      );
    }
    const dependency = dependencies.find((each) => each.port === port && isThisMachine(each.host) === isLocal);
    const listener = isLocal ? this.#listeners.get(port) : undefined;
    const what = dependency
      ? `, which is ${dependency.name},`
      : listener
      ? ", where another of your programs listens,"
      : "";
    const advice = dependency?.env ? ` ${this.#adviceOn(dependency)}` : "";
    this.bypasses.set(
      `${connected}${what} without a relay, so no fault was tried on that connection.${advice}`,
      dependency?.name ?? null,
    );
  }

  #adviceOn({ name, port, lacksPort }: Dependency): string {
    return lacksPort && !this.setting.relays.some((relay) => relay.port === port)
      ? `If that port is written into its code, have ${name} listen on 127.0.0.1 only. A relay can then take the same port at another address.`
      : "If it lets its .env override its variables, rename that file, and give it with --env-file.";
  }

  #checkPort({ group, expectedPort }: Followed): void {
    const [port, ...others] = expectedPort === undefined ? [] : this.portsOf(group);
    if (port === undefined || port === expectedPort || others.length > 0) return;
    if (performance.now() - this.#listeners.get(port)!.since > FIXED_AFTER) throw new ListensElsewhere(port);
  }
}
