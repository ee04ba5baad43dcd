import { sum } from "../../../support/sum.ts";

/** A stretch of time with one value. */
export interface Stretch {
  from: number;
  to: number;
  value: number;
}

/** The mean of a series of `step` milliseconds over stretches of about `length`. The last may be shorter. */
export function averaged(series: number[], step: number, length: number): Stretch[] {
  const size = Math.max(1, Math.round(length / step));
  return Array.from({ length: Math.ceil(series.length / size) }, (_, position) => {
    const part = series.slice(position * size, (position + 1) * size);
    const from = position * size * step;
    return { from, to: from + part.length * step, value: sum(part) / part.length };
  });
}

/** The corners of the staircase that stretches make, from zero and back to it. */
export function staircase(stretches: Stretch[]): [time: number, value: number][] {
  return [...stretches, { from: stretches.at(-1)?.to ?? 0, value: 0 }].flatMap(({ from, value }, position) => {
    const before = stretches[position - 1]?.value ?? 0;
    return value === before ? [] : [[from, before], [from, value]] as [number, number][];
  });
}

/** Points at the middle of each step. A line through them breaks only where there is no value for over `gap` ms. */
export function bridged(series: (number | null)[], step: number, gap: number): [time: number, value: number][] {
  const points = series.flatMap((value, at): [number, number][] => value === null ? [] : [[(at + 0.5) * step, value]]);
  return points.flatMap((point, at): [number, number][] =>
    at > 0 && point[0] - points[at - 1][0] - step > gap ? [[point[0], NaN], point] : [point]
  );
}

/** The longest run of zeros before `end`. */
export function longestPause(series: number[], step: number, end: number): { from: number; to: number } {
  let longest = { from: 0, to: 0 };
  let from = 0;
  for (const [at, value] of series.entries()) {
    const to = Math.min(end, (at + 1) * step);
    if (value > 0) from = to;
    else if (to - from > longest.to - longest.from) longest = { from, to };
  }
  return longest;
}
