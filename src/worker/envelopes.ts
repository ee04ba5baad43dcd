import type { Options } from "amqplib";
import { type Envelope, type Outbox, stamp } from "../amqp/outbox.ts";
import { textsIn } from "../scenario/message-text.ts";
import type { ProducerGroup } from "../workload/workload.ts";

/** Envelopes that one producer keeps. */
const MOST_KEPT = 256;

/** The envelopes of one producer on one channel. Messages that differ only in their body and id share one. */
export class Envelopes {
  /** After so many messages, keys and priorities repeat. 0 where properties differ from message to message. */
  readonly #cycle: number;
  readonly #kept: Envelope[] = [];
  #idLength = 0;

  constructor(readonly outbox: Outbox, readonly group: ProducerGroup, calls: boolean) {
    const { keys, sendsId, message: { body: _body, bodyFile: _file, ...properties } } = group;
    const cycle = keys.length * (properties.priority?.length ?? 1);
    // A type follows the id on the wire.
    const varies = calls || textsIn(properties).some((text) => text.includes("{{")) ||
      (sendsId && typeof properties.type === "string");
    this.#cycle = varies || cycle > MOST_KEPT ? 0 : cycle;
  }

  for(sequence: number, options: Options.Publish): Envelope {
    const { exchange, keys } = this.group;
    const key = keys[sequence % keys.length];
    if (this.#cycle === 0) return this.outbox.envelope(exchange, key, options);
    const { messageId: id = "" } = options;
    if (id.length !== this.#idLength) this.#kept.length = 0;
    this.#idLength = id.length;
    const envelope = this.#kept[sequence % this.#cycle] ??= this.outbox.envelope(exchange, key, options);
    stamp(envelope, id);
    return envelope;
  }
}
