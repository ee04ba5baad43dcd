import type { Address } from "../../amqp/address.ts";
import { closeQuietly, connect, withChannel } from "../../amqp/connect.ts";
import { callManagement, type Management } from "../../amqp/management.ts";
import type { Cluster, QueueName, Role } from "../broker.ts";

const ANSWER_MS = 3000;

function accepts(address: Address): Promise<boolean> {
  return connect(address, "harrier check", AbortSignal.timeout(ANSWER_MS)).then(closeQuietly)
    .then(() => true, () => false);
}

/** What the API says of a queue. */
interface Placed {
  node?: string;
  leader?: string;
  members?: string[];
  online?: string[];
}

function read<Answer>(management: Management, ...path: string[]): Promise<Answer | null> {
  const call = { query: "disable_stats=true", signal: AbortSignal.timeout(ANSWER_MS) };
  return callManagement<Answer>(management, "GET", path, call).catch(() => null);
}

/** The name of the node at an address, which is where an exclusive queue is put. */
function nodeNameAt(address: Address, management: Management): Promise<string | undefined> {
  return withChannel(address, async (channel) => {
    const { queue } = await channel.assertQueue("", { exclusive: true });
    return (await read<Placed>(management, "queues", address.vhost, queue))?.node;
  }, AbortSignal.timeout(2 * ANSWER_MS)).catch(() => undefined);
}

function roleOf(name: string | undefined, { node, leader = node, members = [], online = members }: Placed): Role {
  if (name === undefined) return "none";
  if (members.includes(name) && !online.includes(name)) return "unready";
  return name === leader ? "leader" : members.includes(name) ? "follower" : "none";
}

/** A broker as any client sees it. Without its HTTP API, all that is known of a node is whether it lets one in. */
export function clusterFromOutside(addresses: Address[], management: Management | null): Cluster {
  const api = addresses.length > 1 ? management : null;
  const names: (string | undefined)[] = [];
  return {
    transparent: false,
    async rolesOf(node: number, queues: QueueName[]): Promise<Role[] | null> {
      if (!await accepts(addresses[node])) return null;
      if (!api || queues.length === 0) return queues.map(() => "none");
      const name = names[node] ??= await nodeNameAt(addresses[node], api);
      const listed = await read<(Placed & { name: string })[]>(api, "queues", queues[0].vhost) ?? [];
      const byName = new Map(listed.map((each) => [each.name, each]));
      return queues.map((queue) => roleOf(name, byName.get(queue.name) ?? {}));
    },
    async flaw(): Promise<string | null> {
      const refusing = (await Promise.all(addresses.map(accepts))).indexOf(false);
      if (refusing >= 0) return `${addresses.length > 1 ? `node ${refusing}` : "the broker"} took no connection`;
      type Listed = { name: string; running?: boolean; partitions?: string[] };
      const nodes = management && await read<Listed[]>(management, "nodes");
      const apart = nodes?.find(({ running, partitions = [] }) => running === false || partitions.length > 0);
      return apart ? `${apart.name} was ${apart.running ? "in a partition" : "not running"}` : null;
    },
  };
}
