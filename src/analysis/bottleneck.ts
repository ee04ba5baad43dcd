import type { Bottleneck, Round, VariantResult, WorkerRecord } from "../result/schema.ts";
import type { Settings } from "../scenario/settings.ts";
import { sum } from "../support/sum.ts";

/** The share of a core, of its time or of the machine from which something counts as full. */
export const FULL = 0.9;

function busiest(round: Round, role: WorkerRecord["role"]): number {
  return Math.max(0, ...round.workers.filter((worker) => worker.role === role).map((worker) => worker.cpuShare ?? 0));
}

/** The share of a core used by the busiest worker that does nothing but Harrier's own bookkeeping. */
export function generatorLoad(round: Round, { pattern, consumers }: Settings): number {
  const works = pattern === "rpc" || consumers.work.some((time) => time > 0);
  return Math.max(busiest(round, "producer"), works ? 0 : busiest(round, "consumer"));
}

/** Whether a set rate was missed though the broker was taking all that it was given. */
export function fellBehind({ metrics, conditions, faults }: Round): boolean {
  const lag = metrics["sendLag.p99"];
  if (lag === null || faults.length > 0 || conditions.heldBack > 0.02) return false;
  return conditions.unsent > 0 || (lag > 10 && lag > (metrics["latency.p99"] ?? 0) / 2);
}

/** Whether more was offered than was completed, with no fault or loss to explain it. */
export function overloaded({ metrics, faults }: Round, { settings, topology }: VariantResult): boolean {
  const { throughput, publishRate, published, makespan } = metrics;
  const { rate } = settings.producers;
  const offered = rate === "unlimited" ? publishRate : rate;
  if (!offered || throughput === null || faults.length > 0 || metrics.lost !== 0 || topology.fanOut === 0) return false;
  const span = settings.duration === undefined ? published! * 1000 / offered : settings.duration - settings.warmup;
  const behind = settings.duration === undefined
    ? (makespan ?? 0) - span
    : span * (1 - throughput / (offered * topology.fanOut));
  // Some messages are always in hand when publishing ends.
  return behind > 0.05 * span + 2 * Math.max(...settings.consumers.work) + 1000 / offered + 20;
}

/** The largest share of its time that any consumer worked while the load was on. */
function workShare({ timeline: { busy, published } }: Round): number {
  const steps = Math.max(1, published.findLastIndex((count) => count > 0));
  return Math.max(0, ...busy.map(({ share }) => sum(share.slice(0, steps)) / steps));
}

/** Who gave out in a round that did not keep up. */
export function bottleneckOf(round: Round, settings: Settings): Bottleneck {
  const { conditions, metrics } = round;
  const queueing = (metrics["latency.p50"] ?? 0) - (metrics["sendLag.p50"] ?? 0);
  if (conditions.blocked) return "broker";
  if (workShare(round) > 0.8 || Math.max(...settings.consumers.work) > queueing / 2) return "consumers";
  if (generatorLoad(round, settings) > FULL) return "generator";
  // A user's program cannot be seen into; a broker that confirms promptly while messages pile up is not the cause.
  if (settings.consumers.command && (metrics["confirmLatency.p50"] ?? Infinity) < queueing / 2) return "consumers";
  if ((conditions.machineCpu ?? 0) > FULL && conditions.broker) {
    const workers = sum(round.workers.map((worker) => worker.cpuShare ?? 0));
    return workers > conditions.broker.cpuShare ? "generator" : "broker";
  }
  return fellBehind(round) ? "generator" : "broker";
}
