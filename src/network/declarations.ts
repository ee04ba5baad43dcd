import { LIMITS } from "../scenario/schema/limits.ts";
import { broken } from "../support/errors.ts";
import type { Learned } from "../topology/learned.ts";
import { testedHeaders } from "../topology/router.ts";
import { type Binding, isPluginExchange, QUEUE_TYPES, STANDARD_EXCHANGES, type Table } from "../topology/topology.ts";
import type { Workload } from "../workload/workload.ts";
import { Method } from "./commands.ts";
import type { Fields } from "../amqp/fields.ts";

/** Follows what a round's programs declare. A queue keeps its position: the scenario's come first, and new ones follow. */
export class Declarations {
  readonly learned: Learned;
  /** By their names on the broker. */
  readonly positions: Map<string, number>;
  readonly #given: number;
  readonly #exchanges: Set<string>;
  readonly #bindings: Set<string>;
  /** The names of queues that the scenario has a group read, and does not declare. */
  readonly #awaited: Set<string>;
  /** Headers that some binding tests. */
  readonly #tested = new Set<string>();

  /** The workload is under its names on the broker. Only a custom one, in its own virtual host, takes anything in. */
  constructor(readonly workload: Workload) {
    const { queues, exchanges, bindings } = workload.topology;
    const given = queues.filter(({ pending }) => !pending);
    this.learned = { exchanges: [], queues: [], bindings: [], reads: [], expiring: false };
    this.positions = new Map(given.map(({ name }, position) => [name, position]));
    this.#given = given.length;
    this.#exchanges = new Set([...exchanges, ...STANDARD_EXCHANGES].map(({ name }) => name));
    this.#bindings = new Set(bindings.map((binding) => this.#note(binding)));
    this.#awaited = new Set(queues.filter(({ pending }) => pending).map(({ name }) => name));
  }

  /** Takes in a client's method, if it declares something. */
  read(method: number, fields: Fields): void {
    if (!this.workload.custom) return;
    if (method === Method.exchangeDeclare) this.#exchange(fields);
    else if (method === Method.queueDeclare) this.#queue(fields);
    else if (method === Method.queueBind || method === Method.exchangeBind) {
      this.#binding(method === Method.queueBind ? "queue" : "exchange", fields);
    }
  }

  /** A group's program has subscribed to a queue. */
  subscribed(group: number, queue: string): void {
    const { reads } = this.learned;
    while (reads.length <= group) reads.push([]);
    if (!reads[group].includes(queue)) reads[group].push(queue);
  }

  /** Those of a message's headers that can bear on its route. */
  routedBy(headers: Table = {}): Table {
    return Object.fromEntries(
      [...this.#tested].filter((name) => Object.hasOwn(headers, name)).map((name) => [name, headers[name]]),
    );
  }

  #exchange(fields: Fields): void {
    const [, name, type, bits, given] = [fields.short(), fields.text(), fields.text(), fields.octet(), fields.table()];
    if (bits & 1 || name === "" || this.#exchanges.has(name)) return;
    this.#exchanges.add(name);
    const kept = isPluginExchange({ type }) ? {} : given;
    this.learned.exchanges.push({
      name,
      type,
      durable: !!(bits & 2),
      autoDelete: !!(bits & 4),
      internal: !!(bits & 8),
      arguments: kept,
    });
  }

  /** A queue that goes with its connection or its consumer is the program's own affair, unless the scenario names it. */
  #queue(fields: Fields): void {
    const [, name, bits, { "x-queue-type": named, ...given }] = [
      fields.short(),
      fields.text(),
      fields.octet(),
      fields.table(),
    ];
    const [passive, durable, exclusive, autoDelete] = [1, 2, 4, 8].map((bit) => (bits & bit) !== 0);
    if (passive || exclusive || name === "" || this.positions.has(name) || (autoDelete && !this.#awaited.has(name))) {
      return;
    }
    if (this.positions.size >= LIMITS.queues) throw broken(`The programs declared more than ${LIMITS.queues} queues.`);
    const type = QUEUE_TYPES.find((known) => known === named) ?? "classic";
    this.positions.set(name, this.#given + this.learned.queues.length);
    this.learned.queues.push({ name, type, durable, autoDelete, temporary: false, arguments: given });
  }

  #binding(destinationType: Binding["destinationType"], fields: Fields): void {
    const [, destination, source, key, , given] = [
      fields.short(),
      fields.text(),
      fields.text(),
      fields.text(),
      fields.octet(),
      fields.table(),
    ];
    const binding = { source, destination, destinationType, key, arguments: given };
    const known = this.#exchanges.has(source) &&
      (destinationType === "queue" ? this.positions : this.#exchanges).has(destination);
    if (known && this.#bindings.size < this.#bindings.add(this.#note(binding)).size) {
      this.learned.bindings.push(binding);
    }
  }

  /** Gives a text that only the same binding has. */
  #note(binding: Binding): string {
    const { source, destination, destinationType, key, arguments: given = {} } = binding;
    for (const [name] of testedHeaders(binding)) this.#tested.add(name);
    return JSON.stringify([source, destination, destinationType, key, given]);
  }
}
