import { strikeOf } from "../../faults/kinds.ts";
import { Kind } from "../../history/journal.ts";
import type { CauseCode } from "../../result/stories.ts";
import { queuesReadBy } from "../../workload/workload.ts";
import type { Breaks } from "../breaks.ts";
import type { Case, CaseEvent } from "../cases.ts";
import type { Deliveries, Stray } from "../deliveries.ts";
import { unprovenFor } from "../fates.ts";
import type { Publishes } from "../publishes.ts";
import { type Cause, lastEvent, oneOf, workerName } from "./cause.ts";

/** Why a delivery was completed again, given its events up to and including that completion. */
export function duplicateCause(events: CaseEvent[], breaks: Breaks): Cause {
  const earlier = events.slice(0, -1);
  const again = events.at(-1)!;
  const isArrival = ({ name }: CaseEvent): boolean => name === "arrived" || name === "redelivered";
  // An RPC client completes what a server worked on.
  const worker = again.process.role === "producer" ? lastEvent(earlier, "worked")?.process : again.process;
  const arrival = earlier.findLast((event) => isArrival(event) && event.process === worker);
  const resent = lastEvent(earlier, "resent");
  if (arrival?.name === "redelivered" || (!arrival && !resent)) {
    const done = earlier.filter(({ name, process }) =>
      (name === "worked" || name === "completed") && process.role === "consumer"
    );
    for (const { process, at } of done.reverse()) {
      const taken = earlier.findLast((event) => isArrival(event) && event.process === process && event.at <= at);
      const broke = breaks.next(process, taken?.at ?? at);
      if (!broke || (taken && taken === arrival) || broke.at > (arrival ?? again).at) continue;
      const text = `done by ${workerName(process)}, and its ack had not taken effect when ${broke.told}`;
      return { code: "unacknowledged", text, fault: broke.fault };
    }
    // A queue takes back what a consumer holds when it loses touch with that one's node, or changes its leader.
    const onNodes = done.length > 0 ? breaks.onNodes(done.at(-1)!.at, (arrival ?? again).at) : [];
    if (onNodes.length > 0) {
      return oneOf(onNodes.map((fault) => ({
        code: "unacknowledged",
        text: `done by ${workerName(done.at(-1)!.process)}, and its ack had not taken effect when ${strikeOf(fault)}`,
        fault: breaks.faults.indexOf(fault),
      })));
    }
  }
  const first = resent && lastEvent(earlier.slice(0, earlier.indexOf(resent)), "sent", "resent", "refused");
  if (!first) return { code: "unknown", text: "delivered again, with nothing on record to say why", fault: null };
  const broke = first.name === "refused" ? undefined : breaks.next(first.process, first.at);
  const why = broke ? `which had no answer when ${broke.told}` : "after a refusal by the broker";
  return { code: "resent", text: `sent again by ${workerName(first.process)}, ${why}`, fault: broke?.fault ?? null };
}

export function undrainedCause(left: Case, deliveries: Deliveries, retryQueues: Set<number>): Cause {
  const { faults, collected, workload: { topology: { queues }, consumers } } = deliveries.history;
  const finds = left.events.filter(({ name }) => name === "found");
  const found = finds.find(({ queue }) =>
    retryQueues.has(queue) || consumers.some((group) => queuesReadBy(group).includes(queue))
  );
  if (!found) {
    return {
      code: "unproven",
      text: `of unknown fate: ${unprovenFor(deliveries, left.producer, left.sequence, left.queue)}`,
      fault: null,
    };
  }
  const { queue } = found;
  if (retryQueues.has(queue)) {
    return { code: "waiting", text: `still waiting in the retry queue ${queues[queue].name}`, fault: null };
  }
  const failure = lastEvent(left.events, "requeued", "rejected", "crashed");
  if (collected && collected !== "stuck" && !failure) {
    const why = collected === "late"
      ? "when the drain time was over"
      : "when the consumer had got no further for the drain time";
    return {
      code: "failing",
      text: `still ${
        lastEvent(left.events, "arrived", "redelivered") ? "unacknowledged" : `in ${queues[queue].name}`
      } ${why}`,
      fault: null,
    };
  }
  if (collected) {
    const how = !failure
      ? "behind messages that kept coming back"
      : failure.name === "crashed"
      ? "and kept crashing their consumer"
      : `and kept being ${failure.name}`;
    return { code: "failing", text: `still in ${queues[queue].name}, ${how}`, fault: null };
  }
  const fault = faults.findLastIndex((each) => each.queues.includes(queue) && each.recoveredAt === null);
  const text = `still in the queue, which had no consumer left${fault < 0 ? "" : ` after ${strikeOf(faults[fault])}`}`;
  return { code: "no-consumer", text, fault: fault < 0 ? null : fault };
}

export function strayCause({ kind, producer, sequence }: Stray, { books }: Publishes): Cause {
  const [code, text]: [CauseCode, string] = kind === Kind.foreign
    ? ["foreign", "not of this round"]
    : kind !== Kind.delivery
    ? ["damaged", "damaged on the way"]
    : sequence < (books[producer]?.sent.length ?? 0)
    ? ["misrouted", "delivered from a queue with no binding for the key"]
    : ["never-sent", "never published"];
  return { code, text, fault: null };
}
