import type { Buffer } from "node:buffer";
import type { Message, Options } from "amqplib";
import { formatId } from "../history/identity.ts";
import { Kind } from "../history/journal.ts";
import type { Messages } from "../history/messages.ts";
import { oracleOf } from "../workload/oracle.ts";
import type { ProducerGroup } from "../workload/workload.ts";
import { Calls } from "./calls.ts";
import { Confirms } from "./confirms.ts";
import type { Context } from "./context.ts";
import { Envelopes } from "./envelopes.ts";
import type { Line } from "./link.ts";
import { Retries } from "./retries.ts";

/** Bytes that may wait for the socket before publishing pauses. */
const SOCKET_BACKLOG = 256 * 1024;

/** Puts messages on the wire, and keeps track of those that are still to be confirmed or answered. */
export class Publisher {
  line: Line | null = null;
  /** Null unless consumers reply. */
  readonly calls: Calls | null;
  readonly retries = new Retries();
  /** Whether refused messages go to `retries`. */
  retrying: boolean;
  #confirms = new Confirms();
  #envelopes: Envelopes | null = null;
  /** Returned messages to send again. Each one's confirm follows its return, and counts as a refusal. */
  readonly #returns = new Set<number>();
  readonly #messages: Messages;

  /** `onRoom` is called whenever there may be room for more. */
  constructor(readonly context: Context, readonly group: ProducerGroup, readonly onRoom: () => void) {
    const { workload } = context.job;
    this.calls = workload.rpc && new Calls(context, workload.rpc, group.resend, onRoom);
    this.retrying = group.resend;
    this.#messages = context.commons.messages;
  }

  /** Messages that wait for a confirm, or calls for a reply. */
  get outstanding(): number {
    return Math.max(this.#confirms.size, this.calls?.size ?? 0);
  }

  get unconfirmed(): number {
    return this.#confirms.size;
  }

  /** How many more messages the window and the socket will take now. */
  get room(): number {
    if (this.line === null) return 0;
    const { socket } = this.line.outbox;
    if (socket.writableLength > SOCKET_BACKLOG && socket.writableNeedDrain) return 0;
    return this.group.window - this.outstanding;
  }

  async attach(line: Line, onCancel: () => void): Promise<void> {
    const confirms = this.#confirms = new Confirms();
    line.channel.on(
      "ack",
      ({ deliveryTag, multiple }) => this.#settle(confirms, Kind.confirmed, deliveryTag, multiple),
    );
    line.channel.on("nack", ({ deliveryTag, multiple }) => this.#settle(confirms, Kind.nacked, deliveryTag, multiple));
    line.channel.on("return", (message: Message) => this.#returned(message));
    line.outbox.socket.on("drain", this.onRoom);
    await this.calls?.listen(line.channel, onCancel);
    this.retries.onNewChannel();
    this.#envelopes = new Envelopes(line.outbox, this.group, this.calls !== null);
    this.line = line;
  }

  /** Gives the messages that are not known to have got through. */
  detach(): number[] {
    const open = this.calls?.abandon() ?? this.#confirms.unsettled();
    this.line?.outbox.socket.off("drain", this.onRoom);
    this.line = null;
    this.#returns.clear();
    this.#confirms = new Confirms();
    return open;
  }

  publish(sequence: number, now: number): void {
    if (this.group.confirm) this.#confirms.push(sequence);
    this.calls?.open(sequence, now);
    this.#messages.write(this.context.job.index, sequence, this.#send);
  }

  readonly #send = (sequence: number, body: Buffer, options: Options.Publish): void => {
    if (this.calls) {
      options.correlationId = formatId(this.context.job.token, this.context.job.index, sequence);
      options.replyTo = this.calls.replyTo;
    }
    this.line!.outbox.publish(this.#envelopes!.for(sequence, options), body);
  };

  #returned(message: Message): void {
    const { job, journal, status, now } = this.context;
    if (this.#messages.read(message, true) !== "intact") return;
    const { producer, sequence } = this.#messages;
    journal.append(Kind.returned, 0, producer, sequence, now(), 1);
    // One that has a route, by the bindings, met a queue that was away.
    const again = this.retrying && this.group.confirm &&
      oracleOf(job.workload).routes[producer].queuesOf(sequence).length > 0;
    if (again) this.#returns.add(sequence);
    else status.activity++;
  }

  #settle(confirms: Confirms, kind: number, tag: number, multiple: boolean): void {
    const time = this.context.now();
    confirms.settle(tag, multiple, (first, count) => {
      if (this.#returns.size === 0) return this.#answered(kind, first, count, time);
      for (let sequence = first; sequence < first + count; sequence++) {
        if (!this.#returns.delete(sequence)) this.#answered(kind, sequence, 1, time);
        else if (this.retrying) this.retries.refused(sequence, time);
      }
    });
    this.onRoom();
  }

  #answered(kind: number, first: number, count: number, time: number): void {
    const { job, journal, status } = this.context;
    journal.append(kind, 0, job.index, first, time, count);
    if (kind === Kind.confirmed || !this.retrying) status.activity++;
    if (kind === Kind.confirmed) return this.retries.accepted(first, count);
    for (let sequence = first; sequence < first + count; sequence++) {
      this.calls?.refused(sequence);
      if (this.retrying) this.retries.refused(sequence, time);
    }
  }
}
