import type { BrokerInfo } from "../result/schema.ts";
import type { Settings } from "../scenario/settings.ts";

type Note = [applies: boolean, sentence: string];

/** What was really in force, where the broker or another setting overrides what the scenario says. */
export function inForce({ pattern, queue, producers, consumers, faults }: Settings, broker: BrokerInfo): string[] {
  const quorum = queue.type === "quorum";
  const own = consumers.command === undefined;
  const noAck = own && !consumers.ack;
  const fourOrLater = parseInt(broker.version) >= 4;
  const stored = producers.persistent && queue.durable && !queue.temporary;
  const notes: Note[] = [
    [!own, "The consumer is your own program, so it decides acknowledgement, prefetch and work, not the scenario."],
    [
      noAck && consumers.prefetch !== "unlimited",
      "Prefetch has no effect under noAck: the broker sends without limit.",
    ],
    [noAck && consumers.ackEvery > 1, "ackEvery has no effect under noAck."],
    [
      noAck && stored && !quorum && consumers.start === "first",
      "A persistent message that goes straight to a waiting noAck consumer is never written, so its cost is not seen.",
    ],
    [
      own && consumers.ack && quorum && consumers.prefetch === "unlimited",
      "A quorum queue turns unlimited prefetch into 2,000.",
    ],
    [quorum && !producers.persistent, "A quorum queue writes every message to disk, transient ones too."],
    [
      quorum && fourOrLater && faults.length > 0 && !("x-delivery-limit" in queue.arguments),
      "A quorum queue on RabbitMQ 4 drops a message after 20 deliveries, and crashes count towards them.",
    ],
    [queue.temporary, "A temporary queue is never durable: it goes with its consumer's connection."],
    [
      producers.persistent && !queue.durable && !queue.temporary,
      "Persistent messages in a transient queue are not kept over a restart.",
    ],
    [
      producers.resend && !producers.confirm && pattern !== "rpc",
      "Resend has no effect without confirms: the producer cannot tell what to send again.",
    ],
    [
      faults.some((fault) => fault.target === "broker" && fault.action === "kill"),
      "A process kill is not a power cut: what the broker had handed to the operating system survives it" +
      (fourOrLater && !quorum ? ", and a classic queue on RabbitMQ 4 confirms without an fsync." : "."),
    ],
  ];
  return notes.filter(([applies]) => applies).map(([, sentence]) => sentence);
}
