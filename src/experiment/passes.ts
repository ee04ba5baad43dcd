import { FEWEST_ROUNDS } from "../analysis/sequential.ts";
import type { Result } from "../result/schema.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import type { Plan } from "../scenario/settings.ts";
import { mean } from "../support/statistics.ts";

/** Decides how often a run goes through its variants, and foresees when it will end. Times are `performance.now()`. */
export class Passes {
  /** How many have begun. */
  begun = 0;
  endedBy: NonNullable<Result["auto"]>["endedBy"] = null;
  readonly #lengths: number[] = [];
  #passBegan = 0;

  /** The budget counts from `since`. */
  constructor(
    readonly plan: Pick<Plan, "rounds" | "budget">,
    private since: number,
    readonly now = () => performance.now(),
  ) {}

  /** Leaves so many milliseconds out of the budget. */
  excuse(ms: number): void {
    this.since += ms;
  }

  /** Begins another, if one is called for. `open` is whether some verdict waits for more rounds. */
  next(open: boolean): boolean {
    const { rounds, budget } = this.plan;
    const now = this.now();
    if (this.begun > 0) this.#lengths.push(now - this.#passBegan);
    if (rounds === "auto" && this.begun > 0) {
      const fits = now + mean(this.#lengths) <= this.since + budget;
      const wanted = open || this.begun < FEWEST_ROUNDS;
      if (!wanted || !fits || this.begun === LIMITS.rounds) {
        this.endedBy = !open ? "verdicts" : fits ? "limit" : "budget";
      }
    }
    if (this.endedBy !== null || this.begun === rounds) return false;
    this.#passBegan = now;
    this.begun++;
    return true;
  }

  /** "round 2 of 6". */
  get label(): string {
    return `round ${this.begun}${this.plan.rounds === "auto" ? "" : ` of ${this.plan.rounds}`}`;
  }

  /** When the run will end, at the latest with `auto`; null while that cannot be told. */
  get endsAt(): number | null {
    const { rounds, budget } = this.plan;
    if (rounds === "auto") return this.since + budget;
    return this.#lengths.length === 0 ? null : this.#passBegan + (rounds - this.#lengths.length) * mean(this.#lengths);
  }
}
