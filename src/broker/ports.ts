import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { broken } from "../support/errors.ts";

// Below the range that systems give to outgoing connections. While a broker is down, one of those could take its
// port: even a worker's attempt to reconnect, which then connects to itself.
const FIRST_PORT = 16_000;
const LAST_PORT = 25_000;
const PROBES = 200;
const RACES = 4;

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen({ host: "127.0.0.1", port, exclusive: true }, () => server.close(() => resolve(true)));
  });
}

/** Different loopback ports that were free a moment ago. */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  for (let probe = 0; probe < PROBES; probe++) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    if (await isFree(port) && ports.add(port).size === count) return [...ports];
  }
  throw broken(`Cannot listen on 127.0.0.1, on any of ${PROBES} ports between ${FIRST_PORT} and ${LAST_PORT}.`);
}

/** Whether the output of RabbitMQ or Docker says that a port is taken. */
function tellsOfTakenPort(output: string): boolean {
  return /eaddrinuse|already in use|in use by|already allocated/i.test(output);
}

/** Runs `start`, which picks free ports, again when another program took one of them first. */
export async function despitePortRaces<T>(start: () => Promise<T>): Promise<T> {
  for (let race = 1;; race++) {
    try {
      return await start();
    } catch (error) {
      if (race === RACES || !(error instanceof Error && tellsOfTakenPort(error.message))) throw error;
    }
  }
}
