// What a system call that is being held is about to do. Each function throws if this user may not look.
import { Buffer } from "node:buffer";
import { closeSync, openSync, readlinkSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { hostOf, unixNameOf } from "../../process/sockets.ts";
import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { bytes, call } from "./libc.ts";
import type { HeldCall } from "./seccomp.ts";

const FAMILY = { unix: 1, ipv4: 2, ipv6: 10 };
const [LONGEST_ADDRESS, LONGEST_PATH] = [128, 4096];
const SETS_USER_OR_GROUP = 0o6000;

/** The thread that connects, and what /proc calls its end. */
export interface Client {
  pid: number;
  socket: string;
}

/** The other end of a connection. A Unix socket has an absolute path, or an abstract name that starts with @. */
export type TcpPeer = Client & Endpoint;
export type UnixPeer = Client & { path: string; cwd: string };
export type Peer = TcpPeer | UnixPeer;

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

const cwdOf = (pid: number): string => readlinkSync(`/proc/${pid}/cwd`);

function attributeOf(path: string, name: string): Buffer | null {
  const value = bytes(64);
  return call("getxattr", path, name, value, value.length) < 0 ? null : value;
}

/** Of a `connect`. Null for any other kind of socket: one of UDP is connected just to learn a route. */
export function peerOf({ pid, args: [descriptor, pointer, length] }: HeldCall): Peer | null {
  const given = memoryOf(pid, pointer, Math.min(length >>> 0, LONGEST_ADDRESS));
  const address = Buffer.concat([given], LONGEST_ADDRESS);
  const family = address.readUInt16LE(0);
  const file = `/proc/${pid}/fd/${descriptor | 0}`;
  const client = { pid, socket: readlinkSync(file) };
  if (family === FAMILY.unix) {
    const [name, cwd] = [given.subarray(2), cwdOf(pid)];
    return { ...client, cwd, path: name[0] === 0 ? unixNameOf(name.toString()) : resolve(cwd, textIn(name)) };
  }
  const host = { [FAMILY.ipv4]: address.subarray(4, 8), [FAMILY.ipv6]: address.subarray(8, 24) }[family];
  if (!host || !attributeOf(file, "system.sockprotoname")?.includes("TCP")) return null;
  return { ...client, host: hostOf(host), port: address.readUInt16BE(2) };
}

/** Of an `execve`: the program's path, if it would gain privileges. */
export function privilegedProgramOf({ pid, args: [pointer] }: HeldCall): string | null {
  const file = resolve(cwdOf(pid), textIn(memoryOf(pid, pointer, LONGEST_PATH)));
  const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
  return mode & SETS_USER_OR_GROUP || attributeOf(file, "security.capability") ? file : null;
}
