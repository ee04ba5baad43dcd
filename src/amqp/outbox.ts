import { Buffer } from "node:buffer";
import type { Duplex } from "node:stream";
import type { Channel } from "amqplib";

/** Frames are gathered up to this many bytes; a larger one is not worth copying. */
const GATHER_BYTES = 64 * 1024;

interface Internals {
  ch: number;
  connection: {
    stream: Duplex;
    channels: { buffer: { write(frame: Buffer): boolean } }[];
  };
}

/**
 * Makes a new, idle channel send everything from one stretch of code in a single socket write. Left alone, amqplib
 * passes each frame through a stream and writes it separately, which costs more than encoding it.
 * The broker gets the same bytes in the same order. This is the only use of amqplib's internals on the hot path.
 *
 * Gives the socket, since the channel's own back-pressure no longer applies: watch `writableLength` instead.
 */
export function gatherWrites(channel: Channel): Duplex {
  const { ch, connection: { stream: socket, channels } } = channel as unknown as Internals;
  let frames: Buffer[] = [];
  let bytes = 0;

  const flush = (): void => {
    if (frames.length === 0) return;
    if (socket.writable) socket.write(frames.length === 1 ? frames[0] : Buffer.concat(frames, bytes));
    frames = [];
    bytes = 0;
  };

  channels[ch].buffer.write = (frame) => {
    if (bytes + frame.length > GATHER_BYTES) flush();
    if (frames.push(frame) === 1) queueMicrotask(flush);
    bytes += frame.length;
    return true;
  };
  return socket;
}
