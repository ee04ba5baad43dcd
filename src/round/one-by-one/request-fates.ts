import type { Accounts } from "../../effects/accounts.ts";
import { differenceWords } from "../../effects/wording.ts";
import { answerWords, strayEventWords } from "../../history/answer-words.ts";
import type { RequestFate } from "../../history/history.ts";
import type { MessageHistory, Unrest } from "../../history/one-by-one.ts";
import { formatTime, listed } from "../../metrics/format.ts";

const UNFINISHED: Record<Unrest["kind"], string> = {
  held: "a program still held its message",
  circling: "its message was still being delivered again and again",
  queued: "its message was still in a queue",
  away: "a program had not come back",
  refusing: "the API still refused every request",
  silent: "nothing had been published for it",
};

/** What became of each request that was `sent`, by the state as it was last read. */
export function fatesOf(sent: MessageHistory[], accounts: Accounts): RequestFate[] {
  return sent.map((request): RequestFate => {
    const { number, unrest } = request;
    const account = accounts.all.get(number)!;
    const wrong = accounts.wrongAmountsOf(account);
    const isDuplicated = wrong.some(([{ amount }, found]) => found > amount);
    const how = unrest
      ? `after ${formatTime(unrest.waited)} ${UNFINISHED[unrest.kind]}`
      : listed(wrong.map((each) => differenceWords(...each)));
    const told = how === ""
      ? null
      : `Request ${number} ${answerWords(request)}${strayEventWords(request)}, and ${how}.`;
    if (unrest || accounts.effects === null) return { number, fate: "undrained", isDuplicated, told };
    const fate = !accounts.lacksSome(account) ? "completed" : accounts.parkedIn(account).length > 0 ? "parked" : "lost";
    return { number, fate, isDuplicated, told };
  });
}
