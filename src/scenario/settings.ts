import type { MetricName } from "../metrics/catalog.ts";
import type { Runtime } from "../process/self.ts";

export type PatternName = "hello" | "work-queue" | "pub-sub" | "routing" | "topics" | "rpc";

export interface Fault {
  action: "kill" | "stop" | "freeze";
  target: "consumer" | "producer" | "broker";
  /** Consumers are numbered from 0 through all queues, in the order of the subscriptions. */
  index?: number;
  at: number | "published";
  downtime: number | "forever";
  every?: number;
}

/** One variant's workload with every default filled in. Times are milliseconds and sizes are bytes. */
export interface Settings {
  pattern: PatternName;
  /** Exactly one of `messages` and `duration` is set. */
  messages?: number;
  duration?: number;
  drain: number;
  warmup: number;
  size: number;
  queue: { type: "classic" | "quorum"; durable: boolean; temporary: boolean; arguments: Record<string, unknown> };
  producers: {
    count: number;
    rate: number | "unlimited";
    persistent: boolean;
    confirm: boolean;
    window: number;
    resend: boolean;
  };
  consumers: {
    count: number;
    ack: boolean;
    ackEvery: number;
    prefetch: number | "unlimited";
    work: number[];
    start: "first" | "after-faults";
    command?: string[];
  };
  subscriptions?: Record<string, { bindings: string[] }>;
  keys?: string[];
  rpc: { fib: number; replyTo: "queue" | "direct"; timeout: number };
  faults: Fault[];
  runtime?: Runtime;
  broker: { image?: string };
}

export interface Variant {
  name: string;
  /** The named variant that this one comes from; `default` when the scenario names none. */
  base: string;
  /** The value of each varied path, as written. */
  varied: Record<string, string>;
  settings: Settings;
}

/** A claim about exactly one variant. */
export interface Claim {
  says: string;
  metric: MetricName;
  relation: "is" | "below" | "above";
  /** In the metric's unit, or a ratio when `relativeTo` is set. */
  bound: number;
  variant: string;
  relativeTo?: string;
}

/** A scenario ready to run. */
export interface Plan {
  /** Safe as a folder name. */
  name: string;
  title: string;
  description?: string;
  /** Where a user's consumer runs. */
  folder: string;
  /** The scenario as a file would give it, with defaults, overrides, rounds and seed: enough to run it again. */
  resolved: Record<string, unknown>;
  seed: number;
  rounds: number;
  variants: Variant[];
  /** The scenario's own claims, one for each variant that they cover. */
  claims: Claim[];
  /** Claims left out because a flag removed the variants that they name. */
  droppedClaims: string[];
  gate: { metrics: MetricName[]; tolerance: number };
}
