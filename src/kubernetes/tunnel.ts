import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
import type { TunnelCalls } from "./protocol.ts";

/** One end of the connections that the runner has to the broker through a pod. They carry declarations, and no load. */
export class TunnelEnd {
  readonly #sockets = new Map<number, Socket>();

  /** For the other end to call. */
  readonly calls: TunnelCalls = {
    pass: (connection, bytes) => void this.#sockets.get(connection)?.write(Buffer.from(bytes, "base64")),
    hangUp: (connection) => void this.#sockets.get(connection)?.end(),
  };

  join(connection: number, socket: Socket, other: TunnelCalls): void {
    this.#sockets.set(connection, socket);
    socket.setNoDelay().on("error", () => {}).on(
      "data",
      (bytes: Buffer) => other.pass(connection, bytes.toString("base64")),
    )
      .on("close", () => this.#sockets.delete(connection) && other.hangUp(connection)).resume();
  }

  close(): void {
    const sockets = [...this.#sockets.values()];
    this.#sockets.clear();
    for (const socket of sockets) socket.destroy();
  }
}
