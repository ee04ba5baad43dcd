// A correct worker: it works, reports, and only then acknowledges. Runs on Deno or Bun.
import { writeSync } from "node:fs";
import { env } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "amqplib";

const channel = await (await connect(env.AMQP_URL!, { noDelay: true })).createChannel();
await channel.prefetch(1);
await channel.consume(env.AMQP_QUEUE!, async (message) => {
  if (message === null) return;
  await sleep(10); // Your work goes here.
  writeSync(1, `done ${message.properties.messageId}\n`);
  channel.ack(message);
});
