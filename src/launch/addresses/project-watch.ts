import { isLoopback } from "../../amqp/address.ts";
import { isForwarded } from "../../compose/forwarder.ts";
import type { Network } from "../../compose/project.ts";
import { allTcpSockets, type TcpSocket, unixSockets } from "../../process/sockets.ts";
import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { type Caller, type ConnectionRules, TAKES_NO_WORK } from "./connection-rules.ts";

/** In milliseconds. Linux lists a TCP connection for a minute after it has closed, unless it ended with a reset. */
const LOOK_EVERY = 5000;

/** Whether an address is the forwarder's, or the one at which the engine answers for the names of services. */
const isPlumbing = (host: string): boolean => isForwarded(host) || host === "127.0.0.11";

const endsOf = (socket: TcpSocket): Endpoint[] => [
  { host: socket.ownHost, port: socket.ownPort },
  { host: socket.peerHost, port: socket.peerPort },
];

/** The same for both ends of a connection. */
const keyOf = (socket: TcpSocket): string => endsOf(socket).map(({ host, port }) => `${host} ${port}`).sort().join();

/**
 * Finds the connections that a Compose project's programs make past the relays: to one another, to a server of their
 * own, or by a Unix socket. No filter can be put into their containers, but each has a network to itself, whose tables
 * of sockets any user may read.
 */
export class ProjectWatch {
  /** By the address of its network. */
  readonly #callers = new Map<string, Caller>();
  /** At how many looks something has listened, by a network's address and the port. */
  readonly #listened = new Map<string, number>();
  /** The connections that had closed by the first look, as those of health checks have. */
  #earlier: Set<string> | null = null;
  #lookedAt = -Infinity;

  constructor(readonly rules: ConnectionRules, readonly networks: () => Network[]) {
    rules.noteUnseen(
      "Harrier cannot filter connections in a Compose project, so it can have missed a short one that has no relay.",
    );
  }

  follow(program: Caller, address: string): void {
    this.#callers.set(address, program);
  }

  /** Looks only between two inputs, so that it delays no fault. */
  noteInput(): void {
    if (performance.now() - this.#lookedAt > LOOK_EVERY) this.look();
  }

  look(): void {
    this.#lookedAt = performance.now();
    const networks = this.networks();
    const tables = networks.map((network) => ({ network, sockets: allTcpSockets(network.pid) }));
    const earlier = this.#earlier ??= new Set(
      tables.flatMap(({ sockets }) => sockets).filter(({ isClosed }) => isClosed).map(keyOf),
    );
    for (const { network, sockets } of tables) {
      const listeners = sockets.filter(({ ownHost, peerPort }) => peerPort === 0 && !isPlumbing(ownHost));
      for (const port of new Set(listeners.map(({ ownPort }) => ownPort))) {
        const key = `${network.address} ${port}`;
        this.#listened.set(key, (this.#listened.get(key) ?? 0) + 1);
      }
    }
    for (const { network, sockets } of tables) {
      const networkOf = ({ host }: Endpoint): Network | undefined =>
        isLoopback({ host }) && !isPlumbing(host) ? network : networks.find(({ address }) => address === host);
      for (const ends of sockets.filter((each) => each.peerPort > 0 && !earlier.has(keyOf(each))).map(endsOf)) {
        const [own, peer] = ends.map(networkOf);
        if (!own || !peer) continue;
        this.#noteIfServes(own, peer, ends[1]);
        this.#noteIfServes(peer, own, ends[0]);
      }
      this.#lookAtUnixSockets(network);
    }
  }

  /** A listener that one look alone has seen may be that of a pair of sockets, by which one thread wakes another. */
  #noteIfServes(client: Network, server: Network, at: Endpoint): void {
    const caller = this.#callers.get(client.address);
    if (!caller || (this.#listened.get(`${server.address} ${at.port}`) ?? 0) < 2) return;
    const listener = this.#callers.has(server.address) ? "program" : null;
    if (client.service === server.service) this.rules.noteLocalPort(caller, at, "itself");
    else this.rules.noteService(caller, { host: server.service, port: at.port }, listener);
  }

  /** The server's end of such a connection has the listener's path, and is in the table of the client's network. */
  #lookAtUnixSockets({ address, pid }: Network): void {
    const caller = this.#callers.get(address);
    const sockets = caller ? unixSockets(pid) : [];
    for (const { path } of sockets.filter(({ isConnected, path }) => isConnected && !TAKES_NO_WORK.test(path))) {
      const isOwn = sockets.some((each) => each.path === path && !each.isConnected);
      this.rules.noteUnixSocket(caller!, path, isOwn ? "itself" : null);
    }
  }
}
