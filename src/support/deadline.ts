import { setTimeout as sleep } from "node:timers/promises";
import pTimeout from "p-timeout";
import pWaitFor from "p-wait-for";

/** Settles as `work` does, or rejects with `late()` after `ms`, or with the signal's reason once it aborts. */
export function within<T>(work: Promise<T>, ms: number, late: () => Error, signal?: AbortSignal): Promise<T> {
  return pTimeout(work, { milliseconds: ms, fallback: () => Promise.reject(late()), signal });
}

/** Settles as `work` does, or rejects with the signal's reason once it aborts. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return pTimeout(work, { milliseconds: Infinity, signal });
}

/** Whether `work` succeeded within `ms`. Rejects only with the signal's reason. */
export async function inTime(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  return await pTimeout(work.then(() => true, () => false), { milliseconds: ms, fallback: () => false, signal });
}

/** Waits `ms`; rejects with the signal's own reason as soon as it aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(0, ms), undefined, { signal }).catch(() => Promise.reject(signal?.reason));
}

/** Polls until `holds()`; rejects with `late()` after `ms`. */
export function until(
  holds: () => boolean | Promise<boolean>,
  ms: number,
  late: () => Error,
  signal?: AbortSignal,
): Promise<void> {
  const timeout = { milliseconds: ms, fallback: (): Promise<void> => Promise.reject(late()) };
  return abortable(pWaitFor(async () => Boolean(await holds()), { timeout, signal }), signal);
}

/** As `within`, but the time for which `excused()` holds does not count. */
export async function withinUnless<T>(
  work: Promise<T>,
  ms: number,
  excused: () => boolean,
  late: () => Error,
  signal?: AbortSignal,
): Promise<T> {
  const step = Math.min(ms, 250);
  const settled = work.catch(() => {});
  for (let left = ms; !await inTime(settled, step, signal);) {
    if (!excused() && (left -= step) <= 0) throw late();
  }
  return await work;
}
