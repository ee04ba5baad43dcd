import { sum } from "../support/sum.ts";
import { type ConsumerSettings, groupsOf, type ProducerSettings } from "./schema/clients.ts";
import { LIMITS } from "./schema/limits.ts";
import type { Settings } from "./schema/schema.ts";

/** The most clients that Harrier puts in a process by itself. */
const MOST_PACKED = 1700;
/** It spreads a group over 3 processes, so that a kill leaves some; or else, where groups are many, over 1. */
const SPREADS = [3, 1];

export interface Share {
  /** Over all of a group's queues. */
  clients: number;
  perProcess: number;
}

/** How each of a scenario's groups is dealt to processes. */
export interface Packing {
  producers: Share[];
  consumers: Share[];
  processes: number;
  /** Whether Harrier chose it, because the scenario's would take too many processes. */
  automatic: boolean;
}

/** Why a group's clients cannot share a process; null if they can. */
export function whyAlone(group: ProducerSettings | ConsumerSettings): string | null {
  if (group.command) return "your own program is one process";
  return "fail" in group && group.fail?.then === "crash" ? "a consumer that crashes needs a process of its own" : null;
}

function packed({ producers, consumers, subscriptions, queue }: Settings, spread: number | null): Packing {
  const shareOf = (queues: number) => (group: ProducerSettings | ConsumerSettings): Share => {
    const clients = group.count * queues;
    if (spread === null || group.perProcess > 1 || whyAlone(group)) return { clients, perProcess: group.perProcess };
    return { clients, perProcess: Math.ceil(clients / Math.max(spread, Math.ceil(clients / MOST_PACKED))) || 1 };
  };
  const sides = {
    producers: groupsOf(producers).map(shareOf(1)),
    consumers: groupsOf(consumers).map(shareOf(Math.max(queue.count, Object.keys(subscriptions ?? {}).length))),
  };
  const processes = sum(Object.values(sides).flat().map(({ clients, perProcess }) => Math.ceil(clients / perProcess)));
  return { ...sides, processes, automatic: spread !== null };
}

/** The first that is within the limit on processes, or else the tightest. */
export function packingOf(settings: Settings): Packing {
  const ways = [null, ...SPREADS].map((spread) => packed(settings, spread));
  return ways.find(({ processes }) => processes <= LIMITS.processes) ?? ways.at(-1)!;
}

export function clientsIn(shares: Share[]): number {
  return sum(shares.map(({ clients }) => clients));
}
