import { Buffer } from "node:buffer";
import type { ChannelModel, ConfirmChannel, ConsumeMessage, Options } from "amqplib";
import { closeQuietly, connect } from "../amqp/connect.ts";
import { alarmError, explain } from "../amqp/explain.ts";
import { within } from "../support/deadline.ts";
import { broken } from "../support/errors.ts";
import { tutorialAddress } from "./address.ts";

const ANSWER_MS = 15_000;

/** What a tutorial command does once it is connected. */
export type Program = (session: Session) => Promise<void>;

/** One tutorial program's connection. */
export class Session {
  /** Aborts, with the cause, when the program must end. */
  readonly ended: AbortSignal;

  constructor(readonly connection: ChannelModel, readonly channel: ConfirmChannel, private end: AbortController) {
    this.ended = end.signal;
    channel.on("error", (error) => end.abort(error));
  }

  /** Publishes plain text, and resolves once the broker has taken it. */
  async send(exchange: string, key: string, text: string, options: Options.Publish = {}): Promise<void> {
    this.channel.publish(exchange, key, Buffer.from(text), { contentType: "text/plain", ...options });
    await answered(this.channel.waitForConfirms());
  }

  /** Subscribes. A handler that fails ends the program. */
  async receive(queue: string, noAck: boolean, handle: (message: ConsumeMessage) => unknown): Promise<void> {
    const deliver = async (message: ConsumeMessage | null): Promise<void> => {
      if (message === null) throw broken(`The queue ${queue} was deleted`, "Start again to declare it anew.");
      await handle(message);
    };
    await answered(
      this.channel.consume(queue, (message) => deliver(message).catch((error) => this.end.abort(error)), { noAck }),
    );
  }
}

/** Gives a request to the broker its deadline. */
export function answered<T>(request: Promise<T>): Promise<T> {
  return within(request, ANSWER_MS, () => broken("The broker stopped answering", "Check its log and its alarms."));
}

/** Runs a program that ends by itself, such as a producer. */
export async function perform(program: Program, interrupted: AbortSignal): Promise<void> {
  const connection = await connect(await tutorialAddress(), "harrier tutorial");
  const end = new AbortController();
  const ended = new Promise<void>((resolve) => end.signal.addEventListener("abort", () => resolve()));
  interrupted.addEventListener("abort", () => end.abort(interrupted.reason));
  connection.on("close", (error) => end.abort(error));
  connection.on("blocked", (reason) => end.abort(alarmError(reason)));
  try {
    interrupted.throwIfAborted();
    const channel = await answered(connection.createConfirmChannel());
    await Promise.race([program(new Session(connection, channel, end)), ended]);
    end.signal.throwIfAborted();
  } catch (error) {
    throw explain(end.signal.reason ?? error);
  } finally {
    end.abort();
    await closeQuietly(connection);
  }
}

/** Runs a program that subscribes, and stays connected. Being interrupted is its proper end. */
export async function serve(subscribe: Program, interrupted: AbortSignal): Promise<void> {
  try {
    await perform((session) => subscribe(session).then(() => new Promise(() => {})), interrupted);
  } catch (error) {
    if (!interrupted.aborted) throw error;
  }
}
