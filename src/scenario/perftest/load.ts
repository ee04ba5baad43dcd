import { formatCount } from "../../metrics/format.ts";
import { badInput } from "../../support/errors.ts";
import { sum } from "../../support/sum.ts";
import { LIMITS } from "../schema/limits.ts";
import type { PerfTestFlags } from "./flags.ts";

/** For a command line without a limit, which PerfTest would run for ever. */
const DEFAULT_SECONDS = 30;
/** The properties that PerfTest sets and a scenario has, and those that it has not. Any other name is a header. */
const PROPERTIES = ["contentType", "contentEncoding", "type", "correlationId", "expiration", "priority"];
const OTHER_PROPERTIES = ["replyTo", "messageId", "timestamp", "userId", "appId", "clusterId"];

export type Note = (sentence: string) => void;
type Step = { rate: number; seconds: number };

/** The rate over all producers: PerfTest's are each one's. Steps repeat for as long as the run lasts. */
function paceOf(flags: PerfTestFlags, producers: number, note: Note): number | Step[] | null {
  const given = (["publishing-interval", "variable-rate", "rate"] as const).filter((name) => flags.has(name));
  for (const name of given.slice(1)) note(`--${name} is left out, since --${given[0]} sets the rate.`);
  if (given[0] === "variable-rate") {
    return flags.steps(given[0]).map(({ value, seconds }) => ({ rate: value * producers, seconds }));
  }
  const value = given[0] && flags.number(given[0], "any")!;
  if (value === 0) {
    throw badInput(`--${given[0]} 0 publishes nothing, and Harrier accounts only for what it has published.`);
  }
  if (value === undefined || value < 0) return null;
  return Number((given[0] === "rate" ? value * producers : producers / value).toPrecision(10));
}

/** The steps in turn, until the time is up or the messages are sent. */
function repeated(steps: Step[], seconds: number, messages: number): Step[] {
  const stages: Step[] = [];
  for (let turn = 0; seconds > 0 && messages > 0; turn++) {
    if (turn === LIMITS.stages) {
      throw badInput(`--variable-rate takes more than ${LIMITS.stages} stages to reach the end. Shorten the run.`);
    }
    const { rate, seconds: whole } = steps[turn % steps.length];
    stages.push({ rate, seconds: Math.min(whole, seconds) });
    seconds -= whole;
    messages -= rate * whole;
  }
  return stages;
}

/** How fast, and how much or for how long, a scenario publishes. `readers` is how many consumers share one copy of each message. */
export function loadOf(flags: PerfTestFlags, producers: number, readers: number, note: Note): {
  extent: { messages: number } | { duration: string };
  rate: unknown;
} {
  const pace = paceOf(flags, producers, note);
  const [sent, taken, limit] = [flags.positive("pmessages"), flags.positive("cmessages"), flags.positive("time")];
  const messages = sent ? sent * producers : taken && readers > 0 ? Math.round(taken * readers) : undefined;
  if (taken) {
    note(
      sent || readers === 0
        ? "--cmessages has no equivalent: Harrier's consumers take all that was published, to account for it."
        : `--cmessages became a total of ${formatCount(messages!)} messages, and no consumer stops at its own share.`,
    );
  }
  const endless = !messages && !limit;
  const cycle = Array.isArray(pace) ? sum(pace.map(({ seconds }) => seconds)) : DEFAULT_SECONDS;
  const seconds = endless ? cycle : limit ?? Infinity;
  if (endless) note(`PerfTest would run until it is stopped. This publishes for ${seconds} s.`);
  const stages = Array.isArray(pace) ? repeated(pace, seconds, messages ?? Infinity) : null;
  const inTime = stages
    ? sum(stages.map(({ rate, seconds }) => rate * seconds))
    : (pace as number | null ?? Infinity) * seconds;
  const byCount = messages !== undefined && messages <= inTime;
  if (messages && limit) {
    note(
      `A scenario has a count or a duration, so ${
        byCount ? "--time" : "the count, which is not reached in time,"
      } is left out.`,
    );
  }
  return {
    extent: byCount ? { messages } : { duration: `${seconds}s` },
    rate: stages?.map(({ rate, seconds }) => ({ rate, for: `${seconds}s` })) ?? pace ?? "unlimited",
  };
}

export function sizeOf(flags: PerfTestFlags, note: Note): unknown {
  const steps = flags.has("variable-size")
    ? flags.steps("variable-size")
    : [{ value: flags.number("size") ?? 0, seconds: 1 }];
  const { min } = LIMITS.size;
  if (steps.some(({ value }) => value < min)) {
    note(`A body has at least ${min} bytes here, and at least 12 in PerfTest.`);
  }
  if (flags.has("variable-size") && flags.has("size")) note("--size is left out, since --variable-size sets the size.");
  const sizes = [...Map.groupBy(steps, ({ value }) => `${Math.max(min, value)}B`)];
  if (sizes.length === 1) return sizes[0][0];
  note("--variable-size changes the size over time. Here the sizes are mixed, each by its share of that time.");
  const time = (some: typeof steps): number => sum(some.map(({ seconds }) => seconds));
  return {
    mix: Object.fromEntries(
      sizes.map(([size, some]) => [size, `${Number((100 * time(some) / time(steps)).toFixed(4))}%`]),
    ),
  };
}

/** A scenario's `message`, and whether a property makes it persistent or not. */
export function messageFrom(flags: PerfTestFlags, note: Note): { message: object; persistent?: boolean } {
  const pairs = flags.pairs("message-properties");
  if (flags.has("body-content-type") && !pairs.has("contentType")) {
    pairs.set("contentType", flags.text("body-content-type")!);
  }
  const { own = [], other = [], mode = [], headers = [] } = Object.groupBy(
    pairs,
    ([name]) =>
      PROPERTIES.includes(name)
        ? "own"
        : OTHER_PROPERTIES.includes(name)
        ? "other"
        : name === "deliveryMode"
        ? "mode"
        : "headers",
  );
  for (const [name] of other) note(`--message-properties ${name} has no equivalent, and is left out.`);
  return {
    message: { ...Object.fromEntries(own), ...headers.length > 0 && { headers: Object.fromEntries(headers) } },
    persistent: mode.length > 0 ? mode[0][1] === 2 : undefined,
  };
}
