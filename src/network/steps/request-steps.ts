import { isRequestVisit } from "../../history/answers.ts";
import type { Answer, Visit } from "../../history/visits.ts";
import type { Deliver, Publish } from "../events.ts";
import type { Passing } from "../moments.ts";
import { type Asked, ProgramSteps } from "./program-steps.ts";

const ENDS_TRANSACTION = / (COMMIT|ROLLBACK)$/;

/** What a request to an API is told of its fate. */
export interface Call {
  /** It has left for the API. */
  sent(): void;
  /** Null if no answer will come. */
  ended(answer: Answer | null): void;
}

/** The steps of one process in a round that sends requests. They go to a visit by their cause and their time. */
export class RequestSteps extends ProgramSteps {
  /** Is told whenever it is seen to use a dependency. */
  onUse = (): void => {};
  /** Of an API: the requests that it is still to answer. */
  readonly #unanswered = new Set<Visit>();

  /** The API takes requests, so what it does from now on is no part of its start. */
  listens(): void {
    this.hasStarted = true;
  }

  /** A request is about to be sent to this process. */
  call(key: number): Call {
    const [{ log }, visit] = [this.steps, this.open(key, false)];
    const taken = this.add(visit, "call", "request");
    this.#unanswered.add(visit);
    return {
      sent: () => {
        taken.step.until = log.now();
        this.#pass(taken);
      },
      ended: (answer) => {
        if (!this.#unanswered.delete(visit)) return;
        const answered = answer && this.add(visit, "answer", "answer");
        if (answered) answered.step.answer = answer;
        if (answered) this.#pass(answered);
        log.settle(visit, false);
      },
    };
  }

  protected override get isHolding(): boolean {
    return super.isHolding || this.#unanswered.size > 0;
  }

  /** A program without a subscription has started once it polls. */
  protected override inBackground(isRead: boolean): undefined {
    this.onUse();
    this.hasStarted ||= isRead && this.#readsNoQueue;
  }

  protected override visitOf({ name, change, follows }: Asked): Visit | undefined {
    this.onUse();
    if (!this.hasStarted) return undefined;
    if (follows && ENDS_TRANSACTION.test(name)) return follows;
    return this.#placed(name, this.#current(change !== "none"));
  }

  protected override parentOf({ envelope, message }: Publish): Visit | undefined {
    const { trail } = this.round;
    // What reaches no queue may be a framework's heartbeat, unless a request is open or it can be a reply.
    const mayCount = this.#unanswered.size > 0 || (this.isHolding && envelope.exchange === "");
    const visit = mayCount || trail.deliveriesOf(envelope) !== null
      ? this.#placed(`publish ${envelope.exchange} ${envelope.key}`, this.#current(true))
      : undefined;
    if (!visit) return undefined;
    const isUnharmed = this.steps.log.visitsOf(visit.key).every(({ struckAfter }) => struckAfter === null);
    trail.notePublish(message, visit.key, isUnharmed);
    this.hasStarted = true;
    return visit;
  }

  protected override keyOf({ message }: Deliver): number | null {
    return this.round.trail.keyOf(message);
  }

  get #readsNoQueue(): boolean {
    const { consumers } = this.round.job.workload;
    return consumers.some(({ position, subscribes }) => position === this.group && subscribes === false);
  }

  /** A program that has had no delivery for the last request, as the relay of an outbox, gets a visit when it `acts`. */
  #current(acts: boolean): Visit | undefined {
    const [{ log }, { current }] = [this.steps, this.round.trail];
    if (current === null) return undefined;
    const known = this.inHand ?? log.latest(this.group, current);
    if (known || !acts) return known;
    const visit = this.open(current, false);
    log.settle(visit, false);
    return visit;
  }

  /**
   * An API that is a consumer too may work on a request and on its message at once. A step that has ever come before
   * the delivery stays with the request, so that it has one place whichever comes first. No step is added to those after
   * the first fault, since later faults are aimed at the places that were learned.
   */
  #placed(name: string, visit: Visit | undefined): Visit | undefined {
    const { trail: { beforeDelivery }, job: { workload: { api } } } = this.round;
    if (!visit || this.group !== api!.position) return visit;
    if (isRequestVisit(visit) && !this.steps.aims.hasStruck) beforeDelivery.add(name);
    return beforeDelivery.has(name) ? this.steps.log.visitsOf(visit.key).findLast(isRequestVisit) : visit;
  }

  #pass(taken: Passing["taken"]): void {
    this.steps.aims.at({ victim: this.victim, line: null, taken }, ["before", "after"]);
  }
}
