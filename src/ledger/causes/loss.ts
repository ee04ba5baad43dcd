import { effectsOf, isOnBroker, strikeOf } from "../../faults/kinds.ts";
import { type FaultFacts, hits, isPartial } from "../../history/history.ts";
import { counted, formatTime } from "../../metrics/format.ts";
import type { CauseCode } from "../../result/stories.ts";
import type { Journey } from "../../topology/journey.ts";
import { deadLettersSafely, deliveryLimit, dropsHead } from "../../topology/queue-rules.ts";
import { stores } from "../../workload/safety.ts";
import { type ConsumerGroup, membersOf } from "../../workload/workload.ts";
import type { Breaks } from "../breaks.ts";
import type { Case, CaseEvent } from "../cases.ts";
import type { Deliveries } from "../deliveries.ts";
import { laneOf, type ProducerBook } from "../publishes.ts";
import { type Cause, lastEvent, oneOf, workerName } from "./cause.ts";
import { deadEnd } from "./dead-letters.ts";
import { endedWithNode, NodeCauses } from "./nodes.ts";
import { lossAtProgram } from "./programs.ts";
import { mayExpire, rulesThatMayAct } from "./rules.ts";
import { Whereabouts } from "./whereabouts.ts";

/** For how long the broker may go on sending to a consumer that is dead, in milliseconds. */
const UNNOTICED = 500;
/** How long a consumer may take to declare its temporary queue again, or a stream to come back, which no fault records. */
const REBINDING = 2000;

/** A lost delivery, with the events that matter most. */
interface Loss extends Case {
  book: ProducerBook;
  sent: CaseEvent;
  arrival: CaseEvent | undefined;
  /** When, and in which queue, it was last known to exist. */
  since: number;
  place: number;
  journey: Journey;
}

/** Finds why deliveries were lost. It names a cause only where the history leaves no other. */
export class LossCauses {
  readonly #whereabouts: Whereabouts;
  readonly #nodes: NodeCauses;
  readonly #consumers: readonly ConsumerGroup[];
  readonly #restarts: { fault: FaultFacts; position: number; told: string }[];

  constructor(readonly deliveries: Deliveries) {
    const { workload, faults } = deliveries.history;
    this.#whereabouts = new Whereabouts(deliveries);
    this.#nodes = new NodeCauses(deliveries.history);
    this.#consumers = membersOf(workload.consumers);
    this.#restarts = faults.map((fault, position) => ({ fault, position, told: strikeOf(fault) }))
      .filter(({ fault }) => isOnBroker(fault) && effectsOf(fault).endsProcess);
  }

  of(lost: Case): Cause {
    const { events } = lost;
    const sent = lastEvent(events, "sent", "resent")!;
    const arrival = lastEvent(events, "arrived", "redelivered");
    const book = this.deliveries.publishes.books[lost.producer];
    const loss = {
      ...{ ...lost, book, sent, arrival },
      since: Math.max(sent.at, arrival?.at ?? -Infinity),
      place: arrival?.queue ?? lost.queue,
      journey: book.routes.journeyOf(lost.sequence),
    };
    if (lastEvent(events, "damaged")) return { code: "damaged", text: "damaged on the way", fault: null };
    if (!arrival && lastEvent(events, "sent", "resent", "returned")!.name === "returned") {
      return { code: "returned", text: "returned by the broker, which had no route for them just then", fault: null };
    }
    return lossAtProgram(lost, this.deliveries) ?? this.#reply(loss) ?? this.#held(loss) ?? this.#neverAccepted(loss) ??
      this.#temporary(loss) ??
      this.#thrownOut(loss) ?? oneOf(this.#candidates(loss));
  }

  get #breaks(): Breaks {
    return this.deliveries.publishes.breaks;
  }

  #reply({ events, sent, producer }: Loss): Cause | undefined {
    const worked = lastEvent(events, "worked");
    if (!worked) return;
    const { processes, workload: { rpc } } = this.deliveries.history;
    const direct = rpc!.replyQueues.length === 0;
    const client = processes.filter(({ role, index }) => role === "producer" && index === producer)
      .map((process) => this.#breaks.next(process, direct ? sent.at : worked.at));
    const server = this.#breaks.next(worked.process, worked.at);
    const unsafe = server && !this.#consumers[worked.process.index].ack && server.at < worked.at + UNNOTICED;
    const [first] = [...client, unsafe ? server : undefined].filter((each) => each !== undefined)
      .sort((a, b) => a.at - b.at);
    if (!first) return oneOf([]);
    const text = `answered, but the reply was not yet past ${workerName(first.process)} when ${first.told}`;
    return { code: "reply-lost", text, fault: first.fault };
  }

  #held({ arrival }: Loss): Cause | undefined {
    if (!arrival || this.#consumers[arrival.process.index].ack) return;
    // It works on through the loss of a connection, so only its own end can take the message.
    const { faults } = this.deliveries.history;
    const end = this.#breaks.of(arrival.process)
      .find(({ fault, crash }) =>
        crash || (fault !== null && hits(faults[fault], arrival.process) && effectsOf(faults[fault]).endsProcess)
      );
    if (!end) return oneOf([]);
    const text = `held by ${workerName(arrival.process)}, without acks, when ${end.told}`;
    return { code: "held-without-acks", text, fault: end.fault };
  }

  #neverAccepted({ book, sequence, sent, arrival, events }: Loss): Cause | undefined {
    if (arrival || !book.group.confirm || book.confirmed.has(sequence)) return;
    const refused = lastEvent(events, "refused");
    const broke = refused && refused.at >= sent.at ? undefined : this.#breaks.next(sent.process, sent.at);
    if (broke) {
      const text = `sent by ${workerName(sent.process)}, and not yet confirmed when ${broke.told}`;
      return { code: "unconfirmed", text, fault: broke.fault };
    }
    return refused && { code: "refused", text: "refused by the broker", fault: null };
  }

  #temporary(loss: Loss): Cause | undefined {
    const { tallies, history: { faults, workload } } = this.deliveries;
    if (!workload.topology.queues[loss.queue].temporary) return;
    const broke = this.#whereabouts.breaksAt(loss.queue).find(({ fault, until, process }) =>
      fault === null ? loss.since <= until + REBINDING : loss.since <= (faults[fault].recoveredAt ?? Infinity) &&
        (loss.arrival ||
          (tallies.get(process)!.at(faults[fault]).newest.get(laneOf(loss.book, loss.sequence)) ?? -1) < loss.sequence)
    );
    if (!broke) return;
    const text = `meant for a temporary queue, which went with the connection of ${
      workerName(broke.process)
    } when ${broke.told}`;
    return { code: "temporary-queue", text, fault: broke.fault };
  }

  /** It is known to have left its queue: rejected, or over the delivery limit. */
  #thrownOut(loss: Loss): Cause | undefined {
    const { history: { workload, brokerVersion }, publishes: { oracle } } = this.deliveries;
    const { place, arrivals, events, journey } = loss;
    const queue = workload.topology.queues[place];
    const limit = deliveryLimit(queue, brokerVersion);
    const last = lastEvent(events, "arrived", "redelivered", "rejected");
    const rejected = last?.name === "rejected";
    if (!rejected && (limit === null || arrivals <= limit)) return;
    if (journey.beyond(place).size > 0) return oneOf(this.#asDeadLetter(loss));
    const end = deadEnd(queue, oracle.router, rejected);
    if (rejected) return { code: "rejected", text: `rejected in ${queue.name}${end}`, fault: null };
    const text = `dropped after ${
      counted(arrivals, "delivery", "deliveries")
    } by the queue's delivery limit of ${limit}${end}`;
    return { code: "delivery-limit", text, fault: null };
  }

  /** What can have become of it in the queues beyond its last. */
  #asDeadLetter(loss: Loss): Cause[] {
    const { place, journey, since, book: { group }, events } = loss;
    const { queues } = this.deliveries.history.workload.topology;
    const beyond = [...journey.beyond(place)];
    const causes = beyond.flatMap((queue): Cause[] => [
      ...journey.onward.get(queue)!.length === 0 || !dropsHead(queues[queue]) ? this.#dropped(loss, queue) : [],
      ...this.#inTransit(loss, queue),
    ]);
    if (beyond.includes(place) && !lastEvent(events, "rejected")) {
      causes.push({
        code: "queue-rule",
        text: "dropped by the broker, in a cycle of dead-lettering without a rejection",
        fault: null,
      });
    }
    const restart = this.#restarts.find(({ fault }) => fault.downAt >= since);
    if (!restart) return causes;
    const weak = beyond.find((queue) => !stores(queues[queue], group));
    const unconfirmed = [place, ...beyond].some((queue) =>
      journey.onward.get(queue)!.length > 0 && !deadLettersSafely(queues[queue])
    );
    const [code, state]: [CauseCode, string] = weak !== undefined
      ? [
        queues[weak].durable ? "transient-message" : "transient-queue",
        `dead-lettered towards ${queues[weak].name}, which does not store them, before`,
      ]
      : unconfirmed
      ? ["dead-letter-lost", "dead-lettered at most once, and not stored again when"]
      : ["not-recovered", "dead-lettered at least once, and did not come back after"];
    return [...causes, { code, text: `${state} ${restart.told}`, fault: restart.position }];
  }

  #candidates(loss: Loss): Cause[] {
    const dropped = this.#dropped(loss, loss.place);
    const goesOn = dropped.length > 0 && loss.journey.beyond(loss.place).size > 0;
    const { arrival, sent, book: { group } } = loss;
    const atRest = { ...loss, group, unseenSince: arrival ? null : sent.at };
    const ofFaults = [
      ...this.#restart(loss),
      ...this.#nodes.of(atRest, (fault) => !arrival && this.#whereabouts.overtaken(fault, loss)),
    ];
    return [
      ...this.#unsent(loss),
      ...dropped.length > 0 ? ofFaults : this.#vanished(loss, ofFaults) ?? ofFaults,
      ...this.#tooEarly(loss),
      ...this.#inTransit(loss, loss.place),
      ...goesOn ? this.#asDeadLetter(loss) : dropped,
    ];
  }

  /** A queue that is gone takes all its messages along, whatever else might have. */
  #vanished({ place, since }: Loss, ofFaults: Cause[]): Cause[] | undefined {
    const { history: { workload, faults }, publishes: { vanishings } } = this.deliveries;
    const { name, durable } = workload.topology.queues[place];
    const { at, gutted } = (durable ? vanishings.after(place, since) : undefined) ?? {};
    if (at === undefined) return;
    const suspects = ofFaults.flatMap(({ fault }) => fault !== null && faults[fault].at <= at ? fault : []);
    const fault = suspects.length === 1 ? suspects[0] : null;
    const after = fault === null ? "" : `, after ${strikeOf(faults[fault])}`;
    const how = gutted ? "came back without its log" : `was found gone at ${formatTime(at)}`;
    const text = `meant for the durable queue "${name}", which ${how}${after}`;
    return [{ code: "queue-vanished", text, fault, suspects }];
  }

  #unsent(loss: Loss): Cause[] {
    const { book, arrival, sent } = loss;
    const broke = book.group.confirm || arrival ? undefined : this.#breaks.next(sent.process, sent.at);
    const byRestart = this.#restarts.some(({ position }) => position === broke?.fault);
    if (!broke?.abrupt || byRestart || !this.#whereabouts.amongTheLastSent(broke, loss)) return [];
    const text = `among the last that ${workerName(sent.process)} sent, without confirms, before ${broke.told}`;
    return [{ code: "unconfirmed", text, fault: broke.fault }];
  }

  #restart(loss: Loss): Cause[] {
    const { book: { group }, sent, since, arrival } = loss;
    const unnoticed = this.#breaks.next(sent.process, since)?.fault;
    const restart = this.#restarts.find(({ fault, position }) =>
      !isPartial(fault) && (fault.downAt >= since || position === unnoticed)
    );
    if (!restart || (!arrival && this.#whereabouts.overtaken(restart.fault, loss))) return [];
    const queue = this.deliveries.history.workload.topology.queues[loss.place];
    return [{ ...endedWithNode(queue, group, restart.told), fault: restart.position }];
  }

  #tooEarly({ queue, arrival, sent, book }: Loss): Cause[] {
    const restart = this.#restarts.find(({ fault }) =>
      fault.downAt < sent.at && sent.at < fault.recoveredAt! + REBINDING
    );
    if (
      !restart || arrival || book.group.mandatory ||
      this.deliveries.history.workload.topology.queues[queue].type !== "stream"
    ) return [];
    const text = `sent, without mandatory, just as the broker was back after ${
      strikeOf(restart.fault, "it")
    }, when a stream has no route yet`;
    return [{ code: "not-yet-routable", text, fault: restart.position }];
  }

  #inTransit(loss: Loss, queue: number): Cause[] {
    const inOrder = queue === loss.queue && !loss.journey.beyond(queue).has(queue);
    return this.#whereabouts.breaksAt(queue).filter((broke) =>
      broke.abrupt && (!this.#consumers[broke.process.index].ack || broke.process.program?.autoAck) &&
      loss.sent.at <= broke.until + UNNOTICED &&
      (!inOrder || this.#whereabouts.mayBeInTransit(broke, loss))
    ).map(({ process, told, fault }) => (
      { code: "sent-without-acks", text: `on the way to ${workerName(process)}, without acks, when ${told}`, fault }
    ));
  }

  #dropped({ queue: own, book, sequence, sent, events, journey }: Loss, position: number): Cause[] {
    const { history: { workload }, publishes: { oracle } } = this.deliveries;
    const queue = workload.topology.queues[position];
    const published = position === own && !lastEvent(events, "died");
    const stay = { queue: position, book, sequence, sentAt: sent.at, published };
    const rules = rulesThatMayAct(stay, this.deliveries, this.#whereabouts);
    const agents = [
      ...rules.length > 0 ? [`${position === own ? "the queue" : queue.name}'s ${rules.join(" or ")}`] : [],
      ...mayExpire(stay, this.deliveries.history)
        ? [`an expiration of ${formatTime(book.group.message.expiration!)}`]
        : [],
    ];
    if (agents.length === 0) return [];
    const end = journey.onward.get(position)!.length === 0 ? deadEnd(queue, oracle.router, false) : "";
    return [{ code: "queue-rule", text: `dropped by ${agents.join(" or ")}${end}`, fault: null }];
  }
}
