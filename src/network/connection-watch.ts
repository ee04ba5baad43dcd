import type { Buffer } from "node:buffer";
import type { Message } from "amqplib";
import { keyOf } from "../history/identity.ts";
import { Cut, Kind } from "../history/journal.ts";
import { CONSUMER_TIMEOUT } from "../worker/link.ts";
import { commandsTo, type Content, Method } from "./commands.ts";
import type { Fields } from "../amqp/fields.ts";
import { FrameReader, type Verdict } from "../amqp/frames.ts";
import type { Held, ProgramWatch, Scene } from "./program-watch.ts";
import type { Listener } from "./relay.ts";

interface Subscription {
  queue: string;
  autoAck: boolean;
}

/** What the tap knows of one channel. */
class ChannelState {
  /** By consumer tag. A program that polls has one under a made-up tag. */
  readonly subscriptions = new Map<string, Subscription>();
  /** Those that the broker is still to give a tag. */
  readonly asked: Subscription[] = [];
  polled: Subscription | null = null;
  /** The last that was cancelled, whose deliveries may still be on their way. */
  cancelled: Subscription | null = null;
  /** By delivery tag, in ascending order. */
  readonly held = new Map<number, Held>();
  /** By the publish's number; null until it asks for confirms. */
  unconfirmed: Map<number, number> | null = null;
  publishes = 0;
  transactional = false;

  /** Takes out of a map what a tag covers. With `multiple`, 0 covers everything. */
  static take<T>(from: Map<number, T>, tag: number, multiple: boolean): T[] {
    const taken: T[] = [];
    for (const each of multiple ? from.keys() : [tag]) {
      if (each > tag && tag > 0) break;
      if (from.has(each)) taken.push(from.get(each)!);
      from.delete(each);
    }
    return taken;
  }
}

/** Reads both directions of one connection of a user's program. Without a watch it only follows the declarations. */
export class ConnectionWatch implements Listener {
  readonly #channels = new Map<number, ChannelState>();
  readonly #client = new FrameReader(commandsTo((...command) => this.#said(...command)), true);
  readonly #broker = new FrameReader(commandsTo((...command) => this.#heard(...command)), false);
  /** Milliseconds; 0 without heartbeats. */
  #heartbeat = 0;
  #lastWordAt = 0;
  /** Whether it has had a part in the round, and whether the client has asked to close it. */
  #used = false;
  #leaving = false;

  constructor(readonly scene: Scene, readonly watch: ProgramWatch | null) {}

  fromClient(chunk: Buffer): number | null {
    this.#lastWordAt = this.scene.now();
    return this.#client.read(chunk);
  }

  fromBroker(chunk: Buffer): number | null {
    return this.#broker.read(chunk);
  }

  closed(by: "client" | "broker" | "fault"): void {
    const silent = this.#heartbeat > 0 && this.scene.now() - this.#lastWordAt > this.#heartbeat;
    if (!this.#leaving) {
      this.watch?.lose(
        by === "client" ? Cut.byClient : by === "broker" && silent ? Cut.silent : 0,
        this.#heartbeat,
        this.#used,
      );
    }
    this.#leaving = true;
    for (const channel of this.#channels.keys()) this.#close(channel);
  }

  #said(number: number, method: number, fields: Fields, content: Content | null): Verdict {
    const { watch } = this;
    if (!watch) {
      this.scene.declarations.read(method, fields);
      return "pass";
    }
    const channel = this.#channel(number);
    switch (method) {
      case Method.publish:
        return this.#publish(channel, fields, content!);
      case Method.ack:
        return watch.ack(ChannelState.take(channel.held, fields.longLong(), (fields.octet() & 1) !== 0));
      case Method.nack:
      case Method.reject: {
        const [tag, bits] = [fields.longLong(), fields.octet() << Number(method === Method.reject)];
        for (const held of ChannelState.take(channel.held, tag, (bits & 1) !== 0)) {
          watch.giveBack(held, bits & 2 ? Kind.requeued : Kind.rejected);
        }
        break;
      }
      case Method.consume: {
        const [, queue, tag, bits] = [fields.short(), fields.text(), fields.text(), fields.octet()];
        const subscription = { queue, autoAck: (bits & 2) !== 0 };
        if (bits & 8) this.#subscribe(channel, tag, subscription);
        else channel.asked.push(subscription);
        break;
      }
      case Method.get: {
        const [, queue, bits] = [fields.short(), fields.text(), fields.octet()];
        channel.polled = { queue, autoAck: (bits & 1) !== 0 };
        if (!channel.subscriptions.has(`\0${queue}`)) this.#subscribe(channel, `\0${queue}`, channel.polled);
        break;
      }
      case Method.cancel:
        this.#cancel(channel, fields.text());
        break;
      case Method.recover:
        this.#release(channel);
        break;
      case Method.confirmSelect:
        channel.unconfirmed ??= new Map();
        break;
      case Method.txSelect:
        channel.transactional = true;
        break;
      case Method.tuneOk:
        this.#heartbeat = [fields.short(), fields.long(), fields.short()][2] * 1000;
        break;
      case Method.channelClose:
        this.#close(number);
        break;
      case Method.connectionClose:
        this.#leaving = true;
        break;
      default:
        this.scene.declarations.read(method, fields);
    }
    return "pass";
  }

  #heard(number: number, method: number, fields: Fields, content: Content | null): Verdict {
    const { watch } = this;
    if (!watch) return "pass";
    const channel = this.#channel(number);
    switch (method) {
      case Method.deliver:
        return this.#deliver(channel, channel.subscriptions.get(fields.text()) ?? channel.cancelled, fields, content!);
      case Method.getOk:
        return this.#deliver(channel, channel.polled, fields, content!);
      case Method.ack:
      case Method.nack:
        for (
          const key of ChannelState.take(
            channel.unconfirmed ?? new Map(),
            fields.longLong(),
            (fields.octet() & 1) !== 0,
          )
        ) {
          watch.answer(method === Method.ack ? Kind.confirmed : Kind.nacked, key);
        }
        break;
      case Method.return: {
        const { recognizer } = this.scene;
        if (watch.author.role !== "producer" || !recognizer.recognize(content as Message)) break;
        watch.answer(Kind.returned, keyOf(recognizer.producer, recognizer.sequence));
        break;
      }
      case Method.consumeOk: {
        const subscription = channel.asked.shift();
        if (subscription) this.#subscribe(channel, fields.text(), subscription);
        break;
      }
      case Method.cancel:
        this.#cancel(channel, fields.text());
        break;
      case Method.channelClose:
        if (CONSUMER_TIMEOUT.test([fields.short(), fields.text()].join())) {
          watch.lose(Cut.timedOut, this.#heartbeat, true);
        }
        this.#close(number);
        break;
      case Method.connectionClose:
        this.closed("broker");
    }
    return "pass";
  }

  #deliver(
    channel: ChannelState,
    subscription: Subscription | null,
    fields: Fields,
    { content, properties }: Content,
  ): Verdict {
    if (!subscription) return "pass";
    const [tag, redelivered] = [fields.longLong(), (fields.octet() & 1) !== 0];
    const message = { content, properties, fields: { redelivered } } as Message;
    const { held, verdict } = this.watch!.receive(subscription.queue, message, subscription.autoAck);
    if (held) channel.held.set(tag, held);
    return verdict;
  }

  #publish(channel: ChannelState, fields: Fields, content: Content): Verdict {
    const [, exchange, routingKey] = [fields.short(), fields.text(), fields.text()];
    const { unconfirmed, transactional } = channel;
    const { key, verdict } = this.watch!.publish(
      exchange,
      routingKey,
      content as Message,
      unconfirmed !== null || transactional,
    );
    if (unconfirmed) channel.publishes++;
    if (key === null) return verdict;
    this.#used = true;
    unconfirmed?.set(channel.publishes, key);
    return verdict;
  }

  #subscribe(channel: ChannelState, tag: string, subscription: Subscription): void {
    channel.subscriptions.set(tag, subscription);
    this.#used ||= this.scene.declarations.positions.has(subscription.queue);
    this.watch!.subscribe(subscription.queue, 1);
  }

  #cancel(channel: ChannelState, tag: string): void {
    const subscription = channel.subscriptions.get(tag);
    if (!subscription) return;
    channel.subscriptions.delete(tag);
    channel.cancelled = subscription;
    this.watch!.subscribe(subscription.queue, -1);
  }

  #release(channel: ChannelState): void {
    for (const held of ChannelState.take(channel.held, 0, true)) this.watch!.giveBack(held, Kind.released);
  }

  #close(number: number): void {
    const channel = this.#channel(number);
    this.#release(channel);
    for (const tag of channel.subscriptions.keys()) this.#cancel(channel, tag);
    this.#channels.delete(number);
  }

  #channel(number: number): ChannelState {
    return this.#channels.get(number) ?? this.#channels.set(number, new ChannelState()).get(number)!;
  }
}
