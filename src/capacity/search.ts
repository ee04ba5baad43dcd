/** The search ends when the passing and the failing rate are this close. */
const RESOLUTION = 1.05;
const REPEATS = 3;
const MOST_STEPS = 40;
export const LOWEST_RATE = 1;
const HIGHEST_RATE = 1e7;

export interface Bracket {
  /** The highest rate that passed every repeat; null if none did. */
  rate: number | null;
  /** The lowest rate above it that failed every repeat; null if none did. */
  high: number | null;
}

/** Outcomes so far, by rate. */
type Trials = Map<number, boolean[]>;

function tidy(rate: number): number {
  return Number(Math.min(HIGHEST_RATE, Math.max(LOWEST_RATE, rate)).toPrecision(3));
}

function ratesWhere(trials: Trials, test: (outcomes: boolean[]) => boolean): number[] {
  return [...trials].filter(([, outcomes]) => test(outcomes)).map(([rate]) => rate);
}

const mostlyPassed = (outcomes: boolean[]): boolean => outcomes.filter(Boolean).length * 2 > outcomes.length;
const always = (outcome: boolean) => (outcomes: boolean[]): boolean => outcomes.every((each) => each === outcome);

/** Finds where passing turns to failing. The majority decides, so that one unlucky step does not end the climb. */
function nextToLocate(trials: Trials): number | null {
  const high = Math.min(...ratesWhere(trials, (outcomes) => !mostlyPassed(outcomes)));
  const low = Math.max(...ratesWhere(trials, mostlyPassed).filter((rate) => rate < high));
  // The first guess is usually close, so the first stride is short.
  const stride = trials.size === 1 ? 1.12 : trials.size < 4 ? 2 : 4;
  if (low === -Infinity && high > LOWEST_RATE) return tidy(high / stride);
  if (high === Infinity && low < HIGHEST_RATE) return tidy(low * stride);
  if (low > 0 && high < Infinity && high / low > RESOLUTION) return tidy(Math.sqrt(low * high));
  return [high, low].find((rate) => (trials.get(rate)?.length ?? REPEATS) < REPEATS) ?? null;
}

/** Moves outwards from a rate with mixed outcomes until one has the same outcome every time. */
function nextToConfirm(trials: Trials, from: number, outcome: boolean): number | null {
  const direction = outcome ? -1 : 1;
  for (let rate = from, stride = RESOLUTION;; rate = tidy(rate * stride ** direction), stride **= 1.5) {
    const outcomes = trials.get(rate) ?? [];
    if (always(outcome)(outcomes)) return outcomes.length < REPEATS ? rate : null;
    if (rate === (outcome ? LOWEST_RATE : HIGHEST_RATE)) return null;
  }
}

/** Searches from a guess for the highest rate at which `passes` holds, repeating the steps that decide it. */
export async function searchCapacity(guess: number, passes: (rate: number) => Promise<boolean>): Promise<Bracket> {
  const trials: Trials = new Map();
  let steps = 0;
  const pursue = async (next: () => number | null): Promise<void> => {
    for (let rate; steps < MOST_STEPS && (rate = next()) !== null; steps++) {
      trials.set(rate, [...trials.get(rate) ?? [], await passes(rate)]);
    }
  };
  await pursue(() => trials.size === 0 ? tidy(guess) : nextToLocate(trials));
  const failing = Math.min(...ratesWhere(trials, (outcomes) => !mostlyPassed(outcomes)));
  const passing = Math.max(...ratesWhere(trials, mostlyPassed).filter((rate) => rate < failing));
  if (passing > 0) await pursue(() => nextToConfirm(trials, passing, true));
  if (failing < Infinity) await pursue(() => nextToConfirm(trials, failing, false));

  const settled = (outcome: boolean): number[] =>
    ratesWhere(trials, (outcomes) => outcomes.length >= REPEATS && always(outcome)(outcomes));
  const high = Math.min(...settled(false));
  const rate = Math.max(...settled(true).filter((rate) => rate < high));
  return { rate: rate > 0 ? rate : null, high: high < Infinity ? high : null };
}
