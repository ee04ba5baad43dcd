import { isOnBroker } from "../../faults/kinds.ts";
import { keyOf } from "../../history/identity.ts";
import type { Breaks } from "../breaks.ts";
import type { Case } from "../cases.ts";
import type { Deliveries } from "../deliveries.ts";
import { NO_QUEUE } from "../transcribe.ts";
import { type Cause, lastEvent, oneOf, workerName } from "./cause.ts";
import { duplicateCause } from "./other.ts";

/** Why a delivery was lost that a user's program reported as sent, acknowledged or published again. */
export function lossAtProgram(lost: Case, deliveries: Deliveries): Cause | undefined {
  const { history: { workload, faults }, publishes: { books, breaks }, hands } = deliveries;
  const { events, producer, sequence, queue } = lost;
  const last = lastEvent(
    events,
    "sent",
    "resent",
    "reported",
    "dropped",
    "arrived",
    "redelivered",
    "acked",
    "forwarded",
    "rejected",
  );
  if (!last?.process.program) return;
  const who = workerName(last.process);
  if (last.process.role === "producer") {
    if (last.name === "dropped") {
      const broke = breaks.next(last.process, last.at);
      return {
        code: "never-published",
        text: `reported as sent by ${who}, and still on the way when ${broke?.told ?? "it was cut off"}`,
        fault: broke?.fault ?? null,
      };
    }
    if (last.name === "reported") {
      const broke = breaks.of(last.process).find(({ at, until, fault }) =>
        fault !== null && last.at >= at - NEAR && last.at <= (faults[fault].recoveredAt ?? until) + NEAR
      );
      return {
        code: "never-published",
        text: `reported as sent by ${who}, and never reached the broker${broke ? `; ${broke.told}` : ""}`,
        fault: broke?.fault ?? null,
      };
    }
    if (workload.topology.queues[queue].name !== NO_QUEUE) return;
    return { code: "unroutable", text: `reported as sent by ${who}, and routed to no queue`, fault: null };
  }
  if (last.name !== "acked" && last.name !== "forwarded") return;
  const outcome = workload.verify ? "had no effect" : "never reported done";
  const holder = hands.lastHolder(keyOf(producer, books[producer].routes.delivery(queue, sequence)));
  const end = holder && breaks.of(holder).findLast(({ until }) => until >= last.at);
  if (end) {
    const how = holder.program!.autoAck
      ? `held by ${who}, without acks,`
      : `acknowledged by ${who} before its work was done,`;
    return {
      code: holder.program!.autoAck ? "held-without-acks" : "early-ack",
      text: `${how} ${holder.program!.autoAck ? "when" : "and"} ${end.told}`,
      fault: end.fault,
    };
  }
  if (lastEvent(events, "arrived", "redelivered", "forwarded")!.name === "forwarded") {
    const suspects = faults.flatMap((fault, position) => isOnBroker(fault) && fault.downAt >= last.at ? position : []);
    return {
      code: "forwarded",
      text: `published again by ${who}, ${
        workload.verify ? "had no effect" : "not reported done"
      }, and found in no queue`,
      fault: null,
      suspects,
    };
  }
  return { code: "unreported", text: `acknowledged by ${who}, which went on, and ${outcome}`, fault: null };
}

/** A report is put down to a fault that came within so many milliseconds of it. */
const NEAR = 1000;

/** Why `verify` printed a message more than once. */
export function repeatedEffect({ events }: Case, breaks: Breaks): Cause {
  const arrivals = events.filter(({ name }) => name === "arrived" || name === "redelivered");
  const candidates = arrivals.slice(1).flatMap((again, position): Cause[] => {
    const { process, at } = arrivals[position];
    const broke = breaks.next(process, at);
    if (again.name === "redelivered" && broke && broke.at <= again.at) {
      const text = `handled by ${
        workerName(process)
      }, whose ack had not taken effect when ${broke.told}, and handled again`;
      return [{ code: "unacknowledged", text, fault: broke.fault }];
    }
    const resent = again.name === "arrived" && lastEvent(events, "resent");
    return resent
      ? [
        duplicateCause([
          ...events.filter((each) => each.at <= resent.at && each.process.role === "producer"),
          again,
        ], breaks),
      ]
      : [];
  });
  if (candidates.length > 0) return oneOf([...new Map(candidates.map((cause) => [cause.text, cause])).values()]);
  return {
    code: "effect-twice",
    text: arrivals.length > 1
      ? "tried again, and had an effect each time"
      : "delivered once, and had more than one effect",
    fault: null,
  };
}

/** Why a delivery is undrained that a user's program had; undefined if none of its doing is why. */
export function undrainedAtProgram(
  { events, producer, sequence, queue }: Case,
  { publishes, hands }: Deliveries,
): Cause | undefined {
  const found = lastEvent(events, "found");
  const done = lastEvent(events, "completed");
  if (found && done) {
    return {
      code: "never-acked",
      text: `reported done by ${workerName(done.process)}, and never acknowledged`,
      fault: null,
    };
  }
  const holder = hands.lastHolder(keyOf(producer, publishes.books[producer].routes.delivery(queue, sequence)));
  if (found || !holder?.program?.cutShort) return;
  return {
    code: "in-hand",
    text: `acknowledged by ${workerName(holder)}, which may still have been at work on them when Harrier stopped it`,
    fault: null,
  };
}
