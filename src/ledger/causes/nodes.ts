import { effectsOf, interrupts, strikeOf } from "../../faults/kinds.ts";
import { type FaultFacts, type History, isPartial } from "../../history/history.ts";
import type { CauseCode } from "../../result/stories.ts";
import { isMirrored } from "../../topology/queue-rules.ts";
import type { Queue } from "../../topology/topology.ts";
import { stores } from "../../workload/safety.ts";
import type { ProducerGroup } from "../../workload/workload.ts";
import type { Cause } from "./cause.ts";

/** A lost delivery, as far as a fault on a node bears on it. */
export interface AtRest {
  /** The queue where, and the time when, it was last known to exist. */
  place: number;
  since: number;
  /** When it was last published, if no consumer ever saw it. */
  unseenSince: number | null;
  group: ProducerGroup;
}

/** Why a message did not outlast the end of a node that had it. `told` is the fault, as a clause. */
export function endedWithNode(queue: Queue, group: ProducerGroup, told: string): Omit<Cause, "fault"> {
  const [code, state]: [CauseCode, string] = !queue.durable
    ? ["transient-queue", "in a transient queue when"]
    : !stores(queue, group)
    ? ["transient-message", "not persistent, and in the broker when"]
    : !group.confirm
    ? ["unconfirmed", "sent without confirms, and not delivered before"]
    : ["not-recovered", "confirmed, persistent and in a durable queue, and did not come back after"];
  return { code, text: `${state} ${told}` };
}

/** Whether two nodes led the first queue at once, at some time during this fault. */
function split({ nodes }: History, { at, recoveredAt }: FaultFacts): boolean {
  const leadersAt = (time: number): number =>
    nodes.filter(({ states }) => states.findLast(({ from }) => from <= time)?.leader).length;
  return nodes.some(({ states }) =>
    states.some(({ from }) => from >= at && from <= (recoveredAt ?? Infinity) && leadersAt(from) > 1)
  );
}

/** The ways in which faults on single nodes of a cluster, and users' commands, can have lost a message. */
export class NodeCauses {
  readonly #faults: { fault: FaultFacts; position: number; told: string; split: boolean }[];

  constructor(readonly history: History) {
    this.#faults = history.faults.flatMap((fault, position) =>
      isPartial(fault) && interrupts(fault)
        ? { fault, position, told: strikeOf(fault), split: split(history, fault) }
        : []
    );
  }

  /** `overtaken` tells whether it had left the queue before a fault struck. */
  of({ place, since, unseenSince, group }: AtRest, overtaken: (fault: FaultFacts) => boolean): Cause[] {
    const { workload, brokerVersion, nodes } = this.history;
    const queue = workload.topology.queues[place];
    const mirrored = isMirrored(queue, brokerVersion);
    const alone = queue.type === "classic" && !mirrored && nodes.length > 0;
    return this.#faults.flatMap(({ fault, position, told, split }): Cause[] => {
      const { held, at, downAt, recoveredAt } = fault;
      if (since > (recoveredAt ?? Infinity) || (held && !held.copies.includes(place)) || overtaken(fault)) return [];
      if (mirrored && split) {
        return [{
          code: "split-brain",
          text: `on the side whose queue was thrown away after ${told}`,
          fault: position,
        }];
      }
      if (alone && held && unseenSince !== null && unseenSince > at && !group.mandatory) {
        const text = `sent, without mandatory, while the one node of their queue was away after ${
          strikeOf(fault, "it")
        }`;
        return [{ code: "node-down", text, fault: position }];
      }
      if (!effectsOf(fault).endsProcess) return [];
      if (since <= downAt) return [{ ...endedWithNode(queue, group, told), fault: position }];
      return [{ code: "not-recovered", text: `sent before the broker had got over it when ${told}`, fault: position }];
    });
  }
}
