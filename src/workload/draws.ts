// @ts-types="../support/jstat.d.ts"
import jStat from "jstat";
import type { Spread } from "../scenario/schema/distribution.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import { type ConsumerGroup, hasPrograms, membersOf, type ProducerGroup, type Workload } from "./workload.ts";

/** A distribution without an end is cut off here, so that a round has a longest work and a largest size. */
const HIGHEST_QUANTILE = 0.9999;

/** What is drawn for a message. Each has random numbers of its own. */
export const Drawn = { size: 0, work: 1, arrival: 2, failure: 3 } as const;

function scrambled(bits: number): number {
  const first = Math.imul(bits ^ bits >>> 16, 0x85ebca6b);
  const second = Math.imul(first ^ first >>> 13, 0xc2b2ae35);
  return second ^ second >>> 16;
}

/**
 * Gives each of a producer group's messages, by its number, a random number between 0 and 1. A generator would give
 * them only in order, and workers and the ledger must each find any message's on their own.
 */
export function chancesOf(seed: number, what: number, group: number): (message: number) => number {
  const key = scrambled(scrambled(seed) ^ (group * 4 + what + 1));
  const salt = scrambled(key + 1);
  return (message) => ((scrambled(scrambled(message ^ key) + salt) >>> 0) + 0.5) / 2 ** 32;
}

/** The value below which a given share of a distribution lies. */
export function quantilesOf({ mix, uniform, exponential, lognormal }: Spread): (share: number) => number {
  const capped = (share: number): number => Math.min(share, HIGHEST_QUANTILE);
  if (uniform) return (share) => jStat.uniform.inv(share, uniform[0], uniform[1]);
  if (exponential !== undefined) return (share) => jStat.exponential.inv(capped(share), 1 / exponential);
  if (lognormal) {
    const sigma = Math.log(lognormal.p99 / lognormal.median) / jStat.normal.inv(0.99, 0, 1);
    return (share) => jStat.lognormal.inv(capped(share), Math.log(lognormal.median), sigma);
  }
  let total = 0;
  const steps = Object.entries(mix!).filter(([, percent]) => percent > 0).map((
    [value, percent],
  ) => [Number(value), percent])
    .sort(([a], [b]) => a - b).map(([value, percent]) => ({ value, upTo: total += percent }));
  return (share) => (steps.find(({ upTo }) => share * total < upTo) ?? steps.at(-1)!).value;
}

/** The largest that a size or a time can be. */
export function largestOf(given: number | number[] | Spread): number {
  return typeof given === "number" ? given : Array.isArray(given) ? Math.max(...given) : quantilesOf(given)(1);
}

/** A message's number among all of its group's, whose producers take turns. */
export function numberInGroup({ count, first }: ProducerGroup, producer: number, sequence: number): number {
  return sequence * count + producer - first;
}

/** A value for any message, by its producer and sequence number. */
export type ByMessage = (producer: number, sequence: number) => number;

/** Each message's random number for one purpose. */
export function chanceByMessage({ producers }: Workload, seed: number, what: number): ByMessage {
  const members = membersOf(producers);
  const chances = producers.map(({ position }) => chancesOf(seed, what, position));
  // The identity of a message from a user's publisher is a hash, which names no producer.
  if (hasPrograms(producers)) return (_, sequence) => chances[0](sequence);
  return (producer, sequence) => {
    const group = members[producer];
    return group ? chances[group.position](numberInGroup(group, producer, sequence)) : 0.5;
  };
}

/** Each message's size in bytes, where its body is Harrier's own. */
export function sizeByMessage(workload: Workload, seed: number): ByMessage {
  const chance = chanceByMessage(workload, seed, Drawn.size);
  const members = membersOf(workload.producers);
  const sizes = workload.producers.map(({ size }) => typeof size === "number" ? size : quantilesOf(size));
  return (producer, sequence) => {
    const size = sizes[members[producer]?.position ?? 0];
    if (typeof size === "number") return size;
    return Math.max(LIMITS.size.min, Math.min(LIMITS.size.max, Math.round(size(chance(producer, sequence)))));
  };
}

/** The milliseconds that a group of consumers works on each message. */
export function workByMessage(workload: Workload, seed: number, { work }: ConsumerGroup): ByMessage {
  if (Array.isArray(work)) return (_, sequence) => work[sequence % work.length];
  const [chance, quantile] = [chanceByMessage(workload, seed, Drawn.work), quantilesOf(work)];
  return (producer, sequence) => quantile(chance(producer, sequence));
}
