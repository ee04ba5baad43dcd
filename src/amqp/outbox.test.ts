import { Buffer } from "node:buffer";
import { expect, spyOn, test } from "bun:test";
import * as fc from "fast-check";
import { sharedBroker } from "../../tests/support/shared-broker.ts";
import { closeQuietly, connect } from "./connect.ts";
import { readDirectly } from "./inbox.ts";
import { Outbox, stamp } from "./outbox.ts";

const shared = sharedBroker();

const text = fc.string({ unit: "grapheme", maxLength: 12 });
const messages = (await fc.sample(
  fc.record({
    size: fc.oneof(fc.nat(3000), fc.constantFrom(0, 131_064, 131_065, 262_128, 700_000)),
    options: fc.record({
      ...{ persistent: fc.boolean(), mandatory: fc.boolean(), priority: fc.nat(9), contentType: text, replyTo: text },
      headers: fc.dictionary(
        fc.constantFrom("a", "b"),
        fc.oneof(text, fc.nat(), fc.array(text), fc.constant("x".repeat(3000))),
      ),
      messageId: fc.stringMatching(/^[0-9-]{1,20}$/),
    }, { requiredKeys: [] }),
  }),
  { seed: 1, numRuns: 80 },
)).flatMap((message) => [message, message]).map(({ size, options }, n) => ({ body: Buffer.alloc(size, n), options }));

/** Publishes and consumes them all on a real broker. Gives the bytes that were sent, and the messages that came. */
async function exchange(direct) {
  const connection = await connect(shared.broker.address, "test");
  if (direct) readDirectly(connection);
  const channel = await connection.createConfirmChannel();
  const outbox = direct && new Outbox(channel);
  await channel.assertQueue("bytes", { exclusive: true });
  const { stream } = connection.connection;
  const [write, sent, got] = [stream.write.bind(stream), [], []];
  spyOn(stream, "write").mockImplementation((bytes, ...rest) => sent.push(Buffer.from(bytes)) && write(bytes, ...rest));
  const confirmed = new Promise((resolve) =>
    channel.on("ack", ({ deliveryTag }) => deliveryTag === messages.length && resolve())
  );
  for (const { body, options } of messages) {
    if (!direct) {
      channel.publish("", "bytes", body, options);
      continue;
    }
    const { messageId } = options;
    const envelope = outbox.envelope("", "bytes", { ...options, messageId: messageId?.replace(/./g, "?") });
    if (messageId) stamp(envelope, messageId);
    outbox.publish(envelope, body);
  }
  await confirmed;
  await new Promise((resolve) =>
    channel.consume("bytes", (message) => {
      if (got.push({ ...message, content: Buffer.from(message.content) }) === messages.length) resolve();
    }, { consumerTag: "tag" })
  );
  const writes = sent.length;
  for (const [n, message] of got.entries()) {
    if (direct) outbox.ack(message.fields.deliveryTag, n % 7 === 0);
    else channel.ack(message, n % 7 === 0);
  }
  await channel.deleteQueue("bytes");
  const result = { bytes: Buffer.concat(sent), got, writesForAcks: sent.length - writes };
  await closeQuietly(connection);
  return result;
}

test("the broker gets the bytes that amqplib sends, and a consumer the messages that amqplib gives", async () => {
  const [library, direct] = [await exchange(false), await exchange(true)];
  expect(direct.bytes.length).toBe(library.bytes.length);
  expect(direct.bytes.equals(library.bytes)).toBe(true);
  expect(direct.got).toEqual(library.got);
  expect(direct.writesForAcks).toBe(1);
});
