import { formatTime } from "../metrics/format.ts";
import { hideSecretsInOutput } from "../support/secrets/hide.ts";
import { printable, quote, shorten } from "../support/text.ts";
import { answerIn } from "./answers.ts";
import type { MessageHistory } from "./one-by-one.ts";

const LONGEST_QUOTE = 300;

/** An answer in JSON with its fields' names alone. One that accepts a request often holds the new row, or a token. */
function withoutValues(body: string): string {
  try {
    return JSON.stringify(JSON.parse(body, (_, value) => typeof value === "object" || value === true ? value : "…"));
  } catch {
    return body;
  }
}

function adviceOn(status: number): string {
  if (status === 401 || status === 403) return "give it a login, as a header";
  if (status >= 500) return "see the API's log for why it failed";
  const isRedirect = status >= 300 && status < 400;
  return isRedirect
    ? "check its path, such as a last slash: Harrier follows no redirect"
    : "check its path and its body";
}

/** As in "was accepted with 201". */
export function answerWords({ visits }: Pick<MessageHistory, "visits">): string {
  const answer = answerIn(visits);
  if (answer === null) return "got no answer";
  const withError = !answer.accepts && answer.status < 300 ? " and an error in the body" : "";
  return `was ${answer.accepts ? "accepted" : "refused"} with ${answer.status}${withError}`;
}

/** A clause to follow `answerWords`. It is empty unless the request failed, and its event was delivered all the same. */
export function strayEventWords({ strayEvent }: MessageHistory): string {
  return strayEvent?.isCertain ? `, but a consumer got its event from the queue ${quote(strayEvent.queue)}` : "";
}

/** Why an undisturbed request shows nothing to test, as sentences; null if it was accepted, and led to a message. */
export function whyUseless(request: MessageHistory, lastAnswer: string): string | null {
  const [answer, { unrest, visits }] = [answerIn(request.visits), request];
  const shown = answer?.accepts ? withoutValues(lastAnswer) : lastAnswer;
  const said = printable(shorten(hideSecretsInOutput(shown).replace(/\s+/g, " ").trim(), LONGEST_QUOTE));
  if (answer === null) return `An undisturbed request got no answer: ${said}.`;
  const told = `An undisturbed request ${answerWords(request)}`;
  const body = said === "" ? "The answer had no body." : `The answer was: ${said}`;
  if (!answer.accepts) return `${told}, so ${adviceOn(answer.status)}. ${body}`;
  if (unrest?.kind !== "silent") return null;
  const publish = visits.flatMap(({ steps }) => steps).find(({ kind }) => kind === "publish");
  const hint = publish
    ? `The step "${printable(publish.name)}" led to no queue. If a consumer declares the queue, start that with --also.`
    : "If another program publishes, or declares the queue, start that with --also.";
  return `${told}, but no message reached a queue within ${formatTime(unrest.waited)}. ${hint} ${body}`;
}
