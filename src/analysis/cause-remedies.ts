import { hasPrograms, type Workload } from "../workload/workload.ts";

/** What to do, and the switches of Harrier's own workers that do it. */
type Remedy = [advice: string, ...switches: (`producers.${"resend" | "persistent" | "mandatory"}` | "consumers.ack")[]];

const ACK: Remedy = ["Use acknowledgements, so that the broker delivers such a message again", "consumers.ack"];
const MANDATORY: Remedy = [
  "Publish with mandatory, and publish again what the broker returns",
  "producers.mandatory",
  "producers.resend",
];
const DEAD_LETTER: Remedy = ["Give the queue a dead-letter exchange that leads to a queue"];

const OUTBOX =
  "Write the message to an outbox table, in the same transaction as the row, and publish it from there until the broker confirms it";

/** By the ledger's cause, or by a flaw that only a hunt can show. A cause that has no one remedy is left out. */
const REMEDIES = {
  "held-without-acks": ACK,
  "sent-without-acks": ACK,
  "refused": ["Publish again what the broker refuses", "producers.resend"],
  "unconfirmed": ["Use publisher confirms, and publish again what is not confirmed", "producers.resend"],
  "transient-queue": ["Declare the queue as durable, and publish persistent messages"],
  "transient-message": ["Publish persistent messages", "producers.persistent"],
  "node-down": MANDATORY,
  "split-brain": ["Use a quorum queue"],
  "temporary-queue": ["Give the subscriber a named queue that is neither exclusive nor auto-delete"],
  "returned": ["Publish again what the broker returns", "producers.resend"],
  "not-yet-routable": MANDATORY,
  "rejected": DEAD_LETTER,
  "undeliverable": [
    "To have a message delivered again, answer modified without undeliverable-here. To keep what is discarded, give the queue a dead-letter exchange",
  ],
  "delivery-limit": DEAD_LETTER,
  "dead-letter-lost": ["Use a quorum queue with dead-letter-strategy: at-least-once"],
  "queue-rule": ["Raise the queue's limit or TTL, or give the queue a dead-letter exchange that leads to a queue"],
  "queue-expired": ["Raise x-expires, or keep a consumer on the queue"],
  "reply-lost": ["Repeat a call that gets no reply", "producers.resend"],
  "early-ack": ["Acknowledge a message only after its work is done"],
  "acked-on-stop": ["On SIGTERM, finish the message or leave it unacknowledged"],
  "acked-in-outage": ["When a dependency fails, requeue the message or leave it unacknowledged"],
  "rejected-in-outage": [
    "When a dependency fails, requeue the message. To keep one that is rejected, give the queue a dead-letter exchange that leads to a queue",
  ],
  "skipped-redelivery": ["Record that a message was seen in the same transaction as its work"],
  "not-answered": ["Send the reply before acknowledging the call"],
  "never-published": ["Regard a message as sent only once the broker has confirmed it"],
  "saved-not-published": [OUTBOX],
  "published-not-saved": [`Publish only what has been committed. ${OUTBOX}`],
  "cleared-unconfirmed": [
    "Turn publisher confirms on, and clear a row of the outbox only after the broker has confirmed its message",
  ],
  "answered-early": ["Answer a request only after its transaction has committed"],
  "accepted-on-error": ["When the work fails, answer with an error such as 503, so that the caller can try again"],
  "repeated-request": [
    "Record the Idempotency-Key, under a unique key, in the same transaction as the work, and answer a repeat without doing that again",
  ],
  "republished": [
    "A publisher that cannot know whether a message arrived sends it again, and the broker does not mark that copy as redelivered. Have the consumer record each message's id, under a unique key, in the same transaction as its work",
  ],
  "unroutable": ["Publish with mandatory, or give the exchange an alternate exchange"],
  "never-recovers": [
    "In every thread, open a new connection after an error, or exit so that a supervisor restarts the program",
  ],
  "acked-multiple": [
    "Acknowledge each message by itself, once its own work has finished. An ack with multiple set also covers earlier messages that are still in progress",
  ],
  "gave-up": ["After the last retry, nack the message with requeue, or dead-letter it. Do not acknowledge it"],
  "acked-for-child": [
    "When a child dies with a message in hand, requeue the message. In Celery, set task_acks_late and task_reject_on_worker_lost",
  ],
  "acked-before-retry": ["Acknowledge a failed message only after the broker has confirmed the copy that retries it"],
  "acked-unconfirmed": [
    "Turn publisher confirms on, and acknowledge a message only once what you published for it is confirmed",
  ],
  "not-passed-on": [
    "Publish again on every redelivery, even if the work was done already, and let the next service ignore repeats. Or write the new message to an outbox, in the same transaction as the work",
  ],
  "repeated-downstream": [
    "In a chain of services, one publishes again whenever it gets a redelivery, so the next one must ignore repeats. Have that next service record each id, under a unique key, in the same transaction as its work",
  ],
  "raced": [
    "Two instances can both find that a message is new. Let the database decide: insert the id under a unique key first, and do the work in the same transaction only if that succeeds",
  ],
  "retried-blindly": [
    "A request whose answer was lost may still have taken effect. Before you retry the request, use a unique key to check whether it took effect, or send an idempotency key",
  ],
  "trusts-redelivered": [
    "Check every message for a repeat, and not only those that are marked as redelivered. A publisher's second copy has no such mark",
  ],
  "not-idempotent": [
    "Make the handler idempotent: record the message's id, under a unique key, in the same transaction as its work. For an HTTP API, send an idempotency key",
  ],
  "poison": [
    "Reject a message that cannot be read, without requeueing it, and give the queue a dead-letter exchange to keep it",
  ],
  "never-resubscribes": [
    "When the connection or the channel closes, connect and subscribe again, or exit so that a supervisor restarts the program",
  ],
  "never-settled": ["Acknowledge or reject the message on every path through the handler, errors included"],
} satisfies Record<string, Remedy>;

export type Flaw = keyof typeof REMEDIES;

/** What usually mends these flaws of a user's program, in sentences. Empty if there are none. */
export function remedyOfFlaws(flaws: Flaw[]): string {
  return flaws.map((flaw) => `${REMEDIES[flaw][0]}.`).join(" That alone is not enough. ");
}

/** What usually prevents a loss with this cause, as a sentence; empty if nothing does, or the workload does it already. */
export function remedyOfCause(code: string, workload: Workload): string {
  if (!Object.hasOwn(REMEDIES, code)) return "";
  const [advice, ...switches]: Remedy = REMEDIES[code as Flaw];
  const own = switches.map((path) => path.split(".") as ["producers" | "consumers", string])
    .filter(([side]) => !hasPrograms(workload[side]));
  const off = own.filter(([side, key]) => workload[side].some((group) => !Reflect.get(group, key)));
  if (own.length > 0 && off.length === 0) return "";
  const keys = off.map((path) => `${path.join(".")}: true`).join(", ");
  return `Usual remedy: ${advice}${keys && ` (${keys})`}.`;
}
