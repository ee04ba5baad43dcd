import type { Buffer } from "node:buffer";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { inTime } from "../support/deadline.ts";
import { type Conditions, Pipe, type Timetable } from "./pipe.ts";

/** Milliseconds that the broker gets to act on a connection's last bytes before it is closed, and then to close too. */
const LINGER = 100;
const CLOSE_MS = 2000;
/** How long one node may take to accept a connection before the next is tried. */
const DIAL_MS = 2000;

/** What looks into one connection. */
export interface Listener {
  /** As `FrameReader.read`. */
  fromClient(chunk: Buffer): number | null;
  fromBroker(chunk: Buffer): number | null;
  /** Called once. */
  closed(by: "client" | "broker" | "fault"): void;
}

export interface Upstream {
  host: string;
  port: number;
  tls?: ConnectionOptions;
  node?: number;
}

function dial({ host, port, tls }: Upstream): Socket {
  return (tls ? connectTls({ ...tls, host, port }) : connect({ host, port })).on("error", () => {});
}

/** One connection through the relay. */
class Passage {
  readonly over: Promise<unknown>;
  readonly pipes: Pipe[];
  #told = false;
  #linger = 0;

  constructor(readonly client: Socket, readonly broker: Socket, relay: Relay, readonly listener: Listener | null) {
    const { conditions, timetable } = relay;
    for (const socket of [client, broker]) socket.setNoDelay(true);
    this.over = new Promise((resolve) => broker.once("close", resolve));
    const looking = (side: "fromClient" | "fromBroker") => (chunk: Buffer): Buffer => {
      const passing = this.#told ? null : listener![side](chunk);
      if (passing === null) return chunk;
      // An acknowledgement that is let through must count, though the broker's answer will find nobody.
      if (side === "fromClient") this.#linger = LINGER;
      relay.cut();
      return chunk.subarray(0, passing);
    };
    this.pipes = [
      new Pipe(client, broker, conditions, timetable, {
        entering: listener ? looking("fromClient") : undefined,
        ended: () => this.#clientGone(),
      }),
      new Pipe(broker, client, conditions, timetable, {
        leaving: listener ? looking("fromBroker") : undefined,
        ended: () => this.#brokerGone(),
      }),
    ];
  }

  reset(): void {
    this.#tell("fault");
    this.pipes[0].close();
    // Bytes that are being passed on go first.
    queueMicrotask(() => this.client.destroyed || this.client.resetAndDestroy());
  }

  #clientGone(): void {
    this.#tell("client");
    this.client.destroy();
    setTimeout(() => this.broker.end(), this.#linger);
    setTimeout(() => this.broker.destroy(), CLOSE_MS);
  }

  #brokerGone(): void {
    this.#tell("broker");
    this.broker.destroy();
    this.client.end();
    setTimeout(() => this.client.destroy(), CLOSE_MS);
  }

  #tell(by: "client" | "broker" | "fault"): void {
    if (!this.#told) this.listener?.closed(by);
    this.#told = true;
  }
}

/**
 * A way to the broker: a port on loopback that passes every connection on. Given several nodes it keeps to one, and
 * moves on, as a load balancer would, when that refuses a connection or leaves one unanswered.
 */
export class Relay {
  readonly conditions: Conditions;
  /** Gives what looks into a new connection, if anything does. */
  listen: (() => Listener) | null = null;
  /** Each with the node that it leads to. */
  readonly #passages = new Map<Passage, Upstream>();
  #refusing = false;
  #preferred = 0;

  /** `delay` is a steady extra round-trip time, in milliseconds. */
  constructor(readonly upstreams: Upstream[], readonly timetable: Timetable, readonly delay: number) {
    this.conditions = { delay: delay / 2, silent: false };
  }

  /** Gives its port. */
  async open(): Promise<number> {
    const server = createServer({ allowHalfOpen: true }, (client) => {
      client.on("error", () => {});
      if (this.upstreams.length > 1) this.#failOver(client);
      else this.#join(client, dial(this.upstreams[0]), this.upstreams[0]);
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    return (server.address() as AddressInfo).port;
  }

  /** Resolves once the broker has closed every connection that is open now. */
  closed(): Promise<unknown> {
    return Promise.all(this.#passages.keys().map(({ over }) => over));
  }

  /** The nodes that it has connections to. */
  get nodes(): number[] {
    return [...this.#passages.values()].flatMap(({ node }) => node ?? []);
  }

  cut(): void {
    this.#refusing = true;
    for (const passage of this.#passages.keys()) passage.reset();
  }

  hold(): void {
    this.change({ silent: true });
  }

  slow(by: number): void {
    this.change({ delay: (this.delay + by) / 2 });
  }

  mend(): void {
    this.#refusing = false;
    this.change({ delay: this.delay / 2, silent: false });
  }

  change(changes: Partial<Conditions>): void {
    Object.assign(this.conditions, changes);
    for (const { pipes } of this.#passages.keys()) pipes.forEach((pipe) => pipe.flow());
  }

  #join(client: Socket, broker: Socket, upstream: Upstream): void {
    const passage = new Passage(client, broker, this, this.listen?.() ?? null);
    this.#passages.set(passage, upstream);
    passage.over.then(() => client.destroyed || new Promise((gone) => client.once("close", gone))).then(() =>
      this.#passages.delete(passage)
    );
    if (this.#refusing) passage.reset();
  }

  async #failOver(client: Socket): Promise<void> {
    const { upstreams } = this;
    for (let tries = 0; tries < upstreams.length && !client.destroyed; tries++) {
      const position = this.#preferred;
      const moveOn = (): void => {
        if (this.#preferred === position) this.#preferred = (position + 1) % upstreams.length;
      };
      const broker = dial(upstreams[position]);
      if (await inTime(once(broker, "connect"), DIAL_MS) && !client.destroyed) {
        // The kernel of a frozen node still accepts, so only silence gives it away.
        let heardAt = -Infinity;
        const passedOver = (): boolean => this.#refusing || this.conditions.silent;
        client.once("close", () => passedOver() || performance.now() - heardAt < DIAL_MS || moveOn());
        this.#join(client, broker, upstreams[position]);
        return void broker.on("data", () => heardAt = performance.now());
      }
      broker.destroy();
      moveOn();
    }
    client.destroy();
  }
}
