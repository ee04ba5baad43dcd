import { Buffer } from "node:buffer";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { connect } from "node:net";

export interface TcpSocket {
  /** What /proc calls it. */
  socket: string;
  ownHost: string;
  ownPort: number;
  peerHost: string;
  /** 0 for one that listens. */
  peerPort: number;
}

/** An IP address of 4 or 16 bytes as text. */
export function hostOf(bytes: Buffer): string {
  const isMapped = bytes.toString("hex").startsWith("00000000000000000000ffff");
  if (bytes.length === 4 || isMapped) return bytes.subarray(-4).join(".");
  return new URL(`http://[${bytes.toString("hex").match(/.{4}/g)!.join(":")}]`).hostname.slice(1, -1);
}

/** /proc has an address in hex, in words of 32 bits whose bytes are reversed. */
const hostInProc = (hex: string): string => hostOf(Buffer.from(hex, "hex").swap32());

/** The TCP sockets in the network of a process. One that is closing has lost its inode, and is left out. */
export function tcpSockets(pid: number | "self" = "self"): TcpSocket[] {
  return ["tcp", "tcp6"].map((table) => `/proc/${pid}/net/${table}`).filter(existsSync)
    .flatMap((table) => readFileSync(table, "utf8").trim().split("\n").slice(1))
    .map((row) => row.trim().split(/\s+/)).filter((row) => row[9] !== "0").map(({ 1: own, 2: peer, 9: inode }) => ({
      socket: `socket:[${inode}]`,
      ownHost: hostInProc(own.slice(0, -5)),
      ownPort: parseInt(own.slice(-4), 16),
      peerHost: hostInProc(peer.slice(0, -5)),
      peerPort: parseInt(peer.slice(-4), 16),
    }));
}

/** The client's end of a connection between two ports of this machine; null if /proc does not say. */
export function socketBetween(clientPort: number, serverPort: number): string | null {
  return tcpSockets().find(({ ownPort, peerPort }) => ownPort === clientPort && peerPort === serverPort)?.socket ??
    null;
}

/** The clients' ends of all connections to these ports. */
export function socketsTo(ports: number[]): string[] {
  return tcpSockets().filter(({ peerPort }) => ports.includes(peerPort)).map(({ socket }) => socket);
}

/** The sockets that listen on a port. */
export function listenersAt(port: number): string[] {
  return tcpSockets().filter(({ ownPort, peerPort }) => ownPort === port && peerPort === 0).map(({ socket }) => socket);
}

/** The first of these hosts at which something takes connections on this port; null if there is none. */
export async function answersAt(port: number, hosts = ["127.0.0.1", "::1"]): Promise<string | null> {
  for (const host of hosts) {
    const socket = connect({ host, port });
    if (await once(socket, "connect").then(() => true, () => false).finally(() => socket.destroy())) return host;
  }
  return null;
}

/** The sockets that a process has open. Null if this user may not look. */
export function socketsOf(pid: number): string[] | null {
  const unlessGone = (read: () => string[]): string[] => {
    try {
      return read();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
      throw error;
    }
  };
  try {
    return unlessGone(() => readdirSync(`/proc/${pid}/fd`))
      .flatMap((file) => unlessGone(() => [readlinkSync(`/proc/${pid}/fd/${file}`)]))
      .filter((target) => target.startsWith("socket:"));
  } catch {
    return null;
  }
}

/** Whether a process has that socket open. Null if this user may not look. */
export function holdsSocket(pid: number, socket: string): boolean | null {
  return socketsOf(pid)?.includes(socket) ?? null;
}

/** True if any answer is, and otherwise unknown if any is. */
export function anyOf(answers: (boolean | null)[]): boolean | null {
  return answers.includes(true) ? true : answers.includes(null) ? null : false;
}
