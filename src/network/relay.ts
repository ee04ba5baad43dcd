import { Buffer } from "node:buffer";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { connect as connectTls, type ConnectionOptions } from "node:tls";
import { socketBetween } from "../process/sockets.ts";
import { inTime } from "../support/deadline.ts";
import { type Conditions, Pipe, type Timetable } from "./pipe.ts";
import type { Rewrite } from "./rewrite.ts";

/** Milliseconds that the broker gets to act on a connection's last bytes before it is closed, and then to close too. */
const LINGER = 100;
const CLOSE_MS = 2000;
/** How long one node may take to accept a connection, and then to answer it, before the next is tried. */
const DIAL_MS = 2000;
/** How long the clients of a severed relay get to close their connections themselves. */
const SEVER_MS = 1000;

/** A client of either version of AMQP starts with so many bytes, and the broker answers them. */
export const HEADER_BYTES = 8;

const NOTHING = Buffer.alloc(0);

/** What passes in the place of a chunk, and whether the connection `ends` after it. */
export interface Replacement {
  bytes: Buffer;
  ends: boolean;
}

/** What looks into one connection. */
export interface Listener {
  /** Null lets the chunk pass. A number lets so many of its bytes pass, and ends the connection. */
  fromClient(chunk: Buffer): number | Replacement | null;
  fromServer(chunk: Buffer): number | Replacement | null;
  /** Called once. */
  closed(by: "client" | "broker" | "fault"): void;
}

/** What a listener can do to its own connection. */
export interface Line {
  /** Whether nothing passes on it, because of `hold`. */
  readonly isHeld: boolean;
  /** The client's end, as /proc calls it; null if that does not say. */
  readonly socket: string | null;
  /** Lets nothing more pass, in either direction, until `release` or `drop`. */
  hold(): void;
  release(): void;
  /** Ends it, and what it holds never arrives. */
  drop(): void;
  /**
   * If the listener now ends the connection, the relay goes on taking new ones. The others that are open are left
   * alone, or with `withOthers` end too.
   */
  cutOnce(withOthers: boolean): void;
  /** Gives the client an answer that does not come from the server. */
  answer(bytes: Buffer): void;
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

/** The first bytes that a socket receives, which are left for its next reader. Null if it ends without any. */
function peek(socket: Socket): Promise<Buffer | null> {
  return new Promise((resolve) => {
    socket.once("end", () => resolve(null)).once("close", () => resolve(null)).once("data", (chunk: Buffer) => {
      socket.pause().unshift(chunk);
      resolve(chunk);
    });
  });
}

/** Passes a client's first bytes on. False if the broker `mustAnswer` them and does not in time. */
async function greet(broker: Socket, greeting: Buffer, mustAnswer: boolean): Promise<boolean> {
  broker.write(greeting);
  if (!mustAnswer) return true;
  const answer = peek(broker);
  return await inTime(answer, DIAL_MS) && await answer !== null;
}

/** One connection through the relay. */
class Passage implements Line {
  readonly over: Promise<unknown>;
  readonly pipes: Pipe[];
  #told = false;
  #severed = false;
  #held = false;
  #cut = (): void => this.relay.onStrike();
  #linger = 0;
  readonly listener: Listener | null;

  /** The broker already has the client's first `greeted` bytes. */
  constructor(
    readonly client: Socket,
    readonly broker: Socket,
    readonly relay: Relay,
    greeted: number,
    rewrite: Rewrite | undefined,
  ) {
    const { timetable } = relay;
    const isHeld = (): boolean => this.isHeld;
    const conditions = {
      get delay(): number {
        return relay.conditions.delay;
      },
      get silent(): boolean {
        return relay.conditions.silent || isHeld();
      },
    };
    this.listener = relay.listen?.(this) ?? null;
    for (const socket of [client, broker]) socket.setNoDelay(true);
    this.over = new Promise((resolve) => broker.once("close", resolve));
    this.pipes = [
      new Pipe(client, broker, conditions, timetable, {
        entering: (sent) => {
          const chunk = rewrite?.(sent) ?? sent;
          const passing = this.#inspect("fromClient", chunk);
          if (greeted === 0) return passing;
          const unsent = passing.subarray(greeted);
          greeted = Math.max(0, greeted - chunk.length);
          return unsent;
        },
        ended: () => this.#clientGone(),
      }),
      new Pipe(broker, client, conditions, timetable, {
        leaving: (chunk) => this.#severed ? NOTHING : this.#inspect("fromServer", chunk),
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

  get socket(): string | null {
    return socketBetween(this.client.remotePort!, this.client.localPort!);
  }

  get isHeld(): boolean {
    return this.#held;
  }

  hold(): void {
    this.#held = true;
  }

  release(): void {
    this.#held = false;
    for (const pipe of this.pipes) pipe.flow();
  }

  drop(): void {
    this.reset();
    this.broker.destroy();
  }

  cutOnce(withOthers: boolean): void {
    this.#cut = () => withOthers ? this.relay.reset() : this.reset();
  }

  answer(bytes: Buffer): void {
    if (this.client.writable) this.client.write(bytes);
  }

  /** Ends the broker's side only. Nothing more reaches the client, not even the end. */
  detach(): void {
    this.#severed = true;
    this.#tell("fault");
    this.pipes[0].close();
  }

  /** As `detach`. Gives whether the client then closed its own side in time. */
  async sever(): Promise<boolean> {
    const { client } = this;
    this.detach();
    const closed = client.destroyed || client.readableEnded ||
      await inTime(new Promise((resolve) => client.once("end", resolve).once("close", resolve)), SEVER_MS);
    if (closed) client.destroy();
    else this.reset();
    return closed;
  }

  /** Shows a chunk to the listener, and gives the part of it that may pass. */
  #inspect(side: "fromClient" | "fromServer", chunk: Buffer): Buffer {
    const passing = this.#told || this.listener === null ? null : this.listener[side](chunk);
    if (passing === null) return chunk;
    if (typeof passing === "object" && !passing.ends) return passing.bytes;
    // An acknowledgement that is let through must count, though the broker's answer will find nobody.
    if (side === "fromClient") this.#linger = LINGER;
    this.#cut();
    return typeof passing === "object" ? passing.bytes : chunk.subarray(0, passing);
  }

  #clientGone(): void {
    if (this.relay.keepsHalfOpen && !this.client.destroyed && !this.#told) return void this.broker.end();
    this.#tell("client");
    if (!this.#severed) this.client.destroy();
    setTimeout(() => this.broker.end(), this.#linger);
    setTimeout(() => this.broker.destroy(), CLOSE_MS);
  }

  #brokerGone(): void {
    this.#tell("broker");
    this.broker.destroy();
    if (this.#severed) return;
    this.client.end();
    if (!this.relay.keepsHalfOpen) setTimeout(() => this.client.destroy(), CLOSE_MS);
  }

  #tell(by: "client" | "broker" | "fault"): void {
    if (!this.#told) this.listener?.closed(by);
    this.#told = true;
  }
}

/**
 * A way to the broker, or to a dependency: a port on loopback that passes every connection on. Given several nodes it keeps to one, and
 * moves on, as a load balancer would, when that refuses a connection or leaves one unanswered.
 */
export class Relay {
  readonly conditions: Conditions;
  /** Gives what looks into a new connection, if anything does. */
  listen: ((line: Line) => Listener) | null = null;
  /** Gives what changes the bytes of a new connection, if anything does. */
  rewriter: ((client: Socket) => Rewrite) | null = null;
  /** Whether one side may still send after the other has finished, as some protocols other than AMQP expect. */
  keepsHalfOpen = false;
  /** 0 until it is open. */
  port = 0;
  /** The connections that clients have made. */
  accepted = 0;
  /** Called when a listener ends a connection. It must cut or sever the relay before it returns. */
  onStrike: () => void = () => this.cut();
  /** Each with the node that it leads to. */
  readonly #passages = new Map<Passage, Upstream>();
  #refusing = false;
  #preferred = 0;

  /** `delay` is a steady extra round-trip time, in milliseconds. */
  constructor(readonly upstreams: Upstream[], readonly timetable: Timetable, readonly delay: number) {
    this.conditions = { delay: delay / 2, silent: false };
  }

  /** Gives its port. */
  async open(host = "127.0.0.1", port = 0): Promise<number> {
    const server = createServer({ allowHalfOpen: true }, (client) => this.accept(client)).listen(port, host);
    await once(server, "listening");
    return this.port = (server.address() as AddressInfo).port;
  }

  /** Passes a client's connection on, wherever that was made. */
  accept(client: Socket, rewrite = this.rewriter?.(client)): void {
    client.on("error", () => {});
    this.accepted++;
    if (this.upstreams.length > 1) this.#failOver(client, rewrite);
    else this.#join(client, dial(this.upstreams[0]), this.upstreams[0], rewrite);
  }

  /** Resolves once the broker has closed every connection that is open now. */
  closed(): Promise<unknown> {
    return Promise.all(this.#passages.keys().map(({ over }) => over));
  }

  /** The nodes that it has connections to. */
  get nodes(): number[] {
    return [...this.#passages.values()].flatMap(({ node }) => node ?? []);
  }

  /** Whether one of its connections is being held by itself. */
  get holdsSome(): boolean {
    return this.#passages.keys().some(({ isHeld }) => isHeld);
  }

  get openConnections(): number {
    return this.#passages.size;
  }

  detach(): void {
    for (const passage of this.#passages.keys()) passage.detach();
  }

  reset(): void {
    for (const passage of this.#passages.keys()) passage.reset();
  }

  cut(): void {
    this.#refusing = true;
    this.reset();
  }

  /**
   * As `cut`, but the clients' sockets stay open for a moment, with nothing passing. Gives whether every client closed
   * its own in that time, as a process does that has been killed.
   */
  async sever(): Promise<boolean> {
    this.#refusing = true;
    const closed = await Promise.all([...this.#passages.keys()].map((passage) => passage.sever()));
    return !closed.includes(false);
  }

  hold(): void {
    this.change({ silent: true });
  }

  slow(by: number): void {
    this.change({ delay: (this.delay + by) / 2 });
  }

  mend(): void {
    this.#refusing = false;
    this.onStrike = () => this.cut();
    this.change({ delay: this.delay / 2, silent: false });
  }

  change(changes: Partial<Conditions>): void {
    Object.assign(this.conditions, changes);
    for (const { pipes } of this.#passages.keys()) pipes.forEach((pipe) => pipe.flow());
  }

  #join(client: Socket, broker: Socket, upstream: Upstream, rewrite?: Rewrite, greeted = 0): void {
    const passage = new Passage(client, broker, this, greeted, rewrite);
    this.#passages.set(passage, upstream);
    passage.over.then(() => client.destroyed || new Promise((gone) => client.once("close", gone))).then(() =>
      this.#passages.delete(passage)
    );
    if (this.#refusing) passage.reset();
  }

  /**
   * Joins a client to the first node that answers its greeting. The kernel of a frozen node still accepts connections,
   * so only silence gives it away. The last node to be tried may take as long as it needs.
   */
  async #failOver(client: Socket, rewrite?: Rewrite): Promise<void> {
    const { upstreams } = this;
    const greeting = (await peek(client))?.subarray(0, HEADER_BYTES) ?? null;
    for (let left = upstreams.length; left > 0 && greeting !== null && !client.destroyed; left--) {
      const position = this.#preferred;
      const moveOn = (): void => {
        if (this.#preferred === position) this.#preferred = (position + 1) % upstreams.length;
      };
      const broker = dial(upstreams[position]);
      const serves = await inTime(once(broker, "connect"), DIAL_MS) && await greet(broker, greeting, left > 1);
      if (serves && !client.destroyed) {
        // A client that leaves a silent node has missed its heartbeats, and need not wait for that node again.
        let heardAt = -Infinity;
        const silenced = (): boolean => this.#refusing || this.conditions.silent;
        client.once("close", () => silenced() || performance.now() - heardAt < DIAL_MS || moveOn());
        this.#join(client, broker, upstreams[position], rewrite, greeting.length);
        return void broker.on("data", () => heardAt = performance.now());
      }
      broker.destroy();
      if (!serves) moveOn();
    }
    client.destroy();
  }
}
