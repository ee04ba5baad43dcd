import { declareQueue, type QueueChoice } from "./declare.ts";
import { say, WAITING } from "./say.ts";
import type { Program } from "./session.ts";

const QUEUE = "hello";

/** Sends one message to the queue `hello`. */
export function sendHello(text: string, choice: QueueChoice): Program {
  return async (session) => {
    await declareQueue(session, QUEUE, false, choice);
    await session.send("", QUEUE, text);
    say(`[x] Sent: ${text}`);
  };
}

/** Prints what arrives in `hello`, without acknowledgements. */
export function receiveHello(choice: QueueChoice): Program {
  return async (session) => {
    await declareQueue(session, QUEUE, false, choice);
    say(WAITING);
    await session.receive(QUEUE, true, ({ content }) => say(`[x] Received ${content}`));
  };
}
