import { Buffer } from "node:buffer";
import type { ChannelModel, ConsumeMessage, MessageProperties } from "amqplib";
import { Fields } from "./fields.ts";
import { FrameReader, FrameType, HEAD_BYTES, uint32At, type Verdict } from "./frames.ts";
import { type ChannelInternals, type ConnectionInternals, connectionInternals } from "./internals.ts";

const BASIC_DELIVER = 60 << 16 | 60;
const BASIC_ACK = 60 << 16 | 80;
const NOTHING = Buffer.alloc(0);

const uint64At = (bytes: Buffer, at: number): number => uint32At(bytes, at) * 2 ** 32 + uint32At(bytes, at + 4);

/** A part of a frame that is mostly the same as in the message before, and is decoded only when it is not. */
class Repeating<T> {
  #last = NOTHING;
  #length = -1;
  #value!: T;

  constructor(readonly decode: (fields: Fields) => T) {}

  read(bytes: Buffer, start: number, end: number): T {
    const length = end - start;
    let last = this.#last;
    let same = 0;
    if (length === this.#length) { while (same < length && last[same] === bytes[start + same]) same++; }
    if (same === this.#length) return this.#value;
    if (length > last.length) last = this.#last = Buffer.alloc(length);
    for (; same < length; same++) last[same] = bytes[start + same];
    this.#length = length;
    return this.#value = this.decode(new Fields(bytes, start));
  }
}

/** Puts one channel's deliveries together. */
class Deliveries {
  /** Null between deliveries. */
  consumer: ((message: ConsumeMessage) => void) | null = null;
  readonly #consumerTag = new Repeating((fields) => fields.text());
  readonly #route = new Repeating((fields) => ({ exchange: fields.text(), routingKey: fields.text() }));
  readonly #header = new Repeating((fields) => fields.properties());
  #fields!: ConsumeMessage["fields"];
  #properties!: MessageProperties;
  #size = 0;
  #filled = 0;
  /** For bodies of several frames. */
  #whole = NOTHING;

  /** False if it is for no consumer of that channel. */
  begin({ consumers }: ChannelInternals, bytes: Buffer, start: number, end: number): boolean {
    const at = start + 1 + bytes[start];
    const consumerTag = this.#consumerTag.read(bytes, start, at);
    const { exchange, routingKey } = this.#route.read(bytes, at + 9, end);
    const redelivered = (bytes[at + 8] & 1) === 1;
    this.#fields = { consumerTag, deliveryTag: uint64At(bytes, at), redelivered, exchange, routingKey };
    this.consumer = consumers?.get(consumerTag) ?? null;
    return this.consumer !== null;
  }

  header(bytes: Buffer, start: number, end: number): void {
    this.#size = uint64At(bytes, start + 4);
    this.#filled = 0;
    this.#properties = this.#header.read(bytes, start + 12, end);
    if (this.#size === 0) this.#deliver(NOTHING);
  }

  body(bytes: Buffer, start: number, end: number): void {
    if (end - start === this.#size) return this.#deliver(bytes.subarray(start, end));
    if (this.#whole.length < this.#size) this.#whole = Buffer.allocUnsafeSlow(this.#size);
    this.#filled += bytes.copy(this.#whole, this.#filled, start, end);
    if (this.#filled === this.#size) this.#deliver(this.#whole.subarray(0, this.#size));
  }

  #deliver(content: Buffer): void {
    const consumer = this.consumer!;
    this.consumer = null;
    consumer({ fields: this.#fields, properties: this.#properties, content });
  }
}

/** Reads a connection's deliveries and confirms straight from its socket, and gives amqplib every other frame. */
class Inbox {
  readonly #reader = new FrameReader(this.#take.bind(this), false);
  readonly #channels: Deliveries[] = [];

  constructor(readonly connection: ConnectionInternals) {}

  readonly read = (chunk: Buffer): void => {
    this.connection.recvSinceLastCheck = true;
    try {
      this.#reader.read(chunk);
    } catch (error) {
      this.connection.emit("frameError", error);
    }
  };

  #take(type: number, number: number, bytes: Buffer, start: number, end: number): Verdict {
    const deliveries = this.#channels[number];
    if (type === FrameType.method && this.#method(number, bytes, start, end)) return "pass";
    if (type === FrameType.header && deliveries?.consumer) deliveries.header(bytes, start, end);
    else if (type === FrameType.body && deliveries?.consumer) deliveries.body(bytes, start, end);
    else {
      this.connection.unparsed.append(bytes.subarray(start - HEAD_BYTES, end + 1));
      this.connection.accept(this.connection.recvFrame());
    }
    return "pass";
  }

  /** False if it is amqplib's to deal with. */
  #method(number: number, bytes: Buffer, start: number, end: number): boolean {
    const channel = this.connection.channels[number]?.channel;
    if (!channel || Object.hasOwn(channel, "accept")) return false;
    const method = uint32At(bytes, start);
    if (method === BASIC_DELIVER) {
      return (this.#channels[number] ??= new Deliveries()).begin(channel, bytes, start + 4, end);
    }
    if (method !== BASIC_ACK) return false;
    channel.emit("ack", { deliveryTag: uint64At(bytes, start + 4), multiple: (bytes[start + 12] & 1) === 1 });
    return true;
  }
}

/**
 * Takes over the reading of an open connection. Its consumers get the same messages, but must not change their
 * properties, which are shared, or keep their content, whose memory is used again.
 */
export function readDirectly(model: ChannelModel): void {
  const connection = connectionInternals(model);
  const inbox = new Inbox(connection);
  const begun = connection.unparsed.bytes;
  connection.unparsed.keepOnly(NOTHING);
  inbox.read(begun);
  connection.stream.removeAllListeners("readable").on("data", inbox.read).resume();
}
