import type { Round } from "../result/schema.ts";
import type { Topology } from "../topology/topology.ts";

/** When workers found queues gone. */
export class Vanishings {
  /** By queue, in no order. */
  readonly #times = new Map<number, number[]>();

  note(queue: number, at: number): void {
    this.#times.set(queue, [...this.#times.get(queue) ?? [], at]);
  }

  /** The first time, from `since` on, that this queue was found gone. */
  after(queue: number, since: number): number | undefined {
    return this.#times.get(queue)?.filter((at) => at >= since).sort((a, b) => a - b)[0];
  }

  /** As they are saved. A queue that deletes itself is meant to go. */
  records({ queues }: Topology): Round["conditions"]["vanished"] {
    return [...this.#times.keys()].filter((queue) => !queues[queue].autoDelete).map((queue) => (
      { queue: queues[queue].name, durable: queues[queue].durable, at: this.after(queue, -Infinity)! }
    ));
  }
}
