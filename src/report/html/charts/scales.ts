import type * as Plot from "@observablehq/plot";
import { type MetricName, METRICS } from "../../../metrics/catalog.ts";
import { formatMetric, formatTime } from "../../../metrics/format.ts";

type Format = (value: number) => string;

const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
/** Values that span more than this factor get a logarithmic axis. */
const WIDE_SPAN = 30;

export const compact: Format = (value) => COMPACT.format(value).replace("K", "k");
export const timeTick: Format = (ms) => ms === 0 ? "0" : formatTime(ms);

export function metricTick(metric: MetricName): Format {
  const { unit } = METRICS[metric];
  return unit === "" || unit === "/s" ? compact : (value) => value === 0 ? "0" : formatMetric(metric, value);
}

export function known(values: (number | null | undefined)[]): number[] {
  return values.filter((value) => typeof value === "number");
}

export function largest(values: (number | null | undefined)[]): number {
  return known(values).reduce((most, value) => Math.max(most, value), 0);
}

/** An axis from zero. */
export function linear(most: number, tickFormat: Format, ticks = 4): Plot.ScaleOptions {
  return { domain: [0, most || 1], ticks, tickFormat, tickSize: 0, tickPadding: 6, grid: true, label: null };
}

/** An axis for these values: from zero, or logarithmic where they span too much for that. */
export function fitting(values: (number | null)[], tickFormat: Format, ticks = 4): Plot.ScaleOptions {
  const most = largest(values);
  const least = known(values).reduce((least, value) => value > 0 ? Math.min(least, value) : least, most);
  if (most <= least * WIDE_SPAN) return linear(most * 1.08, tickFormat, ticks);
  const [low, high] = [least / 1.3, most * 1.3];
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.ceil(Math.log10(high)) - first }, (_, step) => 10 ** (first + step));
  const marks = powers.flatMap((power) => powers.length * 2 <= ticks + 2 ? [power, 3 * power] : [power]);
  const inside = marks.filter((mark) => mark >= low && mark <= high);
  return { ...linear(high, tickFormat), type: "log", clamp: true, domain: [low, high], ticks: inside };
}

/** The axis of time since the first publish. */
export function elapsed(end: number, width: number): Plot.ScaleOptions {
  return { ...linear(end, timeTick, width / 110), grid: false, tickSize: 4, tickPadding: 3 };
}
