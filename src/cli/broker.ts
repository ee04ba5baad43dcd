import { once } from "node:events";
import type { Command } from "commander";
import { publicUrl } from "../amqp/url.ts";
import { openBroker } from "../broker/open.ts";
import { announceBroker } from "../broker/standing.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import { badInput } from "../support/errors.ts";
import { addBrokerFlags, type BrokerFlags, wholeNumber } from "./flags.ts";
import { onInterrupt } from "./interrupt.ts";
import { print, tell } from "./output.ts";

async function serveBroker({ broker: kind, image, nodes = 1 }: BrokerFlags & { nodes?: number }): Promise<void> {
  if (nodes < 1 || nodes > LIMITS.nodes) throw badInput(`--nodes must be from 1 to ${LIMITS.nodes}, got ${nodes}.`);
  const interrupted = onInterrupt();
  const broker = await openBroker({ kind, image, nodes, asGuest: true }, tell, interrupted);
  // Neither a signal handler nor a container keeps the event loop alive.
  const keepAlive = setInterval(() => {}, 60_000);
  try {
    const withdraw = await announceBroker(broker.address);
    print(broker.addresses.map(publicUrl).join(" "));
    tell(`RabbitMQ ${broker.info.version} is running. Ctrl-C stops it and removes its data.`);
    const over = AbortSignal.any([interrupted, broker.control!.crashed]);
    if (!over.aborted) await once(over, "abort");
    await withdraw();
    throw over.reason;
  } finally {
    clearInterval(keepAlive);
    await broker.close();
  }
}

export function addBroker(program: Command): void {
  addBrokerFlags(program.command("broker").description("run a private broker in the foreground and print its URL"))
    .option("--nodes <n>", "the nodes of its cluster, each with a URL (default: 1)", wholeNumber)
    .action(serveBroker);
}
