import { effectsOf, isOnBroker } from "../../../faults/kinds.ts";
import { unreadQueuesOf } from "../../../workload/unread-queues.ts";
import { queuesReadBy } from "../../../workload/workload.ts";
import { idOf, NO_QUEUE } from "../../reading/numbered-history.ts";
import { lastEvent } from "../../stories/case.ts";
import { workerName } from "../cause.ts";
import type { Loss, Rule } from "./evidence.ts";
import { wasQueueGoing } from "./gone-queues.ts";

/** A report is put down to a fault that came within so many milliseconds of it. */
const NEAR = 1000;

function publisherOf({ sent, ledger }: Loss): string {
  return workerName(sent!.process, ledger.history.workload);
}

function wasReturned({ stage, events }: Loss): boolean {
  return stage === "published" && lastEvent(events, "sent", "resent", "returned")?.name === "returned";
}

/** Whether it could only go from one retry queue to the next, so that a confirm would not have saved it. */
function hasNowhereToStay({ ledger: { history: { workload } }, journey }: Loss): boolean {
  const { retry } = unreadQueuesOf(workload);
  return journey.onward.keys().every((queue) => retry.has(queue));
}

/** How a message can be lost before a queue has it. */
export const PUBLISHING_RULES: Rule[] = [
  {
    strength: "shown",
    test({ ledger: { history: { workload } }, obligation: { parent, queue }, sent }) {
      if (sent || !parent) return;
      const groupAt = (position: number): string | undefined =>
        workload.consumers.find((group) => queuesReadBy(group).includes(position))?.name;
      const text = `completed by ${groupAt(parent.queue) ?? "an earlier service"}, but never published to ${
        workload.topology.queues[queue].name
      }, and so had no effect in ${groupAt(queue)}`;
      return { code: "not-passed-on", text, fault: null };
    },
  },
  {
    strength: "shown",
    test(loss) {
      const { ledger: { publishes: { breaks }, history: { faults } }, stage, sent, events } = loss;
      if (stage !== "unpublished" || sent?.process.role !== "producer") return;
      const dropped = lastEvent(events, "dropped");
      const { ledger: { history }, obligation: { producer, sequence } } = loss;
      if (history.saved?.has(idOf(history, producer, sequence))) {
        const cut = dropped && breaks.next(sent.process, dropped.at);
        const how = cut ? `still on the way when ${cut.told}` : "never reached the broker";
        return { code: "saved-not-published", text: `saved by the publisher, and ${how}`, fault: cut?.fault ?? null };
      }
      const broke = dropped
        ? breaks.next(sent.process, dropped.at)
        : breaks.of(sent.process).find(({ at, until, fault }) =>
          fault !== null && sent.at >= at - NEAR && sent.at <= (faults[fault].recoveredAt ?? until) + NEAR
        );
      const how = dropped
        ? `still on the way when ${broke?.told ?? "it was cut off"}`
        : `never reached the broker${broke ? `; ${broke.told}` : ""}`;
      return {
        code: "never-published",
        text: `reported as sent by ${publisherOf(loss)}, and ${how}`,
        fault: broke?.fault ?? null,
      };
    },
  },
  {
    strength: "shown",
    test(loss) {
      if (loss.stage !== "published" || loss.queue.name !== NO_QUEUE) return;
      return {
        code: "unroutable",
        text: `reported as sent by ${publisherOf(loss)}, and routed to no queue`,
        fault: null,
      };
    },
  },
  {
    strength: "shown",
    test(loss) {
      if (loss.stage !== "unpublished" || loss.sent?.name !== "forwarded") return;
      return {
        code: "forwarded",
        text: `published again by ${publisherOf(loss)}, and routed to no queue`,
        fault: null,
      };
    },
  },
  {
    strength: "shown",
    test(loss) {
      if (!wasReturned(loss) || loss.queue.name === NO_QUEUE) return;
      return { code: "returned", text: "returned by the broker, which had no route for them just then", fault: null };
    },
  },
  {
    strength: "shown",
    test(loss) {
      const { ledger: { publishes: { breaks } }, stage, publish, events, queue } = loss;
      if (
        stage !== "published" || !publish.confirms || publish.confirmed || wasReturned(loss) || queue.name === NO_QUEUE
      ) return;
      const [sent, refused] = [loss.sent!, lastEvent(events, "refused")];
      const broke = refused && refused.at >= sent.at ? undefined : breaks.next(sent.process, sent.at);
      if (!broke) {
        // The broker nacks what reaches a queue while that is being deleted. The cause is then what deleted it.
        if (!refused || wasQueueGoing(loss, refused.at)) return;
        return { code: "refused", text: "refused by the broker", fault: null };
      }
      const text = `sent by ${publisherOf(loss)}, and not yet confirmed when ${broke.told}`;
      return { code: "unconfirmed", text, fault: broke.fault };
    },
  },
  {
    strength: "possible",
    test(loss) {
      const { ledger: { publishes: { breaks }, history: { faults, collected } }, order, obligation, sent, inOrder } =
        loss;
      const broke = loss.stage === "published" && !loss.publish.confirms
        ? breaks.next(sent!.process, sent!.at)
        : undefined;
      if (!broke?.abrupt || (inOrder ? !order.amongTheLastSent(broke, obligation) : broke.at > sent!.at + NEAR)) return;
      // Unless time ran out, Harrier stops a consumer only when its publishes have long reached the broker.
      if (broke.roundOver && sent!.process.role === "consumer" && collected !== "late") return;
      if (hasNowhereToStay(loss)) return;
      // The end of the broker has a rule of its own.
      if (broke.fault !== null && isOnBroker(faults[broke.fault]) && effectsOf(faults[broke.fault]).endsProcess) return;
      const text = `among the last that ${publisherOf(loss)} sent, without confirms, before ${broke.told}`;
      return { code: "unconfirmed", text, fault: broke.fault, by: sent!.process };
    },
  },
  {
    // The tap saw the publish go to the broker, which promises nothing of it and may drop it when its channel closes.
    strength: "residual",
    test(loss) {
      const { stage, sent, publish } = loss;
      if (stage !== "published" || !sent!.process.program) return;
      if (!publish.confirms) {
        const text = `published by ${publisherOf(loss)} without confirms, and never seen again`;
        return { code: "unconfirmed", text, fault: null, by: sent!.process };
      }
      if (sent!.name !== "forwarded") return;
      return { code: "forwarded", text: `published again by ${publisherOf(loss)}, and found in no queue`, fault: null };
    },
  },
];
