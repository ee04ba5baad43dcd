import { Buffer } from "node:buffer";
import type { Message } from "amqplib";
import type { Context } from "./context.ts";
import type { Line } from "./link.ts";

export interface Reply {
  to: string;
  correlationId: string;
  answer: number;
}

/**
 * What a consumer owes the broker for finished messages: RPC replies and rejections, then acknowledgements.
 * They go out together once the present stretch of code ends, and always after the journal is written.
 */
export class Receipts {
  #line: Line | null = null;
  #tags: number[] = [];
  #replies: Reply[] = [];
  #rejections: { tag: number; requeue: boolean }[] = [];
  /** Finished messages that wait for their batch to fill, and the last of them. */
  #batched = 0;
  #lastTag = 0;
  #queued = false;
  /** amqplib reads nothing of a message but its tag. */
  readonly #stub = { fields: { deliveryTag: 0 } } as Message;

  /** `ackEvery` is 0 under noAck. */
  constructor(readonly context: Context, readonly ackEvery: number) {}

  /** What was owed on an earlier channel is void. */
  use(line: Line | null): void {
    this.#line = line;
    this.#tags = [];
    this.#replies = [];
    this.#rejections = [];
    this.#batched = 0;
  }

  /** Tag 0 asks for the journal to be written and for nothing else. */
  owe(tag: number, reply?: Reply): void {
    if (reply) this.#replies.push(reply);
    if (tag > 0 && this.ackEvery > 0) this.#tags.push(tag);
    if (this.#queued) return;
    this.#queued = true;
    queueMicrotask(this.#send);
  }

  reject(tag: number, requeue: boolean): void {
    if (tag > 0) this.#rejections.push({ tag, requeue });
    this.owe(0);
  }

  /** Sends all that is owed, an unfilled batch included. */
  settle(): void {
    this.#send();
    if (this.#batched > 0) this.#ack(this.#lastTag);
  }

  readonly #send = (): void => {
    this.#queued = false;
    this.context.journal.flush();
    for (const { to, correlationId, answer } of this.#replies) {
      this.#line?.channel.publish("", to, Buffer.from(String(answer)), { correlationId });
    }
    for (const { tag, requeue } of this.#rejections) {
      this.#stub.fields.deliveryTag = tag;
      // From 4.3 a nack does not count towards a delivery limit, and a reject does.
      this.#line?.channel.reject(this.#stub, requeue);
    }
    for (const tag of this.#tags) {
      this.#lastTag = tag;
      if (++this.#batched === this.ackEvery) this.#ack(tag);
    }
    this.#replies.length = this.#rejections.length = this.#tags.length = 0;
  };

  #ack(tag: number): void {
    this.#line?.outbox.ack(tag, this.ackEvery > 1);
    this.#batched = 0;
  }
}
