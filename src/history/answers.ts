import type { MessageHistory, Waits } from "./one-by-one.ts";
import { type Answer, LEAST_QUIET, type Visit } from "./visits.ts";

/** The most milliseconds between two requests to an API that refuses them. */
const LONGEST_BACKOFF = 1000;
/** Once a request has had all its time to be published, the next gets so many milliseconds from its answer. */
const SECOND_SILENCE = 5000;

export function isRequestVisit({ steps }: Pick<Visit, "steps">): boolean {
  return steps[0]?.kind === "call";
}

/** The answer that the caller got the last time that it sent a request; null if it got none. */
export function answerIn(visits: Visit[]): Answer | null {
  return visits.findLast(isRequestVisit)?.steps.find(({ answer, dropped }) => answer && !dropped)?.answer ?? null;
}

/** Whether these are the visits of a request that was refused, or got no answer. */
export function wasRefused(visits: Visit[]): boolean {
  return visits.some(isRequestVisit) && !answerIn(visits)?.accepts;
}

/** Whether a caller with an idempotency key tries once more: the API gave no answer, is busy with that key, or has failed. */
export function invitesRetry(answer: Answer | null): boolean {
  return answer === null || [409, 425, 429].includes(answer.status) || answer.status >= 500;
}

/** The milliseconds to wait after so many tries. */
export function backoffAfter(tries: number): number {
  return Math.min(LONGEST_BACKOFF, LEAST_QUIET * 2 ** (tries - 1));
}

/**
 * Sends undisturbed inputs until one goes through, and gives them all. After a fault an API may refuse for a while, or
 * lose one more message, so it has failed for good only if it keeps that up. The last input then has an unrest.
 */
export async function sendUntilThrough(
  send: (waits: Waits) => Promise<MessageHistory>,
  pause: (ms: number) => Promise<void>,
  waits: Waits,
): Promise<MessageHistory[]> {
  const sent = [await send(waits)];
  for (let hasBeenSilent = false;;) {
    const last = sent.at(-1)!;
    const refused = sent.slice(sent.findLastIndex(({ visits }) => !wasRefused(visits)) + 1);
    const waited = last.endedAt - (refused[0] ?? last).sentAt;
    if (last.unrest?.kind === "silent" && !hasBeenSilent) {
      hasBeenSilent = true;
      sent[sent.length - 1] = { ...last, unrest: null };
    } else if (last.unrest !== null || !wasRefused(last.visits)) return sent;
    else if (waited > waits.unfinished && refused.length > 1) {
      const unrest = { kind: "refusing", group: last.visits[0].group, waited, timedOut: true } as const;
      return sent.with(-1, { ...last, unrest });
    }
    await pause(backoffAfter(sent.length));
    sent.push(await send(hasBeenSilent ? { ...waits, silent: SECOND_SILENCE + 3 * waits.takes } : waits));
  }
}
