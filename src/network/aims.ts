import { setImmediate } from "node:timers";
import type { Strike } from "./events.ts";
import { type Passing, strikesAt } from "./moments.ts";
import type { Aim, Hit } from "./protocol.ts";
import type { Line } from "./relay.ts";

/** A timer may ring so many milliseconds late, so the end of a wait is spent watching the clock. */
const TIMER_SLACK = 1.5;

interface Armed {
  aim: Aim;
  since: number;
  resolve(hit: Hit | null): void;
  /** Set once its step has come, while it waits for its time or to be overtaken. */
  met?: Passing;
}

/** The faults that wait for a moment in a user's program. Each acts at most once, there and then, before another byte passes. */
export class Aims {
  /** By the number that each was given. */
  readonly #armed = new Map<number, Armed>();
  /** Whether any fault has struck in this round. */
  hasStruck = false;
  /** The connections that are held, each with what is done to it when its fault is withdrawn. */
  readonly #held = new Map<number, { line: Line; then: "release" | "drop" }>();

  constructor(readonly now: () => number) {}

  get areArmed(): boolean {
    return this.#armed.size > 0;
  }

  /** Whether a request is being held so that a later message can overtake it. */
  get awaitsOvertaking(): boolean {
    return this.#armed.values().some(({ aim, met }) => aim.moment === "overtaken" && met);
  }

  /** Gives null if the fault is withdrawn before its moment comes. */
  arm(id: number, aim: Aim): Promise<Hit | null> {
    return new Promise((resolve) => this.#armed.set(id, { aim, since: this.now(), resolve }));
  }

  /** Ends a fault's wait if it still waits, and lets through or drops whatever it holds. */
  withdraw(id: number): void {
    this.#armed.get(id)?.resolve(null);
    this.#armed.delete(id);
    const held = this.#held.get(id);
    held?.line[held.then]();
    this.#held.delete(id);
  }

  /** `moments` are those that have come: a request's two come apart, and those of anything else together. */
  at(passing: Passing, moments: ("before" | "after")[]): Strike {
    for (const [id, armed] of this.#armed) {
      const { aim, met, since } = armed;
      if (met) {
        const due = met.victim === passing.victim && moments.includes("before") && endsWait(armed, passing);
        if (due) return this.#fire(id, armed, passing, aim.moment === "overtaken" ? "after" : "before");
        continue;
      }
      const moment = strikesAt(aim, passing, this.now() - since);
      if (moment === undefined || !moments.includes(moment)) continue;
      if (aim.moment !== "overtaken" && aim.wait === 0) return this.#fire(id, armed, passing, moment);
      armed.met = passing;
      if (aim.moment === "overtaken") this.#hold(id, passing.line);
      else this.#fireLater(id, armed);
    }
  }

  #fireLater(id: number, armed: Armed): void {
    const due = this.now() + armed.aim.wait;
    const fire = (): void => {
      if (!this.#armed.has(id)) return;
      while (this.now() < due);
      this.#fire(id, armed, { ...armed.met!, line: null }, "after");
    };
    // Either way, the step is passed on before the wait begins.
    if (armed.aim.wait > TIMER_SLACK + 1) setTimeout(fire, armed.aim.wait - TIMER_SLACK);
    else setImmediate(fire);
  }

  #hold(id: number, line: Line | null, then: "release" | "drop" = "release"): void {
    line?.hold();
    if (line) this.#held.set(id, { line, then });
  }

  #fire(id: number, { aim: { reaction, moment }, resolve, met }: Armed, passing: Passing, strike: Strike): Strike {
    const { victim, taken, line, events } = passing;
    this.#armed.delete(id);
    const childsLine = taken?.step.kind === "request" ? line : null;
    if (reaction === "kill-child" && !victim.killChild(childsLine)) {
      resolve(null);
      return;
    }
    this.hasStruck = true;
    const struck = (met ?? passing).taken?.visit;
    if (struck) struck.struckAfter ??= struck.steps.length;
    resolve({ at: this.now(), author: victim.author, atDelivery: events?.[0]?.type === "deliver" });
    if (reaction === "kill" || reaction === "sever") victim.kill(reaction === "sever");
    if (reaction === "fail") passing.fails = true;
    if (reaction === "nack") events!.forEach((event) => event.type === "publish" && event.refuse!());
    if (reaction === "hold") this.#hold(id, line);
    if (reaction === "withhold") this.#hold(id, line, "drop");
    const cutsOwn = reaction === "kill" || reaction === "cut" || (reaction === "kill-child" && childsLine !== null);
    const cuts = cutsOwn || reaction === "sever" || reaction === "cut-all";
    if (taken && strike === "before" && (cuts || ["fail", "nack", "withhold"].includes(reaction))) {
      taken.step.dropped = true;
    }
    if (!cuts) return;
    // A request that was overtaken never arrives.
    if (moment === "overtaken") met!.taken!.step.dropped = true;
    this.#held.get(id)?.line.drop();
    this.#held.delete(id);
    // A program that died before this step could not have sent what follows it, as an ack on another connection.
    if (cutsOwn) line?.cutOnce(reaction === "kill" && strike === "before");
    return line ? strike : undefined;
  }
}

/** An ack of another message overtakes. A wait ends early at the next step, so that the strike stays between the two. */
function endsWait({ aim, met }: Armed, { taken }: Passing): boolean {
  if (!taken || aim.moment !== "overtaken") return taken !== undefined;
  return taken.visit.key !== met!.taken!.visit.key && ["ack", "commit"].includes(taken.step.kind);
}
