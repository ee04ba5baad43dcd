import { crc32 } from "node:zlib";
import type { Message } from "../../amqp/message.ts";
import { Journey } from "../../topology/journey.ts";
import type { Envelope } from "../../topology/router.ts";
import type { Declarations } from "../declarations.ts";
import type { Publish } from "../events.ts";

/**
 * Tells which request a message comes from, though it carries no id. Requests go one at a time, so what is published
 * belongs to the last, or to the message that the program has in hand. A delivery is then known by its body.
 */
export class RequestTrail {
  /** The key of the last request; null before the first. */
  #current: number | null = null;
  #first: number | null = null;
  /** The names of the requests to dependencies that an API has been seen to make before any delivery to it. */
  readonly beforeDelivery = new Set<string>();
  /** By the checksum of a body: the request for which that was last published, and whether before any fault on it. */
  readonly #published = new Map<number, { key: number; predatesHarm: boolean }>();

  constructor(readonly declarations: Declarations) {}

  get current(): number | null {
    return this.#current;
  }

  noteRequest(key: number): void {
    this.#current = key;
    this.#first ??= key;
  }

  notePublish({ content }: Message, key: number, predatesHarm: boolean): void {
    const checksum = crc32(content);
    if (this.#published.get(checksum)?.key !== key) this.#published.set(checksum, { key, predatesHarm });
  }

  predatesHarm({ content }: Message): boolean {
    return this.#published.get(crc32(content))?.predatesHarm ?? false;
  }

  /** Null for a delivery before the first request. */
  keyOf({ content }: Message): number | null {
    return this.#published.get(crc32(content))?.key ?? this.current;
  }

  /** How many deliveries a publish calls for at once. Null if it reaches none of the round's queues, as a heartbeat. */
  deliveriesOf(envelope: Envelope): number | null {
    const { router, learned: { reads } } = this.declarations;
    const journey = new Journey(router, envelope);
    const names = journey.queues.map((queue) => router.topology.queues[queue].name);
    if (names.length === 0 && !journey.pluginExchange(router)) return null;
    return names.filter((name) => reads.some((own) => own.includes(name))).length;
  }

  /** Learns which unread queues a publish reaches, if it is for the first request. After a fault, it may be a retry. */
  noteDestinations({ envelope, message: { properties: { expiration } } }: Publish): void {
    const { router, router: { topology: { queues } }, learned } = this.declarations;
    if (this.#current !== this.#first) return;
    const read = new Set(queues.keys().filter((queue) => learned.reads.flat().includes(queues[queue].name)));
    const journey = new Journey(router, envelope);
    for (const position of journey.queues.filter((queue) => !read.has(queue))) {
      const [queue, goesOn] = [queues[position].name, journey.leadingTo(read).has(position)];
      const others = learned.destinations?.filter((known) => known.queue !== queue) ?? [];
      learned.destinations = [...others, { queue, goesOn, ...expiration && { expiration: Number(expiration) } }];
    }
  }
}
