import type { Channel, ChannelModel } from "amqplib";
import { closeQuietly, connect, heartbeatOf } from "../amqp/connect.ts";
import { explain } from "../amqp/explain.ts";
import { readDirectly } from "../amqp/inbox.ts";
import { Outbox } from "../amqp/outbox.ts";
import { Cut, Kind } from "../history/journal.ts";
import { pause } from "../support/deadline.ts";
import { messageOf } from "../support/errors.ts";
import { declarationsOf, declareAll } from "../topology/declare.ts";
import type { Exchange, Queue } from "../topology/topology.ts";
import type { Context } from "./context.ts";

const RETRY_PAUSE = 100;
/** Access refused and precondition failed: trying again would only repeat them. */
const FATAL_CODES = [403, 406];

/** The broker's words for a consumer timeout, which is a 406 that a new channel gets over. */
export const TIMED_OUT = "delivery acknowledgement timed out";
export const CONSUMER_TIMEOUT = /delivery acknowledgement( on channel \d+)? timed out|consumer ack timed out/;

/** Another 406 that passes: a stream is still starting after its broker has. */
const STREAM_STARTING = /does not have a (running )?replica on the local node/;

/** The broker's words for a queue that is gone, as opposed to one whose node is down. */
const NO_QUEUE = /NOT_FOUND - no queue/;

export interface Line {
  channel: Channel;
  outbox: Outbox;
}

export interface LinkUser {
  /** A new connection is up, and what may have vanished is declared again. */
  attach(line: Line): Promise<void>;
  /** It is gone, and its channels with it. */
  detach(): void;
}

/**
 * A worker's connection, made again whenever it is lost: to the same node if that will have it, and else to the next.
 * The runner decides how long that may take.
 */
export class Link {
  #connection: ChannelModel | null = null;
  #closing = false;
  /** Counts on through the job's addresses. */
  #turn = 0;
  /** When it last lost a connection, by `performance.now()`. */
  #lostAt = -Infinity;
  /** Queues that it found gone, until they are declared again with their bindings. */
  readonly #vanished = new Set<Queue>();

  constructor(readonly context: Context, readonly user: LinkUser, readonly confirms: boolean) {}

  async maintain(): Promise<void> {
    while (!this.#closing) {
      try {
        const { lost } = await this.context.commons.gateway.inTurn(() => this.#establish());
        await lost;
      } catch (error) {
        this.drop(error);
      }
      await pause(RETRY_PAUSE);
    }
  }

  /** A further channel on the present connection. */
  async openLine(): Promise<Line> {
    const connection = this.#connection;
    if (connection === null) throw new Error("the connection is gone");
    const channel = await (this.confirms ? connection.createConfirmChannel() : connection.createChannel());
    channel.on("error", (error: Error) => this.#connection === connection && this.drop(error));
    return { channel, outbox: new Outbox(channel) };
  }

  /** Gives up the present connection because of this error. Another follows unless the error is final. */
  drop(error: unknown, flags = 0): void {
    const { status, journal, now, fail, report } = this.context;
    if (this.#closing) return;
    const timedOut = CONSUMER_TIMEOUT.test(messageOf(error));
    const passes = timedOut || STREAM_STARTING.test(messageOf(error));
    // A node that has fallen silent still accepts connections, and one that has no replica of a stream is of no use.
    if (this.#connection && !timedOut && (passes || /heartbeat/i.test(messageOf(error)))) this.#turn++;
    if (!passes && FATAL_CODES.includes((error as { code?: number } | undefined)?.code ?? 0)) return fail(error);
    const connection = this.#connection;
    // Calls that fail because the connection is already gone say less than the cause did.
    if (connection !== null || !status.connected) {
      const { message, hint } = explain(error ?? new Error("the connection was closed"));
      status.problem = { message, hint };
    }
    if (connection === null) return;
    this.#connection = null;
    this.#lostAt = performance.now();
    if (status.connected) {
      status.disconnects++;
      journal.append(
        Kind.disconnected,
        timedOut ? Cut.timedOut : flags,
        0,
        (status.node ?? -1) + 1,
        now(),
        heartbeatOf(connection),
      );
      journal.flush();
    }
    Object.assign(status, { connected: false, blocked: null });
    this.user.detach();
    report();
    // amqplib is in the middle of closing something when it reports an error.
    setImmediate(() => void closeQuietly(connection));
  }

  /** Closing the connection can overtake a channel's last frames, so the channel goes first. */
  async close(line: Line | null): Promise<void> {
    this.#closing = true;
    await line?.channel.close().catch(() => {});
    if (this.#connection) await closeQuietly(this.#connection);
  }

  /** Connects, and declares again what may have vanished: its own queues, and for its process all that is transient. */
  async #establish(): Promise<{ lost?: Promise<void> }> {
    const { job: { queues: own, workload: { topology } }, commons, status, report } = this.context;
    if (this.#closing) return {};
    const connection = await this.#connect();
    const lost = this.#watch(connection);
    const holds = (): boolean => this.#connection === connection;
    const line = await this.openLine();
    const restore = async (all: boolean): Promise<void> => {
      const queues = all
        ? [...topology.queues.keys()].filter((at) => !topology.queues[at].durable || own.includes(at))
        : own;
      await this.#lookForQueues(connection, queues);
      if (!all && this.#vanished.size === 0) return;
      const wanted = (part: Queue | Exchange): boolean => !part.durable || this.#vanished.has(part as Queue);
      await declareAll(line.channel, declarationsOf(topology, wanted));
      this.#vanished.clear();
    };
    if (!await commons.gateway.restoreOnce(this.#lostAt, holds, () => restore(true))) await restore(false);
    await this.user.attach(line);
    if (holds()) Object.assign(status, { connected: true, problem: null });
    report();
    return { lost };
  }

  /** Tries each node once. */
  async #connect(): Promise<ChannelModel> {
    const { job: { addresses, role, index }, status } = this.context;
    for (let left = addresses.length;; this.#turn++) {
      const address = addresses[this.#turn % addresses.length];
      try {
        const connection = await connect(address, `harrier ${role} ${index}`);
        status.node = address.node ?? null;
        readDirectly(connection);
        return connection;
      } catch (error) {
        if (--left === 0) throw error;
      }
    }
  }

  /** Puts on record each queue that it is about to bring back, which would otherwise pass for one that was emptied. */
  async #lookForQueues(connection: ChannelModel, positions: number[]): Promise<void> {
    const { job: { workload: { topology } }, journal, now } = this.context;
    let channel: Channel | null = null;
    for (const position of positions) {
      const queue = topology.queues[position];
      if (queue.temporary || queue.pending) continue;
      channel ??= (await connection.createChannel()).on("error", () => {});
      try {
        await channel.checkQueue(queue.name);
      } catch (error) {
        if (!NO_QUEUE.test(messageOf(error))) throw error;
        channel = null;
        this.#vanished.add(queue);
        journal.append(Kind.vanished, 0, 0, 0, now(), 0, position);
        journal.flush();
      }
    }
    await channel?.close();
  }

  #watch(connection: ChannelModel): Promise<void> {
    const { status } = this.context;
    this.#connection = connection;
    connection.on("blocked", (reason: string) => status.blocked = reason);
    connection.on("unblocked", () => status.blocked = null);
    connection.on("error", (error: Error) => this.#connection === connection && this.drop(error));
    return new Promise((resolve) =>
      connection.once("close", (error?: Error) => {
        if (this.#connection === connection) this.drop(error);
        resolve();
      })
    );
  }
}
