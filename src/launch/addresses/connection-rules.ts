import { existsSync } from "node:fs";
import { basename } from "node:path";
import { AMQP_PORTS } from "../../amqp/address.ts";
import type { Bypasses } from "../../history/visits.ts";
import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { badInput } from "../../support/errors.ts";
import { printable } from "../../support/text.ts";
import type { Dependency } from "../dependencies.ts";
import { addressesOf, type Destinations, isThisMachine, MANAGEMENT_PORTS } from "./destinations.ts";

const DNS_PORT = 53;
/** In the name of a database's Unix socket. Most other sockets are the system's, or a program's own. */
const OF_DATABASE = /\.s\.PGSQL\.|mysql|maria|redis|valkey|mongo|memcache/i;
const UNTESTED = "without a relay, so no fault was tried on that connection.";

export interface RuleSetting {
  destinations: Destinations;
  dependencies: Dependency[];
  relays: Endpoint[];
  /** The other ports of this machine at which the round listens for the programs, and those of other brokers. */
  ownPorts: number[];
  brokerPorts: number[];
}

/** The program that makes a connection. */
export interface Caller {
  /** For the start of a sentence. */
  name: string;
  /** A `verify` of the user's says what work of it counts, wherever that is done. */
  hasVerify: boolean;
}

export interface Connection extends Endpoint {
  /** False while Linux still holds it. */
  isMade: boolean;
  /** Whether another process of the same program listens there, or another of the user's programs. */
  listener: "itself" | "program" | null;
}

const doubtAbout = (place: string, remedy: string): string =>
  `Harrier could not test the work that is done at ${place}, which a program reaches without a relay. ${remedy}`;

/** What follows from a connection past the relays: the end of the round, or a line in the report. */
export class ConnectionRules {
  readonly bypasses: Bypasses = new Map();

  constructor(readonly setting: RuleSetting) {}

  /** Whether it is no bypass at all. A relay may have the same port as its dependency, at another address. */
  isExpected({ host, port }: Endpoint): boolean {
    const { relays, ownPorts } = this.setting;
    return port === DNS_PORT || relays.some((relay) => relay.host === host && relay.port === port) ||
      (ownPorts.includes(port) && isThisMachine(host));
  }

  /** Rejects if the program must not go there. */
  async judge({ name, hasVerify }: Caller, { host, port, isMade, listener }: Connection): Promise<void> {
    const { destinations, brokerPorts } = this.setting;
    const [isLocal, place] = [isThisMachine(host), `${host.includes(":") ? `[${host}]` : host}:${port}`];
    const stopped = (what: string): string =>
      isMade
        ? `${name} connected to ${place}, ${what}, so Harrier has stopped the program. That connection was made.`
        : `${name} tried to connect to ${place}, ${what}. Harrier refused that connection, and has stopped the program.`;
    if ([...AMQP_PORTS, ...MANAGEMENT_PORTS, ...brokerPorts].includes(port)) {
      throw badInput(
        stopped("which is a broker other than Harrier's"),
        isLocal
          ? `Have it take the broker's address from a variable, or stop that broker and add --listen ${port}.`
          : "Have it take the broker's address from a variable.",
      );
    }
    if (!isLocal && !await destinations.includes({ host, port })) {
      throw badInput(
        stopped("a machine that you have not named"),
        `A hunt has a program do its work hundreds of times. If that machine is meant for tests, name it with --allow, as in --allow ${host}.`,
      );
    }
    // Such a helper may have another port in each life of the program.
    if (listener === "itself") {
      return void this.bypasses.set(`${name} connected to a process of its own ${UNTESTED}`, {});
    }
    const dependency = await this.#dependencyAt(host, port);
    const what = dependency
      ? `, which is ${dependency.name},`
      : listener
      ? ", where another of your programs listens,"
      : "";
    const advice = dependency?.env ? ` ${this.#adviceOn(dependency)}` : "";
    const isAccepted = hasVerify || (!dependency && (!isLocal || listener || destinations.leavesUntested(port)));
    const remedy = dependency
      ? `The program must take the address that Harrier gives it for ${dependency.name}.`
      : `To test it, have the program take that address from a variable, as a URL or as a host and a port. If nothing that matters happens there, add --allow localhost:${port}.`;
    this.bypasses.set(`${name} connected to ${place}${what} ${UNTESTED}${advice}`, {
      dependency: dependency?.name,
      doubt: isAccepted ? undefined : doubtAbout(place, remedy),
    });
  }

  judgeUnixSocket({ name, hasVerify }: Caller, path: string): void {
    if (!OF_DATABASE.test(basename(path)) || !existsSync(path)) return;
    const place = printable(`the Unix socket ${path}`);
    this.bypasses.set(`${name} connected to ${place} ${UNTESTED}`, {
      doubt: hasVerify ? undefined : doubtAbout(place, "Have the program connect by TCP, to an address in a variable."),
    });
  }

  async #dependencyAt(host: string, port: number): Promise<Dependency | undefined> {
    for (const each of this.setting.dependencies.filter((each) => each.port === port)) {
      if (isThisMachine(host) ? isThisMachine(each.host) : (await addressesOf(each.host)).includes(host)) return each;
    }
  }

  #adviceOn({ name, port, lacksPort }: Dependency): string {
    return lacksPort && !this.setting.relays.some((relay) => relay.port === port)
      ? `If that port is written into its code, have ${name} listen on 127.0.0.1 only. A relay can then take the same port at another address.`
      : "If it lets its .env override its variables, rename that file, and give it with --env-file.";
  }
}
