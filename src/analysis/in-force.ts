import { effectsOf, isOnBroker } from "../faults/kinds.ts";
import { counted, formatTime, listed } from "../metrics/format.ts";
import type { BrokerInfo } from "../result/schema.ts";
import { packingOf } from "../scenario/packing.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import type { Settings } from "../scenario/schema/schema.ts";
import { quote, shorten } from "../support/text.ts";
import { isVersion, NEWEST_SERIES } from "../support/versions.ts";
import { STORAGE_HINTS } from "../topology/queue-arguments.ts";
import {
  DEAD_LETTER_RETRY,
  deadLettersSafely,
  DEFAULT_DELIVERY_LIMIT,
  deliveryLimit,
  ignoredArguments,
  pluginArguments,
  priorityLevels,
  ruleOf,
} from "../topology/queue-rules.ts";
import { isPluginExchange, type Queue } from "../topology/topology.ts";
import { protocolNotes } from "./protocol-notes.ts";
import { oracleOf } from "../workload/oracle.ts";
import { workloadOf } from "../workload/patterns.ts";
import { stores } from "../workload/safety.ts";
import { type ConsumerGroup, harmsBroker, hasPrograms, type Workload } from "../workload/workload.ts";

/** Whether a version's series no longer gets public fixes. Only the newest series does, so far as is known here. */
export function isOutOfSupport(version: string): boolean {
  return isVersion(version, `<${NEWEST_SERIES}`);
}

type Note = [applies: boolean, sentence: string];

/** RabbitMQ's default `net_ticktime`, in seconds. */
const NET_TICKTIME = 60;

function clusterNotes(workload: Workload, { kind, nodes, version }: BrokerInfo): Note[] {
  const { faults, broker: { config = {} } } = workload;
  const tick = Number(config.net_ticktime ?? NET_TICKTIME) * 1000;
  const brief = faults.some((fault) =>
    effectsOf(fault).isolates && fault.downtime !== "forever" && fault.downtime < tick
  );
  return [
    [
      nodes > 1 && kind !== "external",
      `The ${nodes} nodes share this machine's cores and disk, so rates say little about a cluster of ${nodes} machines.`,
    ],
    [
      brief,
      `A partition shorter than net_ticktime (${
        formatTime(tick)
      }) is noticed only by quorum queues. It holds classic ` +
      "queues up, and does not test cluster_partition_handling.",
    ],
    [
      "cluster_partition_handling" in config && isVersion(version, ">=4.3"),
      "This version ignores cluster_partition_handling.",
    ],
    [
      faults.some(({ to }) => to !== undefined),
      `Every round starts on a new broker of RabbitMQ ${version}. What this report says of a queue's rules is for that version.`,
    ],
    [
      harmsBroker(workload, "losesUnsynced"),
      "The power cut drops what was not synced, on a disk that keeps every sync. A real disk may lose more.",
    ],
  ];
}

function packingNote(settings: Settings): Note {
  const { automatic, ...packing } = packingOf(settings);
  const sides = (["producer", "consumer"] as const).flatMap((role) => {
    const most = Math.max(0, ...packing[`${role}s`].map(({ clients, perProcess }) => Math.min(clients, perProcess)));
    return most > 1 ? counted(most, role) : [];
  });
  const who = automatic ? `With over ${LIMITS.processes} clients, Harrier packed them: a` : "A";
  return [
    sides.length > 0,
    `${who} process has up to ${sides.join(" or ")}, each on its own connection. A kill, stop or freeze hits them all.`,
  ];
}

function queueNotes(queue: Queue, workload: Workload, { version }: BrokerInfo): Note[] {
  const { producers, faults, custom } = workload;
  const quorum = queue.type === "quorum";
  const plugins = pluginArguments(queue);
  const hints = ignoredArguments(queue, version).filter((name) => STORAGE_HINTS.test(name.replace(/^(x-)?/, "x-")));
  const restarts = harmsBroker(workload, "endsProcess");
  return [
    [custom && hints.length > 0, `This version has no use for ${listed(hints)}.`],
    [
      restarts && deadLettersSafely(queue),
      `This broker tries an unconfirmed dead letter again after ${
        formatTime(DEAD_LETTER_RETRY.private)
      }, where RabbitMQ's default is ${formatTime(DEAD_LETTER_RETRY.default)}.`,
    ],
    [restarts && queue.type === "stream", "A stream confirms without an fsync."],
    [
      quorum && producers.some(({ persistent }) => !persistent),
      "A quorum queue writes every message to disk, transient ones too.",
    ],
    [
      faults.length > 0 && !("x-delivery-limit" in queue.arguments) && deliveryLimit(queue, version) !== null,
      `A quorum queue on RabbitMQ 4 drops a message after ${DEFAULT_DELIVERY_LIMIT + 1} failed deliveries. ` +
      "A consumer's crash counts as one for each message that the consumer held.",
    ],
    [queue.temporary, "A temporary queue is never durable: it goes with its consumer's connection."],
    [
      producers.some(({ persistent }) => persistent) && !queue.durable && !queue.temporary,
      "Persistent messages in a transient queue are not kept over a restart.",
    ],
    [
      plugins.length > 0,
      `RabbitMQ itself does not know ${listed(plugins)}. Unless a plugin does, such an argument has no effect.`,
    ],
  ];
}

/** What each queue does with the priorities that are published to it. */
function priorityNotes(workload: Workload, { version }: BrokerInfo): Note[] {
  const { producers, topology, custom } = workload;
  const sent = new Map<number, Set<number>>();
  for (const group of producers.some(({ message }) => message.priority !== undefined) ? producers : []) {
    for (const queue of new Set(oracleOf(workload).journeysOf(group).flatMap(({ queues }) => queues))) {
      sent.set(queue, new Set([...sent.get(queue) ?? [], ...[group.message.priority ?? 0].flat()]));
    }
  }
  const effects = [...sent].flatMap(([position, priorities]) => {
    const queue = topology.queues[position];
    const levels = priorityLevels(queue, version);
    const effect = queue.type === "classic" && levels > 1 && Math.max(...priorities) >= levels
      ? `A priority above x-max-priority counts as ${levels - 1} in QUEUE.`
      : priorities.size > 1 && levels === 1
      ? `Priorities have no effect in QUEUE${queue.type === "classic" ? ", for want of x-max-priority" : ""}.`
      : priorities.size > 1 && queue.type === "quorum" && levels === 2 &&
        "There are only two priorities in QUEUE: up to 4, and above 4. Two high ones are served for each low one.";
    return effect ? [{ effect, queue }] : [];
  });
  return [...Map.groupBy(effects, ({ effect }) => effect)].map(([effect, alike]) => {
    const names = custom ? ` ${shorten(listed(alike.map(({ queue }) => quote(queue.name))), 200)}` : "";
    return [true, effect.replace("QUEUE", () => `the ${alike.length > 1 ? "queues" : "queue"}${names}`)];
  });
}

/** Said only where Harrier itself kills the broker, and cuts no power. */
function powerNote(workload: Workload, queues: Queue[], { version }: BrokerInfo): Note {
  const isKill = (fault: Workload["faults"][number]): boolean =>
    isOnBroker(fault) && effectsOf(fault).abrupt && effectsOf(fault).endsProcess && !effectsOf(fault).opaque;
  const unsynced = isVersion(version, ">=4.0") && queues.some(({ type }) => type === "classic");
  return [
    workload.faults.some(isKill) && !harmsBroker(workload, "losesUnsynced"),
    "A kill of the broker shows nothing about power loss, since all that the broker has handed to the operating " +
    `system survives a kill.${unsynced ? " A classic queue on RabbitMQ 4 confirms without an fsync." : ""}`,
  ];
}

function consumerNotes(group: ConsumerGroup, { topology, producers }: Workload): Note[] {
  const { ack, prefetch, ackEvery, start, client } = group;
  const queue = topology.queues[group.queue];
  if (client.kind === "program") {
    return [[
      true,
      "The consumer is your own program, so it decides acknowledgement, prefetch and work, not the scenario.",
    ]];
  }
  return [
    [!ack && prefetch !== "unlimited", "Prefetch has no effect under noAck: the broker sends without limit."],
    [!ack && ackEvery > 1, "ackEvery has no effect under noAck."],
    [
      !ack && queue.type === "classic" && start === "first" && producers.some((each) => stores(queue, each)),
      "A persistent message that goes straight to a waiting noAck consumer is never written, so its cost is not seen.",
    ],
    [
      ack && queue.type === "quorum" && prefetch === "unlimited" && group.protocol !== "amqp-1.0",
      "A quorum queue turns unlimited prefetch into 2,000.",
    ],
  ];
}

/** What was really in force, where the broker or another setting overrides what the scenario says. */
export function inForce(settings: Settings, broker: BrokerInfo): string[] {
  const workload = workloadOf(settings);
  if (workload.api) {
    return [
      "Harrier sent HTTP requests, one at a time, and each counts as one message here. A request is completed if it has all of the scenario's effects, or if it was not accepted and has none, not even a delivered event. It is lost if it lacks some, and duplicated if it has one more than once.",
    ];
  }
  const { config = {} } = settings.broker;
  const queues = oracleOf(workload).reachedQueues;
  const leftOut = workload.topology.exchanges.filter(isPluginExchange).map(({ name }) => name);
  const timesOut = "consumer_timeout" in config ||
    queues.some((queue) => ruleOf(queue, "x-consumer-timeout") !== undefined);
  const notes: Note[] = [
    ...workload.consumers.flatMap((group) => consumerNotes(group, workload)),
    ...protocolNotes(workload).map((note): Note => [true, note]),
    [
      hasPrograms(workload.producers),
      "The publisher is your own program, so it decides the rate, the messages and the confirms, not the scenario.",
    ],
    [
      workload.verify !== undefined,
      "What was completed, lost and duplicated comes from the effects that verify printed.",
    ],
    [
      workload.effects !== undefined,
      "A message counts as completed only if it changed the dependencies as the scenario's effects say, and as duplicated if it changed them more.",
    ],
    ...queues.flatMap((queue) => queueNotes(queue, workload, broker)),
    ...priorityNotes(workload, broker),
    powerNote(workload, queues, broker),
    ...clusterNotes(workload, broker),
    packingNote(settings),
    [
      leftOut.length > 0,
      `${counted(leftOut.length, "exchange")} of a plugin's type, on no message's path, ${
        leftOut.length === 1 ? "was" : "were"
      } not declared.`,
    ],
    [
      timesOut && !("channel_tick_interval" in config) && isVersion(broker.version, "<4.3"),
      "The broker looks for consumer timeouts once a minute, so a shorter round meets none. broker.config.channel_tick_interval sets that, in milliseconds.",
    ],
    [
      workload.rpc === null && workload.producers.some(({ resend, confirm }) => resend && !confirm),
      "Resend has no effect without confirms: the producer cannot tell what to send again.",
    ],
    [
      isOutOfSupport(broker.version),
      `RabbitMQ ${broker.version} is of a series that is out of community support. Versions differ in speed and in ` +
      "what a crash loses, so test the one that you run.",
    ],
  ];
  return [...new Set(notes.filter(([applies]) => applies).map(([, sentence]) => sentence))];
}
