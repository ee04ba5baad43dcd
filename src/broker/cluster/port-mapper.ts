import { Buffer } from "node:buffer";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";

const Request = { names: 110, register: 120, lookUp: 122 } as const;
const Reply = { registered: 118, port: 119 } as const;

/**
 * Stands in for epmd, where Erlang nodes register their ports and look up each other's. Each node gets a listener of its
 * own, so that it can be sent to a relay. Unlike epmd it cannot outlive Harrier.
 */
export class PortMapper {
  /** By name, what a node registered: its port, and then details that a look-up repeats. */
  readonly #registered = new Map<string, Buffer>();
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  /** Gives a port for `ERL_EPMD_PORT`. `detours` has the ports to give in place of some nodes' own, by name. */
  async listen(detours: Map<string, number>): Promise<number> {
    const server = createServer((socket) => {
      let received = Buffer.alloc(0);
      this.#sockets.add(socket);
      const hear = (chunk: Buffer): void => {
        received = Buffer.concat([received, chunk]);
        if (received.length < 2 || received.length < 2 + received.readUInt16BE()) return;
        socket.off("data", hear).resume();
        this.#answer(socket, received[2], received.subarray(3), detours);
      };
      socket.on("data", hear).on("error", () => {}).on("close", () => this.#sockets.delete(socket));
    }).listen(0, "127.0.0.1");
    this.#servers.push(server);
    await once(server, "listening");
    return (server.address() as AddressInfo).port;
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #answer(socket: Socket, request: number, body: Buffer, detours: Map<string, number>): void {
    if (request === Request.register && body.length > 10) return this.#register(socket, body);
    if (request === Request.names) {
      const lines = [...this.#registered].map(([name, entry]) => `name ${name} at port ${entry.readUInt16BE()}\n`);
      const reply = Buffer.from(`....${lines.join("")}`);
      reply.writeUInt32BE(socket.localPort!);
      return void socket.end(reply);
    }
    const entry = request === Request.lookUp && this.#registered.get(body.toString());
    if (!entry) return void socket.end(Buffer.of(Reply.port, 1));
    const reply = Buffer.concat([Buffer.of(Reply.port, 0), entry]);
    reply.writeUInt16BE(detours.get(body.toString()) ?? entry.readUInt16BE(), 2);
    socket.end(reply);
  }

  /** A node stays registered for as long as this connection lasts. */
  #register(socket: Socket, entry: Buffer): void {
    const name = entry.toString("utf8", 10, 10 + entry.readUInt16BE(8));
    const reply = Buffer.of(Reply.registered, 0, 0, 0, 0, 0);
    // Tells this life of the node from its others. The lowest values are reserved.
    reply.writeUInt32BE(randomInt(4, 2 ** 32), 2);
    this.#registered.set(name, entry);
    socket.on("close", () => this.#registered.get(name) === entry && this.#registered.delete(name)).write(reply);
  }
}
