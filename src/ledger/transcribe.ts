import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { History, ProcessFacts } from "../history/history.ts";
import { formatId, identityOf, keyOf, keyOfText } from "../history/identity.ts";
import { Flag, journalPath, JournalReader, JournalWriter, Kind } from "../history/journal.ts";
import { counted } from "../metrics/format.ts";
import { broken } from "../support/errors.ts";
import { sum } from "../support/sum.ts";
import { printable, quote } from "../support/text.ts";
import { Journey } from "../topology/journey.ts";
import { Router } from "../topology/router.ts";
import type { Queue } from "../topology/topology.ts";
import { groupOf, membersOf, type ProducerGroup } from "../workload/workload.ts";

/** Where a message is expected that a user's publisher reported as sent, and that went to no queue. */
export const NO_QUEUE = "(no queue)";

const RECORDS_BETWEEN_PAUSES = 1 << 16;

function* recordsOf(
  { folder }: History,
  process: ProcessFacts,
  visit: (record: JournalReader) => void,
): Generator<void> {
  const record = new JournalReader(journalPath(folder, process));
  for (let count = 1; record.next(); count++) {
    visit(record);
    if (count % RECORDS_BETWEEN_PAUSES === 0) yield;
  }
}

/** What the publishers' journals say, as a whole. */
interface Survey {
  /** By key: the envelope of its first publish. */
  published: Map<number, number>;
  /** The keys that count as reported. */
  reported: Set<number>;
}

/** Refuses a round in which reports and publishes cannot be matched, which would all pass for lost. */
function checkMatched(
  { processes, sent, workload: { producers: [{ id }] } }: History,
  { published, reported }: Survey,
): void {
  const publishes = sum(processes.map(({ role, program }) => role === "producer" ? program!.publishes : 0));
  if (reported.size === 0 && sent!.ids.size === 0) {
    throw broken(
      `The publisher published ${counted(publishes, "message")}, and never reported any as sent.`,
      'It must print "sent " and the id on standard output, when it regards a message as safely sent.',
    );
  }
  if (!reported.isDisjointFrom(published) || (publishes === 1 && published.size === 1)) return;
  throw broken(
    `The publisher reported ${quote(sent!.ids.values().next().value)} as sent, but none of the ${
      counted(publishes, "message")
    } that it published has an id that it reported in ${id}.`,
    publishes === 0 ? "It must connect to AMQP_URL." : "Set producers.id to messageId, header.NAME or body.FIELD.",
  );
}

function* survey(history: History, publishers: ProcessFacts[]): Generator<void, Survey> {
  const published = new Map<number, number>();
  const [strict, loose] = [new Set<number>(), new Set<number>()];
  const interrupted = new Set<number>();
  for (const process of publishers) {
    const sinceLastPublish: number[] = [];
    yield* recordsOf(history, process, ({ kind, flags, producer, sequence, extra }) => {
      const key = keyOf(producer, sequence);
      if (kind === Kind.reported) {
        (flags & Flag.loose ? loose : strict).add(key);
        sinceLastPublish.push(key);
      } else if (kind === Kind.published) {
        if (!published.has(key)) published.set(key, extra);
        sinceLastPublish.length = 0;
      }
    });
    if (process.program!.cutShort) sinceLastPublish.forEach((key) => interrupted.add(key));
  }
  // Beside lines that are nothing but reports, "sent 5 messages" is none. And what Harrier's own stop cut off is no loss.
  const counts = (key: number): boolean =>
    published.has(key) || ((strict.has(key) || strict.size === 0) && !interrupted.has(key));
  return { published, reported: new Set(strict.union(loose).values().filter(counts)) };
}

/**
 * Rewrites the history of a round with a user's publishers, whose journals have the hashes of its ids, as one with
 * numbered messages. Only those that were reported as sent are kept.
 */
export function* transcribe(history: History): Generator<void, History> {
  const { workload, processes, sent } = history;
  const publishers = processes.filter(({ role }) => role === "producer");
  const found = yield* survey(history, publishers);
  checkMatched(history, found);
  const { published, reported } = found;

  const nowhere: Queue = { name: NO_QUEUE, type: "classic", durable: true, temporary: false, arguments: {} };
  const router = new Router(workload.topology);
  const envelopes = [...sent!.envelopes, { exchange: "", key: NO_QUEUE, headers: {} }];
  const journeys = sent!.envelopes.map((envelope) => new Journey(router, envelope));
  const plugin = journeys.map((journey) => journey.pluginExchange(router)).find(Boolean);
  if (plugin) {
    throw broken(
      printable(`The publisher's messages reach the exchange ${plugin.name}, whose routing Harrier cannot foresee.`),
    );
  }
  const routed = (envelope: number): number => journeys[envelope]?.queues.length > 0 ? envelope : envelopes.length - 1;
  // One that was never seen went the way of all the others, if they all went one way.
  const usual = new Set(journeys.map(({ queues }) => `${queues}`)).size === 1 ? 0 : -1;

  const folder = join(history.folder, "transcribed");
  const ids = membersOf(workload.producers).map((): string[] => []);
  const script = ids.map((): number[] => []);
  const names = new Map<number, number>();
  mkdirSync(folder);
  for (const process of [...publishers, ...processes.filter(({ role }) => role !== "producer")]) {
    const journal = new JournalWriter(journalPath(folder, process));
    const { index, role } = process;
    yield* recordsOf(history, process, ({ kind, flags, producer, sequence, time, extra, queue, origin }) => {
      const key = keyOf(producer, sequence);
      const write = (kind: number, extra: number): void => {
        const name = identityOf(names.get(key) ?? 0);
        journal.append(kind, flags, name.producer, name.sequence, time, extra, queue, origin);
      };
      if (kind === Kind.disconnected || kind === Kind.offset || kind === Kind.vanished) {
        return journal.append(kind, flags, producer, sequence, time, extra, queue);
      }
      const isFirst = role === "producer" && reported.has(key) && !names.has(key) &&
        kind === (published.has(key) ? Kind.published : Kind.reported);
      if (isFirst) {
        names.set(key, keyOf(index, ids[index].push(sent!.ids.get(key)!) - 1));
        script[index].push(routed(published.get(key) ?? usual));
        write(Kind.published, 1);
        if (kind === Kind.reported) write(Kind.reported, 1);
      } else if (role === "producer") {
        // Only its first producer's confirms can be read in order.
        const mine = identityOf(names.get(key) ?? 0).producer === index;
        if (names.has(key) && kind !== Kind.reported && (mine || kind === Kind.published)) {
          write(kind === Kind.published ? Kind.resent : kind, 1);
        }
      } else if (names.has(key) && kind !== Kind.foreign) write(kind, extra);
      else if (
        !published.has(key) &&
        (kind === Kind.foreign || (kind === Kind.delivery && flags & Flag.completed && !(flags & Flag.loose)))
      ) {
        write(Kind.foreign, 0);
      }
    });
    journal.close();
  }

  const stopped = history.publishedAt >= (workload.duration ?? Infinity);
  const producers = workload.producers.map((group): ProducerGroup => {
    const lives = publishers.filter(({ index }) => groupOf(workload.producers, index) === group).map(({ program }) =>
      program!
    );
    const all = (key: "publishes" | "unconfirmed" | "transient"): number => sum(lives.map((life) => life[key]));
    return {
      ...group,
      confirm: all("unconfirmed") < all("publishes"),
      persistent: all("transient") === 0,
      script: { envelopes, byProducer: script.slice(group.first, group.first + group.count) },
    };
  });
  const effects = history.effects && new Map([...history.effects].flatMap(([id, count]): [string, number][] => {
    const key = keyOfText(id);
    const { producer, sequence } = identityOf(names.get(key) ?? 0);
    return names.has(key)
      ? [[formatId(history.token, producer, sequence), count]]
      : published.has(key)
      ? []
      : [[id, count]];
  }));
  return {
    ...{ ...history, folder, ids, effects },
    unproven: [...history.unproven, null],
    workload: {
      ...{ ...workload, producers },
      topology: { ...workload.topology, queues: [...workload.topology.queues, nowhere] },
      // Rates are taken over the time for which it published.
      duration: stopped ? workload.duration : undefined,
    },
  };
}
