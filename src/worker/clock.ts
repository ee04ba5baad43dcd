import type { ClockReading } from "./protocol.ts";

/** Enough for one of them to go through without delay, even on a busy machine. */
export const CLOCK_EXCHANGES = 32;

/** One question and its answer, with the asker's clock before and after. */
export interface ClockExchange extends ClockReading {
  asked: number;
  answered: number;
}

export function readClock(): ClockReading {
  return { now: performance.now(), origin: performance.timeOrigin };
}

/**
 * What to add to another process's monotonic clock to get ours, and the most by which that can be wrong.
 *
 * Each exchange bounds the offset, since the reading was taken between question and answer. The two processes'
 * wall-clock origins give it far more finely, unless the wall clock was stepped between their starts; so that
 * figure is used only if the bounds allow it. After this, the wall clock plays no part.
 */
export function clockOffset(exchanges: ClockExchange[], ourOrigin: number): { offset: number; error: number } {
  const least = Math.max(...exchanges.map(({ asked, now }) => asked - now));
  const most = Math.min(...exchanges.map(({ answered, now }) => answered - now));
  const byOrigins = exchanges[0].origin - ourOrigin;
  const offset = byOrigins >= least && byOrigins <= most ? byOrigins : (least + most) / 2;
  return { offset, error: Math.max(offset - least, most - offset) };
}

export async function exchangeClocks(read: () => Promise<ClockReading>, count: number): Promise<ClockExchange[]> {
  const exchanges: ClockExchange[] = [];
  while (exchanges.length < count) {
    const asked = performance.now();
    exchanges.push({ asked, ...await read(), answered: performance.now() });
  }
  return exchanges;
}

/** The offset and error of the clock of another process on this machine, by asking it. */
export async function measureClock(read: () => Promise<ClockReading>): Promise<{ offset: number; error: number }> {
  return clockOffset(await exchangeClocks(read, CLOCK_EXCHANGES), performance.timeOrigin);
}
