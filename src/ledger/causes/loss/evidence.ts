import { PublishFlag } from "../../../history/journal.ts";
import type { Journey } from "../../../topology/journey.ts";
import { deliveryLimit, nackCountsTowardsLimit } from "../../../topology/queue-rules.ts";
import type { Queue } from "../../../topology/topology.ts";
import { isReturnedWithout } from "../../../workload/safety.ts";
import { groupOf } from "../../../workload/workload.ts";
import type { Ledger } from "../../ledger.ts";
import type { Obligation } from "../../obligations/obligations.ts";
import type { ProducerBook } from "../../reading/producer-book.ts";
import { type Case, type CaseEvent, isDelivery, lastEvent, ownEvents } from "../../stories/case.ts";
import type { Cause } from "../cause.ts";
import type { MessageOrder } from "./order.ts";

/** How far a lost message is known to have got. */
export type Stage =
  /** It never reached the broker, or no queue. */
  | "unpublished"
  /** It was published, and no consumer saw it after that. */
  | "published"
  /** A consumer had it, and the queue still waited for an ack. */
  | "delivered"
  /** The queue let go of it: by a rejection, or at its delivery limit. */
  | "rejected"
  | "over-limit"
  /** It left the broker for good: to a consumer without acks, by a program's ack, or as an RPC call that was answered. */
  | "taken"
  | "acked"
  | "answered"
  | "damaged";

/** What the history holds on one lost obligation. Every rule works from this alone. */
export interface Loss {
  ledger: Ledger;
  order: MessageOrder;
  obligation: Obligation;
  book: ProducerBook;
  /** Those of its own hop. */
  events: CaseEvent[];
  stage: Stage;
  /** Its last publish, by its producer or by a consumer. Undefined if nobody published it. */
  sent: CaseEvent | undefined;
  /** Its last delivery, unless a consumer has published it again since. */
  arrival: CaseEvent | undefined;
  /** What was promised of that publish. `returnable` is set if the broker gives back what its queue is not there for. */
  publish: { confirms: boolean; confirmed: boolean; persistent: boolean; returnable: boolean };
  /** Whether it was last a producer's own publish, so that the messages around it show where it was. */
  inOrder: boolean;
  /** When, and in which queue, it was last known to exist, and where dead-lettering leads from there. */
  since: number;
  place: number;
  queue: Queue;
  journey: Journey;
  /** The deliveries from that queue that count towards its delivery limit. */
  deliveries: number;
}

/**
 * How much a rule's evidence shows. Only the strongest rules that fit a loss are heard.
 *
 * - `shown`: the message's own events show what became of it.
 * - `implied`: its whole queue is known to have gone, with whatever was in that.
 * - `possible`: this could have lost it.
 * - `residual`: this is true of it, and says less than any of those.
 */
export const STRENGTHS = ["shown", "implied", "possible", "residual"] as const;

export interface Rule {
  strength: typeof STRENGTHS[number];
  test(loss: Loss): Cause | Cause[] | undefined;
}

/** Whether its last known place is a queue, from which it may have been lost in any way that a queue can lose it. */
export function isQueued({ stage }: Loss): boolean {
  return stage === "published" || stage === "delivered";
}

function stageOf(
  { ledger, obligation, events, sent, arrival, journey, queue, deliveries }: Omit<Loss, "stage">,
): Stage {
  const { workload, brokerVersion } = ledger.history;
  if (lastEvent(events, "damaged")) return "damaged";
  if (!sent || journey.queues.length === 0) return "unpublished";
  if (!arrival) {
    const last = lastEvent(events, "sent", "resent", "reported", "dropped", "passedOn", "forwarded")!;
    return last.process.role === "producer" && (last.name === "reported" || last.name === "dropped")
      ? "unpublished"
      : "published";
  }
  // A call that got its reply is lost only if `verify` lacks its effect.
  if (lastEvent(events, "worked") && !ledger.settlement.isAnswered(obligation)) return "answered";
  const settled = lastEvent(events.slice(events.indexOf(arrival)), "acked", "rejected");
  if (settled) return settled.name as Stage;
  if (!groupOf(workload.consumers, arrival.process.index).ack) return "taken";
  return deliveries > (deliveryLimit(queue, brokerVersion) ?? Infinity) ? "over-limit" : "delivered";
}

export function evidenceOf(lost: Case, ledger: Ledger, order: MessageOrder): Loss {
  const { history: { workload, brokerVersion }, obligations } = ledger;
  const { obligation, obligation: { producer, sequence } } = lost;
  const events = ownEvents(lost);
  const book = obligations.books[producer];
  const sent = lastEvent(events, "sent", "resent", "reported", "passedOn", "forwarded");
  const afterMove = events.slice(events.findLastIndex(({ name }) => name === "forwarded") + 1);
  const arrival = afterMove.findLast(isDelivery);
  const move = sent?.name === "forwarded" &&
    obligations.movesOf(obligation).find(({ envelope }) => envelope === sent.publish!.envelope);
  const journey = move ? move.journey : obligation.journey;
  const place = arrival?.queue ?? (move ? journey.queues[0] : undefined) ?? obligation.queue;
  const queue = workload.topology.queues[place];
  const flags = sent?.publish?.flags;
  const facts = {
    ledger,
    order,
    obligation,
    book,
    events,
    sent,
    arrival,
    publish: flags === undefined
      ? {
        confirms: book.group.confirm,
        confirmed: book.confirmed.has(sequence),
        persistent: book.group.persistent,
        returnable: isReturnedWithout(queue, book.group, workload),
      }
      : {
        confirms: !(flags & PublishFlag.unconfirmed),
        confirmed: lastEvent(events.slice(events.indexOf(sent!)), "confirmed") !== undefined,
        persistent: !(flags & PublishFlag.transient),
        returnable: false,
      },
    inOrder: obligation.parent === null && !move,
    since: Math.max(sent?.at ?? -Infinity, arrival?.at ?? -Infinity),
    place,
    queue,
    journey,
    deliveries: lost.deliveries - (nackCountsTowardsLimit(brokerVersion) ? 0 : lost.nacks),
  };
  return { ...facts, stage: stageOf(facts) };
}
