/** Settles as `work` does, or rejects with `late()` after `ms`, or with the signal's reason once it aborts. */
export function within<T>(work: Promise<T>, ms: number, late: () => Error, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => fail(late()), ms);
    const abort = (): void => fail(signal?.reason);
    const clear = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    const fail = (error: unknown): void => {
      clear();
      reject(error);
    };
    work.then((value) => {
      clear();
      resolve(value);
    }, fail);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

/** Waits `ms`; rejects with the signal's own reason as soon as it aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, Math.max(0, ms));
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** Polls until `holds()`; rejects with `late()` after `ms`. */
export async function until(
  holds: () => boolean | Promise<boolean>,
  ms: number,
  late: () => Error,
  signal?: AbortSignal,
): Promise<void> {
  const end = performance.now() + ms;
  while (!await holds()) {
    if (performance.now() > end) throw late();
    await pause(20, signal);
  }
}
