import type { Message } from "amqplib";
import { Flag } from "../history/journal.ts";
import type { Queue } from "../topology/topology.ts";
import type { Context, Role } from "./context.ts";
import { Inspector } from "./inspector.ts";
import { type Line, Link } from "./link.ts";
import { proveEmpty } from "./proof.ts";
import { Receipts } from "./receipts.ts";
import { StreamReader } from "./stream.ts";

const PREFETCH = 1000;

/**
 * Takes what is left out of queues that have no consumer, to learn which messages they are. Each is on record
 * before it is acknowledged, so a fault during the audit loses nothing that the ledger has not seen.
 * One that watches leaves them where they are, since they are on their way, and only says how many are waiting.
 */
export class Auditor implements Role {
  readonly link: Link;
  readonly #receipts: Receipts;
  readonly #inspector: Inspector;
  readonly #queues: { position: number; queue: Queue; stream: StreamReader | null }[];
  #line: Line | null = null;
  #subscriptions: string[] = [];
  #watching: boolean;
  #counting = false;

  constructor(readonly context: Context) {
    const { queues, watches, workload: { topology } } = context.job;
    this.#receipts = new Receipts(context, 1);
    this.#inspector = new Inspector(context);
    this.#watching = watches;
    this.#queues = queues.map((position) => {
      const queue = topology.queues[position];
      return { position, queue, stream: queue.type === "stream" ? new StreamReader(queue.name, 0) : null };
    });
    this.link = new Link(context, this, false);
  }

  async attach(line: Line): Promise<void> {
    this.#line = line;
    this.#receipts.use(line);
    await line.channel.prefetch(PREFETCH);
    await (this.#watching ? this.#count() : this.resume());
  }

  detach(): void {
    this.#line = null;
    this.#subscriptions = [];
    this.#receipts.use(null);
  }

  tick(): void {
    if (!this.#watching || this.#counting) return;
    this.#counting = true;
    // It fails only when the connection does.
    this.#count().catch(() => {}).finally(() => this.#counting = false);
  }

  async collect(): Promise<void> {
    this.#watching = false;
    this.context.status.holding = 0;
    await this.resume();
  }

  async release(): Promise<boolean> {
    for (const tag of this.#subscriptions.splice(0)) await this.#line!.channel.cancel(tag);
    return this.context.status.connected;
  }

  async probe(): Promise<boolean> {
    const line = this.#line!;
    if (this.#watching && await this.#count() > 0) return false;
    for (const { position, queue, stream } of this.#queues) {
      const receive = (message: Message): void =>
        this.#watching ? line.channel.nack(message) : this.#receive(line, position, message);
      if (!await (stream?.proveRead(line.channel, receive) ?? proveEmpty(line.channel, queue, false, receive))) {
        return false;
      }
    }
    return true;
  }

  async resume(): Promise<void> {
    const line = this.#line!;
    if (this.#watching || this.#subscriptions.length > 0) return;
    this.#subscriptions = this.#queues.map(({ position }) => `harrier-audit-${position}`);
    for (const { position, queue, stream } of this.#queues) {
      await line.channel.consume(queue.name, (message) => {
        if (!message) this.link.drop(new Error("the broker cancelled the auditor: its queue is gone"));
        else if (this.#line === line && (stream?.passes(line.channel, message) ?? true)) {
          this.#receive(line, position, message);
        }
      }, { consumerTag: `harrier-audit-${position}`, arguments: stream?.arguments });
    }
  }

  stop(): Promise<void> {
    return this.finish();
  }

  finish(): Promise<void> {
    return this.link.close(this.#line);
  }

  /** A depth says when to go on waiting, and never that a queue is empty. */
  async #count(): Promise<number> {
    let waiting = 0;
    for (const { queue } of this.#queues) waiting += (await this.#line!.channel.checkQueue(queue.name)).messageCount;
    return this.context.status.holding = this.#watching ? waiting : 0;
  }

  #receive(line: Line, queue: number, message: Message): void {
    if (this.#line !== line) return;
    this.#inspector.record(message, queue, Flag.found);
    this.#receipts.owe(message.fields.deliveryTag);
  }
}
