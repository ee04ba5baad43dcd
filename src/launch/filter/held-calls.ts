// What a system call that is being held is about to do. Each function throws if this user may not look.
import { Buffer } from "node:buffer";
import { closeSync, openSync, readlinkSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { hostOf } from "../../process/sockets.ts";
import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { bytes, call } from "./libc.ts";
import type { HeldCall } from "./seccomp.ts";

const FAMILY = { unix: 1, ipv4: 2, ipv6: 10 };
const [LONGEST_ADDRESS, LONGEST_PATH] = [128, 4096];
const SETS_USER_OR_GROUP = 0o6000;

/** The other end of a TCP connection. */
export interface TcpPeer extends Endpoint {
  /** The thread that connects, and what /proc calls its end. */
  pid: number;
  socket: string;
}

/** That, or the path of a Unix socket. */
export type Peer = TcpPeer | string;

function memoryOf(pid: number, address: number, length: number): Buffer {
  const [file, memory] = [openSync(`/proc/${pid}/mem`, "r"), Buffer.alloc(length)];
  try {
    readSync(file, memory, 0, length, address);
    return memory;
  } finally {
    closeSync(file);
  }
}

const textIn = (memory: Buffer): string => memory.toString().split("\0")[0];

const absolute = (pid: number, path: string): string => resolve(readlinkSync(`/proc/${pid}/cwd`), path);

function attributeOf(path: string, name: string): Buffer | null {
  const value = bytes(64);
  return call("getxattr", path, name, value, value.length) < 0 ? null : value;
}

/** Of a `connect`. Null for any other kind of socket: one of UDP is connected just to learn a route. */
export function peerOf({ pid, args: [descriptor, pointer, length] }: HeldCall): Peer | null {
  const given = memoryOf(pid, pointer, Math.min(length >>> 0, LONGEST_ADDRESS));
  const address = Buffer.concat([given], LONGEST_ADDRESS);
  const family = address.readUInt16LE(0);
  // An abstract address, which is no path, starts with a zero.
  if (family === FAMILY.unix) return address[2] === 0 ? null : absolute(pid, textIn(address.subarray(2)));
  const host = { [FAMILY.ipv4]: address.subarray(4, 8), [FAMILY.ipv6]: address.subarray(8, 24) }[family];
  const file = `/proc/${pid}/fd/${descriptor | 0}`;
  if (!host || !attributeOf(file, "system.sockprotoname")?.includes("TCP")) return null;
  return { host: hostOf(host), port: address.readUInt16BE(2), pid, socket: readlinkSync(file) };
}

/** Of an `execve`: the program's path, if it would gain privileges. */
export function privilegedProgramOf({ pid, args: [pointer] }: HeldCall): string | null {
  const file = absolute(pid, textIn(memoryOf(pid, pointer, LONGEST_PATH)));
  const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & SETS_USER_OR_GROUP || attributeOf(file, "security.capability") ? file : null;
}
