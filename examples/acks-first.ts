// A faulty worker: it acknowledges before it works, so a crash loses all that it has taken on. Runs on Deno or Bun.
import { writeSync } from "node:fs";
import { env } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "amqplib";

const channel = await (await connect(env.AMQP_URL!, { noDelay: true })).createChannel();
let work = Promise.resolve();
await channel.prefetch(1);
await channel.consume(env.AMQP_QUEUE!, (message) => {
  if (message === null) return;
  channel.ack(message); // Too early: the broker forgets this message, and sends the next.
  work = work.then(async () => {
    await sleep(10);
    writeSync(1, `done ${message.properties.messageId}\n`);
  });
});
