import { uniformInt } from "pure-rand/distribution/uniformInt";
import { mersenne } from "pure-rand/generator/mersenne";

/** Gives a whole number from 0 up to, but not including, `below`. */
export type Random = (below: number) => number;

/** The same parts always give the same stream, and different parts unrelated ones. */
export function seededRandom(parts: number[]): Random {
  const generator = parts.reduce((before, part) => mersenne(before.next() ^ part), mersenne(0));
  return (below) => uniformInt(generator, 0, below - 1);
}
