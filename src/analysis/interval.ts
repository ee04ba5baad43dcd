import { mean } from "../support/statistics.ts";
import { sum } from "../support/sum.ts";
import { quantileOf } from "./sequential.ts";

/** A value and what surrounds it. One round gives no bounds to a measurement. */
export interface Estimate {
  value: number;
  low: number | null;
  high: number | null;
}

/** The sample variance, of two values or more. */
export function variance(values: number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1);
}

/**
 * The geometric mean of one value or more, with its 95% interval: Student's, or a `sequential` one, which too few lack.
 * Zero has no logarithm, so values that include one get the arithmetic mean.
 */
export function estimate(values: number[], sequential = false): Estimate {
  const [first] = values;
  if (values.length === 1) return { value: first, low: null, high: null };
  const quantile = quantileOf(values.length - 1, 0.025, sequential);
  if (quantile === Infinity) return { value: estimate(values).value, low: null, high: null };
  if (values.every((value) => value === first)) return { value: first, low: first, high: first };
  const positive = values.every((value) => value > 0);
  const scaled = positive ? values.map(Math.log) : values;
  const back = positive ? Math.exp : (value: number) => Math.max(0, value);
  const centre = mean(scaled);
  const margin = quantile * Math.sqrt(variance(scaled) / values.length);
  return { value: back(centre), low: back(centre - margin), high: back(centre + margin) };
}
