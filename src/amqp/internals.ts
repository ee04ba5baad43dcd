import type { Buffer } from "node:buffer";
import type { EventEmitter } from "node:events";
import type { Duplex } from "node:stream";
import type { Channel, ChannelModel, ConsumeMessage } from "amqplib";

/** What the inbox and the outbox use of amqplib beyond its interface. Its version is pinned, and their tests check it. */
export interface ConnectionInternals extends EventEmitter {
  stream: Duplex;
  frameMax: number;
  /** These tell its heartbeats that the connection is alive. */
  sentSinceLastCheck: boolean;
  recvSinceLastCheck: boolean;
  unparsed: { bytes: Buffer; append(bytes: Buffer): void; keepOnly(bytes: Buffer): void };
  /** Decodes the next frame of `unparsed`. */
  recvFrame(): unknown;
  accept(frame: unknown): void;
  channels: ({ channel: ChannelInternals; buffer: { write(frames: Buffer): boolean } } | null | undefined)[];
}

/** It has an `accept` of its own from the moment that it begins to close. */
export interface ChannelInternals extends EventEmitter {
  ch: number;
  connection: ConnectionInternals;
  consumers?: Map<string, (message: ConsumeMessage) => void>;
  pushConfirmCallback(): void;
}

export function connectionInternals({ connection }: ChannelModel): ConnectionInternals {
  return connection as unknown as ConnectionInternals;
}

export function channelInternals(channel: Channel): ChannelInternals {
  return channel as unknown as ChannelInternals;
}
