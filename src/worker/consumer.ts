import type { Message } from "amqplib";
import { pause } from "../support/deadline.ts";
import { isVersion } from "../support/versions.ts";
import { declareTemporary } from "../topology/declare.ts";
import type { Queue } from "../topology/topology.ts";
import type { ConsumerGroup } from "../workload/workload.ts";
import type { Timer } from "./alarms.ts";
import type { Context, Role } from "./context.ts";
import { Handler } from "./handler.ts";
import { type Line, Link, TIMED_OUT } from "./link.ts";
import { proveEmpty } from "./proof.ts";
import { Receipts } from "./receipts.ts";
import { recoverOffset } from "./recovery.ts";
import { StreamReader } from "./stream.ts";

/** A consumer's dealings with its queue: subscribing, and proving at the end that the queue is empty. */
export class Consumer implements Role {
  readonly link: Link;
  readonly #acks: boolean;
  readonly #receipts: Receipts;
  readonly #handler: Handler;
  readonly #stream: StreamReader | null;
  /** Under the name that the broker gave it, if it is temporary. */
  #queue: Queue;
  #line: Line | null = null;
  #subscription: string | null = null;
  #subscriptions = 0;
  #stopping = false;

  constructor(readonly context: Context, readonly group: ConsumerGroup, alarm: Timer | null) {
    this.#acks = group.ack;
    this.#queue = context.job.workload.topology.queues[group.queue];
    this.#stream = this.#queue.type === "stream"
      ? new StreamReader(this.#queue.name, recoverOffset(context.job))
      : null;
    this.#receipts = new Receipts(context, group.ack ? group.ackEvery : 0);
    this.#handler = new Handler(context, group, this.#receipts, alarm);
    this.link = new Link(context, this, false);
  }

  async attach(line: Line): Promise<void> {
    const { topology } = this.context.job.workload;
    const queue = topology.queues[this.group.queue];
    if (queue.temporary) this.#queue = { ...queue, name: await declareTemporary(line.channel, topology, queue) };
    await this.#use(line);
    await this.resume();
  }

  detach(): void {
    this.#line = this.#subscription = null;
    this.#receipts.use(null);
    this.#handler.disown();
    // Under noAck the consumer has the only copy, and works on.
    const dropped = this.#acks && this.#handler.dropWaiting();
    if (dropped && this.#stream) this.#stream.next = dropped.detail;
  }

  rush(): void {
    this.#handler.rushing = true;
  }

  tick(): void {
    this.context.status.holding = this.#handler.holding;
  }

  async release(): Promise<boolean> {
    if (this.#handler.holding > 0) return false;
    this.#receipts.settle();
    // The answer to a cancel comes after every delivery that was on its way.
    await this.#cancel();
    if (this.#handler.holding > 0) return false;
    await this.#letGo()?.channel.close();
    return this.context.status.connected;
  }

  async probe(): Promise<boolean> {
    const { channel } = await this.#open();
    const receive = (message: Message): void => this.#handler.receive(message);
    return await (this.#stream?.proveRead(channel, receive) ?? proveEmpty(channel, this.#queue, !this.#acks, receive));
  }

  async resume(): Promise<void> {
    if (this.#subscription !== null || this.#stopping) return;
    const line = await this.#open();
    this.#subscription = `harrier-${++this.#subscriptions}`;
    await line.channel.consume(this.#queue.name, (message) => {
      if (this.#line !== line) return;
      if (message === null) return void this.#cancelled(line);
      if (this.#stopping && this.#acks) return;
      if (this.#stream?.passes(line.channel, message) ?? true) this.#handler.receive(message);
    }, { noAck: !this.#acks, consumerTag: this.#subscription, arguments: this.#stream?.arguments });
  }

  /** From 4.3 a quorum queue cancels a consumer that has held a message too long. Otherwise the queue is gone. */
  async #cancelled(line: Line): Promise<void> {
    const mayTimeOut = this.#queue.type === "quorum" && isVersion(this.context.job.brokerVersion, ">=4.3");
    const timedOut = mayTimeOut && this.#handler.holding > 0 &&
      await line.channel.checkQueue(this.#queue.name).then(() => true, () => false);
    if (this.#line !== line) return;
    this.link.drop(new Error(`the broker cancelled the consumer: ${timedOut ? TIMED_OUT : "its queue is gone"}`));
  }

  /** With acknowledgements only the message in hand is finished; under noAck all that were received are. */
  async stop(): Promise<void> {
    this.#stopping = true;
    if (this.#acks) this.#handler.dropWaiting();
    await this.#cancel().catch(() => {});
    while (this.#handler.holding > 0) await pause(1);
    await this.finish();
  }

  async finish(): Promise<void> {
    await this.link.close(this.#letGo());
  }

  async #open(): Promise<Line> {
    return this.#line ?? await this.#use(await this.link.openLine());
  }

  async #use(line: Line): Promise<Line> {
    const { prefetch } = this.group;
    this.#line = line;
    this.#receipts.use(line);
    if (this.#acks && prefetch !== "unlimited") await line.channel.prefetch(prefetch);
    return line;
  }

  async #cancel(): Promise<void> {
    const subscription = this.#subscription;
    this.#subscription = null;
    if (subscription !== null) await this.#line?.channel.cancel(subscription);
  }

  /** Sends what is owed on the channel, and gives the channel up. */
  #letGo(): Line | null {
    const line = this.#line;
    this.#receipts.settle();
    this.#receipts.use(null);
    this.#line = null;
    return line;
  }
}
