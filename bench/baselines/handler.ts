// A user's consumer whose handler takes as many milliseconds as the file `handler-ms` in its working folder says.
import { readFileSync } from "node:fs";
import process from "node:process";
import { connect } from "amqplib";

const ms = Number(readFileSync("handler-ms", "utf8"));
const connection = await connect(process.env.AMQP_URL!, { noDelay: true });
const channel = await connection.createChannel();
await channel.prefetch(1);
await channel.consume(process.env.AMQP_QUEUE!, (message) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  console.log(`done ${message!.properties.messageId}`);
  channel.ack(message!);
});
