import { effectsOf, strikeOf } from "../../../faults/kinds.ts";
import { formatTime } from "../../../metrics/format.ts";
import { limitOf } from "../../../topology/queue-rules.ts";
import { goesWithConsumer } from "../../../topology/topology.ts";
import type { Break } from "../../faults/breaks.ts";
import { laneOf } from "../../reading/producer-book.ts";
import { type Cause, workerName } from "../cause.ts";
import { faultsOnItsQueue } from "./broker.ts";
import { isQueued, type Loss, type Rule } from "./evidence.ts";
import { describeLimit, queuesItMayHaveLeft, whatMayDrop } from "./queue-rules.ts";

/** How long a consumer may take to declare its temporary queue again once it knows that its connection is gone. */
const REBINDING = 2000;

/** Its `x-expires`, if a queue was without a consumer for that long; else null. */
function expiryReached(
  { ledger: { history, publishes: { vanishings } }, since }: Loss,
  position: number,
): number | null {
  const { workload: { topology }, brokerVersion, processes, elapsed } = history;
  const limit = limitOf(topology.queues[position], "x-expires", brokerVersion);
  if (limit === null) return null;
  const lives = processes.filter(({ queue }) => queue === position).sort((a, b) => a.bornAt - b.bornAt);
  let [unreadSince, longest] = [0, 0];
  for (const { bornAt, endedAt } of [...lives, { bornAt: elapsed, endedAt: elapsed }]) {
    longest = Math.max(longest, bornAt - unreadSince);
    unreadSince = Math.max(unreadSince, endedAt ?? elapsed);
  }
  // A queue is declared some time before the load starts.
  const foundGone = history.faults.length === 0 && vanishings.after(position, since) !== undefined;
  return longest > limit || foundGone ? limit : null;
}

/** Whether another process read the message's queue from before the load, and kept its connection until it was sent. */
function isStillRead({ ledger: { history, publishes: { breaks } }, place, since }: Loss, broke: Break): boolean {
  const end = Math.max(since, broke.until);
  return history.processes.some((other) =>
    other !== broke.process && other.queue === place && other.bornAt < 0 && breaks.of(other).every(({ at }) => at > end)
  );
}

function wentWithConsumer(loss: Loss): Cause | undefined {
  const {
    ledger: { deliveries: { tallies }, history: { faults, workload }, publishes: { vanishings } },
    order,
    obligation,
    book,
    since,
    arrival,
  } = loss;
  if (!goesWithConsumer(loss.queue) || !isQueued(loss)) return;
  const broke = order.breaksAt(loss.place).find((each) => {
    const { fault, at, until, process } = each;
    // The tap has seen when a program's queue was back. One that others still read was never gone.
    if (process.program) {
      return since <= vanishings.nextSubscription(loss.place, at) && !isStillRead(loss, each);
    }
    if (fault === null) return since <= until + REBINDING;
    // A consumer that was silent learns only afterwards that the broker has dropped it.
    const back = Math.max(
      faults[fault].recoveredAt ?? Infinity,
      effectsOf(faults[fault]).silences ? until + REBINDING : 0,
    );
    const newest = tallies.get(process)!.at(faults[fault]).newest.get(laneOf(book, obligation.sequence)) ?? -1;
    return since <= back && (arrival || newest < obligation.sequence);
  });
  if (!broke) return;
  const text = `meant for a temporary queue, which went with the connection of ${
    workerName(broke.process, workload)
  } when ${broke.told}`;
  return { code: "temporary-queue", text, fault: broke.fault };
}

function deletedByFault(loss: Loss): Cause | undefined {
  const { ledger: { history: { faults } }, order, obligation, arrival, inOrder, since } = loss;
  const queues = queuesItMayHaveLeft(loss);
  const fault = faults.findIndex((each) =>
    effectsOf(each).deletesQueue && queues.includes(each.queues[0]) && since <= (each.recoveredAt ?? Infinity) &&
    !(inOrder && !arrival && order.overtaken(each, obligation))
  );
  if (fault < 0) return;
  const text = since < faults[fault].at
    ? `queued when ${strikeOf(faults[fault])}`
    : `sent while their queue was gone, after ${strikeOf(faults[fault])}`;
  return { code: "queue-deleted", text, fault };
}

/** Whether a fault had begun to take the message's queue away by that time. */
export function wasQueueGoing(loss: Loss, at: number): boolean {
  return [wentWithConsumer(loss), deletedByFault(loss)]
    .some((cause) => cause && cause.fault !== null && loss.ledger.history.faults[cause.fault].at <= at);
}

/** How messages go with their whole queue. */
export const GONE_QUEUE_RULES: Rule[] = [
  { strength: "implied", test: wentWithConsumer },
  { strength: "implied", test: deletedByFault },
  {
    strength: "implied",
    test(loss) {
      const { ledger: { publishes: { vanishings }, history: { workload } }, since } = loss;
      return queuesItMayHaveLeft(loss).flatMap((queue): Cause | [] => {
        const { at, process, deleted } = vanishings.removalOf(queue, since) ?? {};
        if (at === undefined) return [];
        const text = `meant for ${workload.topology.queues[queue].name}, which ${workerName(process!, workload)} ${
          deleted ? "deleted" : "purged"
        } at ${formatTime(Math.max(0, at))}`;
        return { code: "queue-emptied", text, fault: null };
      });
    },
  },
  {
    strength: "implied",
    test(loss) {
      const { ledger: { history: { faults }, publishes: { vanishings } }, queue: { name, durable }, place, since } =
        loss;
      const gone = isQueued(loss) && durable ? vanishings.after(place, since) : undefined;
      if (!gone || vanishings.removalOf(place, since)) return;
      if (whatMayDrop(loss, place).length > 0 || expiryReached(loss, place) !== null) return;
      const suspects = faultsOnItsQueue(loss).flatMap(({ fault }) => faults[fault!].at <= gone.at ? fault! : []);
      const fault = suspects.length === 1 ? suspects[0] : null;
      const after = fault === null ? "" : `, after ${strikeOf(faults[fault])}`;
      const how = gone.lostLog ? "came back without its log" : `was found gone at ${formatTime(gone.at)}`;
      return {
        code: "queue-vanished",
        text: `meant for the durable queue "${name}", which ${how}${after}`,
        fault,
        suspects,
      };
    },
  },
  {
    strength: "possible",
    test: (loss) =>
      queuesItMayHaveLeft(loss).flatMap((queue): Cause | [] => {
        const limit = expiryReached(loss, queue);
        if (limit === null) return [];
        const text = `meant for ${
          loss.ledger.history.workload.topology.queues[queue].name
        }, which the broker deleted by its ${
          describeLimit(loss, queue, "x-expires", limit)
        }: only a consumer or a new declaration keeps such a queue, and publishing does not`;
        return { code: "queue-expired", text, fault: null };
      }),
  },
];
