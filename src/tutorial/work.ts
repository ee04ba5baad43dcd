import { pause } from "../support/deadline.ts";
import { declareQueue, type QueueChoice } from "./declare.ts";
import { say, WAITING } from "./say.ts";
import { answered, type Program } from "./session.ts";

const QUEUE = "task_queue";

/** Sends one persistent task. */
export function sendTask(text: string, choice: QueueChoice): Program {
  return async (session) => {
    await declareQueue(session, QUEUE, true, choice);
    await session.send("", QUEUE, text, { persistent: true });
    say(`[x] Sent: ${text}`);
  };
}

/** Takes one task at a time, works a second for each of its dots, and only then acknowledges it. */
export function workOnTasks(choice: QueueChoice): Program {
  return async (session) => {
    await declareQueue(session, QUEUE, true, choice);
    await answered(session.channel.prefetch(1));
    say(WAITING);
    await session.receive(QUEUE, false, async (message) => {
      const text = message.content.toString();
      say(`[x] Received ${text}`);
      for (const character of text) if (character === ".") await pause(1000, session.ended);
      say("[x] Done");
      session.channel.ack(message);
    });
  };
}
