import type { Links } from "../broker.ts";
import { freePorts } from "../ports.ts";
import type { Extras } from "../setup.ts";
import { LinksProcess } from "./links-process.ts";
import { PortMapper } from "./port-mapper.ts";

/** One node's name and ports on this machine's loopback. */
export interface Seat {
  nodeName: string;
  ports: { amqp: number; distribution: number; api: number; probe: number; epmd: number };
  /** The names of the nodes that start before it, which it joins. */
  elders: string[];
}

/** How the nodes of a private broker find and reach each other on loopback. */
export interface Mesh {
  readonly seats: Seat[];

  readonly links: Links | null;
  /** Aborts if the relays end. */
  readonly failed: AbortSignal;
  /** To be called once the nodes are gone. */
  close(): Promise<void>;
}

/** Lays out the nodes of the broker of that name. */
export async function openMesh(name: string, { nodes = 1, relayed }: Extras, signal: AbortSignal): Promise<Mesh> {
  const free = await freePorts(4 * nodes);
  const names = Array.from({ length: nodes }, (_, node) => nodes > 1 ? `${name}-${node}` : name);
  const ports = names.map(() => {
    const [amqp, distribution, api, probe] = free.splice(0, 4);
    return { amqp, distribution, api, probe };
  });
  const failure = new AbortController();
  const mapper = new PortMapper();
  const links = relayed && nodes > 1 ? new LinksProcess((error) => failure.abort(error)) : null;
  const close = async (): Promise<void> => {
    mapper.close();
    await links?.close();
  };
  try {
    const detours = await links?.open(ports.map(({ distribution }) => distribution), signal) ?? [];
    const full = names.map((each) => `${each}@localhost`);
    const seats = await Array.fromAsync(names, async (_, node): Promise<Seat> => ({
      nodeName: full[node],
      ports: {
        ...ports[node],
        epmd: await mapper.listen(new Map(detours[node]?.map((port, to) => [names[to], port]))),
      },
      elders: full.slice(0, node),
    }));
    return { seats, links, failed: failure.signal, close };
  } catch (error) {
    await close();
    throw error;
  }
}
