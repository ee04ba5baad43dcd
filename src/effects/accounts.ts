import { type Effect, isCall, usualAmount } from "../scenario/schema/effects.ts";
import { addFacts, type Fact, factKey, factOf, type Facts, isSameAmount } from "./facts.ts";
import { amountIn, isPresent, mustNotRepeat, rowsOf } from "./reference.ts";

/** What is done to a message. An unreadable one is harmed too, and is to have no effect. */
export interface Sent {
  isHarmed?: boolean;
  isUnreadable?: boolean;
}

/** One message, and what has been put down to it. */
export interface Account extends Readonly<Required<Sent>> {
  readonly number: number;
  readonly route: string;
  /** It is taken to be done. A route's first message often differs, as when it makes the row that the others count in. */
  isExempt: boolean;
  /** Whether some of its changes may have gone unseen. */
  isPartial: boolean;
  /** Of a request that was refused, or got no answer. It may have none of its effects, unless a consumer got its event. */
  isRefused: boolean;
  hasStrayEvent: boolean;
  readonly facts: Facts;
  /** The most that it has had of each fact. */
  readonly peaks: Facts;
}

/** Whether it is an undisturbed request that was refused, and has changed nothing so far. */
export function isTurnedAway({ isRefused, isHarmed, facts }: Account): boolean {
  return isRefused && !isHarmed && facts.size === 0;
}

/** What each message of a round has changed, beside what it should have. */
export class Accounts {
  /** In the order in which they were sent. */
  readonly all = new Map<number, Account>();
  /** The facts that go away by themselves, as a lease does or a row that is cleaned up. Having had one is enough. */
  readonly passing = new Set<string>();
  /** Set once the stores can no longer be read. Every message is then taken to have its effects there. */
  isBlind = false;
  #effects: Effect[] | null = null;
  #byKey = new Map<string, Effect[]>();
  #rows = new Map<Effect, Effect | undefined>();

  /** `mayRepeat` has the dependencies that take a repeated call in their stride. */
  constructor(readonly mayRepeat: string[]) {}

  /** Null while they are still being learned. */
  get effects(): Effect[] | null {
    return this.#effects;
  }

  expect(effects: Effect[]): void {
    this.#effects = effects;
    this.#byKey = Map.groupBy(effects, factKey);
    this.#rows = new Map(effects.map((effect) => [effect, rowsOf(effect, effects)]));
  }

  open(number: number, route: string, { isHarmed = false, isUnreadable = false }: Sent): Account {
    const isExempt = !isHarmed && !this.all.values().some((other) => other.route === route);
    const account = {
      number,
      route,
      isHarmed,
      isUnreadable,
      isExempt,
      isPartial: false,
      isRefused: false,
      hasStrayEvent: false,
      facts: new Map(),
      peaks: new Map(),
    };
    this.all.set(number, account);
    return account;
  }

  add({ facts, peaks }: Account, more: Facts): void {
    addFacts(facts, more);
    for (const key of more.keys()) peaks.set(key, Math.max(peaks.get(key) ?? 0, facts.get(key)!));
  }

  /** The effects that this fact is, on any route. */
  effectsWith(key: string): Effect[] {
    return this.#byKey.get(key) ?? [];
  }

  /** Whether a fact is an effect on a message's route. */
  expects({ route }: Account, key: string): boolean {
    return this.effectsWith(key).some((effect) => usualAmount(effect, route) > 0);
  }

  /** How much of a fact a message is still to have. */
  lackOf(account: Account, key: string): number {
    const usual = this.effectsWith(key).find((effect) => usualAmount(effect, account.route) > 0)?.amount ?? 0;
    const amount = this.#amountOf(account, key);
    // What reaches a queue meanwhile is an earlier request's, which an outbox sends late or again.
    if (isTurnedAway(account) && factOf(key).kind === "queues") return 0;
    return account.isExempt || account.isUnreadable || isSameAmount(amount, usual) ? 0 : Math.max(0, usual - amount);
  }

  /** As `amountIn`; null if the message is of another route. */
  amountOf(account: Account, effect: Effect): number | null {
    if (usualAmount(effect, account.route) === 0) return null;
    if (account.isExempt || (this.isBlind && !isCall(effect))) return effect.amount;
    if (account.isRefused && !account.hasStrayEvent && !this.hasSome(account)) return effect.amount;
    const mayRepeat = this.mayRepeat.includes(effect.dependency);
    return amountIn((key) => this.#amountOf(account, key), effect, this.#rows.get(effect), mayRepeat);
  }

  /** Those of these effects that are missing, or are repeated and must not be, each with how much of it there is. */
  wrongAmountsOf(account: Account, effects = this.#effects ?? []): [Effect, number][] {
    return effects.flatMap((effect): [Effect, number][] => {
      const found = this.amountOf(account, effect) ?? effect.amount;
      return found < effect.amount || (found > effect.amount && mustNotRepeat(effect)) ? [[effect, found]] : [];
    });
  }

  /** Whether any part of any effect is there. */
  hasSome(account: Account): boolean {
    return this.#byKey.keys().some((key) => this.#amountOf(account, key) !== 0);
  }

  /** Whether it has added a row that is no effect, as one that waits in an outbox. */
  hasLeftovers(account: Account): boolean {
    return account.facts.entries().some(([key, amount]) =>
      amount > 0 && factOf(key).kind === "adds" && !this.expects(account, key)
    );
  }

  lacksSome(account: Account): boolean {
    return !account.isUnreadable &&
      (this.#effects ?? []).some((effect) => (this.amountOf(account, effect) ?? Infinity) < effect.amount);
  }

  /** Where a message is set aside: in the places that the user has named, and in queues that the others do not reach. */
  parkedIn(account: Account): string[] {
    // To set an event aside does not bring the order that it tells of.
    if (account.hasStrayEvent && !this.hasSome(account)) return [];
    const isAside = (key: string): boolean =>
      key.includes(`"parks"`) || (key.includes(`"queues"`) && this.#effects !== null && !this.expects(account, key));
    return [...account.facts].filter(([key, amount]) => amount > 0 && isAside(key)).map(([key]) => factOf(key).of);
  }

  /** The facts that every earlier message of this one's route has had. */
  sharedBefore({ number, route }: Account): string[] {
    const [first, ...others] = this.all.values().filter((each) =>
      each.route === route && each.number < number && !each.isPartial
    );
    return [...first?.facts ?? []].filter(isPresent).map(([key]) => key)
      .filter((key) => !this.passing.has(key) && others.every(({ facts }) => facts.get(key)! > 0));
  }

  /** The facts of the message before this one on its route, unless that was the first. */
  lastFactsBefore({ number, route }: Account): Fact[] {
    const earlier = [...this.all.values()].findLast((each) => each.route === route && each.number < number);
    return !earlier || earlier.isExempt ? [] : [...earlier.facts].filter(isPresent).map(([key]) => factOf(key));
  }

  #amountOf({ facts, peaks }: Account, key: string): number {
    return (this.passing.has(key) ? peaks : facts).get(key) ?? 0;
  }
}
