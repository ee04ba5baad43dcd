import type { Deliver, Disposition, Publish, WireEvent } from "../events.ts";
import type { Sighting } from "../protocol.ts";
import type { ProgramSteps } from "../steps/program-steps.ts";
import type { RecentDeliveries } from "./recent-deliveries.ts";
import type { ConnectionState, Delivery, Recorder } from "./recorder.ts";
import type { RoundState } from "./round-state.ts";

/** What a delivery is where no journal is kept, and nothing is known of its message. */
const UNKNOWN = {
  checksum: null,
  body: null,
  messageId: undefined,
  replyTo: undefined,
  repeat: false,
  done: false,
  published: false,
  moved: false,
  settled: false,
};

/** Follows what a program holds and publishes, in a round that sends requests. The state judges those, so it keeps no journal. */
export class RequestRecorder implements Recorder {
  constructor(
    readonly round: RoundState,
    readonly sighting: Sighting,
    readonly recent: RecentDeliveries,
    readonly steps: ProgramSteps,
  ) {}

  record(event: WireEvent, connection: ConnectionState): void {
    if (event.type === "deliver") this.#deliver(event, connection);
    else if (event.type === "publish") this.#publish(event, connection);
    else if (event.type === "settle") this.#settleAll(event.deliveries, event.outcome, connection);
  }

  recordDropped(event: WireEvent, connection: ConnectionState): void {
    if (event.type === "deliver") this.steps.settle(this.steps.takeOpened(), "release");
    else if (event.type === "settle") this.#settleAll(event.deliveries, "release", connection);
  }

  recordReport(): void {}

  #deliver({ delivery: number, queue: name, autoAck, message }: Deliver, { deliveries }: ConnectionState): void {
    const visit = this.steps.takeOpened();
    if (!visit) return;
    visit.origin = { queue: name, predatesHarm: this.round.trail.predatesHarm(message) };
    const queue = this.round.declarations.positions.get(name)!;
    const delivery: Delivery = { ...UNKNOWN, key: visit.key, queue, origin: queue, at: this.round.now(), visit };
    this.steps.steps.log.expect(visit.key, -1);
    this.recent.add(delivery);
    this.sighting.activity++;
    if (autoAck) this.#settle(delivery, "ack");
    else deliveries.set(number, delivery);
  }

  #publish(publish: Publish, connection: ConnectionState): void {
    const [{ trail, declarations }, { envelope, message }] = [this.round, publish];
    const [key, deliveries] = [trail.keyOf(message), trail.deliveriesOf(envelope)];
    if (key === null || deliveries === null) return;
    this.steps.steps.log.expect(key, deliveries);
    trail.noteDestinations(publish);
    declarations.learned.expiring ||= message.properties.expiration !== undefined;
    connection.used = true;
    this.sighting.activity++;
  }

  #settleAll(numbers: number[], outcome: Disposition, { deliveries }: ConnectionState): void {
    for (const number of numbers.filter((each) => deliveries.has(each))) {
      this.#settle(deliveries.get(number)!, outcome);
      deliveries.delete(number);
    }
  }

  #settle(delivery: Delivery, outcome: Disposition): void {
    this.recent.finish(delivery);
    this.steps.settle(delivery.visit, outcome);
  }
}
