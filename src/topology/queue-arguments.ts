import { nearest, suggestion } from "../support/suggest.ts";
import type { QueueType } from "./topology.ts";

const ALWAYS = ">=0";
const BOTH = { classic: ALWAYS, quorum: ALWAYS };
const ALL = { ...BOTH, stream: ALWAYS };

/** RabbitMQ's own queue arguments: for each type of queue, the versions that act on it. */
export const QUEUE_ARGUMENTS: Record<string, Partial<Record<QueueType, string>>> = {
  "x-queue-type": ALL,
  "x-expires": BOTH,
  "x-message-ttl": { classic: ALWAYS, quorum: ">=3.10" },
  "x-max-length": BOTH,
  "x-max-length-bytes": ALL,
  "x-overflow": BOTH,
  "x-dead-letter-exchange": BOTH,
  "x-dead-letter-routing-key": BOTH,
  "x-dead-letter-strategy": { quorum: ">=3.10" },
  "x-single-active-consumer": BOTH,
  "x-max-priority": { classic: ALWAYS },
  "x-delivery-limit": { quorum: ALWAYS },
  "x-consumer-timeout": { classic: ">=3.12 <4.3", quorum: ">=3.12" },
  "x-consumer-disconnected-timeout": { quorum: ">=4.3" },
  "x-delayed-retry-type": { quorum: ">=4.3" },
  "x-delayed-retry-min": { quorum: ">=4.3" },
  "x-delayed-retry-max": { quorum: ">=4.3" },
  "x-queue-mode": { classic: "<3.12" },
  "x-queue-version": { classic: ">=3.10" },
  "x-queue-master-locator": { classic: ALWAYS },
  "x-queue-leader-locator": ALL,
  "x-quorum-initial-group-size": { quorum: ALWAYS },
  "x-quorum-target-group-size": { quorum: ">=3.13" },
  "x-max-in-memory-length": { quorum: "<3.10" },
  "x-max-in-memory-bytes": { quorum: "<3.10" },
  "x-max-age": { stream: ALWAYS },
  "x-stream-max-segment-size-bytes": { stream: ALWAYS },
  "x-stream-filter-size-bytes": { stream: ">=3.13" },
  "x-initial-cluster-size": { stream: ALWAYS },
  "x-ha-policy": {},
};

/** What people write for an argument, where that is not near its spelling. */
const ALSO_CALLED: Record<string, string> = {
  "x-ttl": "x-message-ttl",
  "x-dlx": "x-dead-letter-exchange",
  "x-priority": "x-max-priority",
  "x-max-bytes": "x-max-length-bytes",
};

/** Why a name cannot be what was meant; null for one of RabbitMQ's, or one that may be a plugin's. */
export function misspeltArgument(name: string): string | null {
  if (Object.hasOwn(QUEUE_ARGUMENTS, name)) return null;
  const prefixed = name.startsWith("x-");
  const typed = /^x[-_]/i.test(name) ? name : `x-${name}`;
  const near = ALSO_CALLED[typed] ?? nearest(typed, Object.keys(QUEUE_ARGUMENTS));
  if (near !== undefined) return `the broker would ignore this; did you mean "${near}"?`;
  return prefixed ? null : "the broker would ignore this: a queue argument's name starts with x-";
}

/** Arguments that tune where and how a queue is stored, and never what becomes of a message. */
export const STORAGE_HINTS = /^x-(queue-(mode|version|\w+-locator)|max-in-memory-\w+|ha-(policy|mode))$/;

/** The keys of a policy that are no queue argument's name without its `x-`. */
const POLICY_ONLY = /^(ha-[\w-]+|alternate-exchange|target-group-size|queue-master-locator)$/;

/** Why a queue's policy cannot have this key; null if it can. */
export function misspeltPolicyKey(key: string): string | null {
  const keys = Object.keys(QUEUE_ARGUMENTS).map((name) => name.slice(2))
    .filter((name) => !/^(queue-type|max-priority|single-active-consumer|quorum-.*|ha-policy)$/.test(name));
  if (keys.includes(key) || POLICY_ONLY.test(key)) return null;
  if (key.startsWith("federation")) return "federation would reach another broker";
  return `a policy has no such key; ${suggestion(key.replace(/^x-/, ""), keys)}`;
}
