import process from "node:process";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseUrl } from "../amqp/url.ts";
import type { BrokerChoice } from "../broker/broker.ts";
import { type Runtime, RUNTIMES } from "../process/self.ts";
import { tell } from "./output.ts";

export interface ScenarioFlags {
  set?: string[];
  vary?: string[];
}

export interface BrokerFlags {
  broker?: "local" | "docker";
  image?: string;
}

export interface LoadFlags extends ScenarioFlags, BrokerFlags {
  seed?: number;
  url?: string;
  runtime?: Runtime;
  out: string;
  json?: boolean;
}

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addScenarioFlags(command: Command): Command {
  return command
    .option("--set <path=value>", "override a key in every variant; repeatable", repeatable)
    .option("--vary <path=a,b>", "make one variant for each value; crossed when repeated", repeatable);
}

export function addBrokerFlags(command: Command): Command {
  return command
    .addOption(new Option("--broker <kind>", "how to start a private broker").choices(["local", "docker"]))
    .option("--image <name>", "the Docker image of a private broker");
}

/** The flags of every command that sends load. */
export function addLoadFlags(command: Command): Command {
  return addBrokerFlags(addScenarioFlags(command))
    .option("--url <url>", "use your own broker; HARRIER_URL does the same and keeps a password out of sight")
    .addOption(new Option("--runtime <name>", "what the workers run on (default: what runs Harrier)").choices(RUNTIMES))
    .option("--seed <n>", "the seed of every random choice", wholeNumber)
    .option("--out <dir>", "where run folders go", "results")
    .option("--json", "print result.json and nothing else");
}

/** A flag that asks for a private broker wins over a URL in the environment. */
export function brokerChoice({ url, broker, image }: LoadFlags): BrokerChoice {
  if (url !== undefined && !["guest", ""].includes(parseUrl(url).password)) {
    // On Deno this takes the arguments out of the process list.
    process.title = "harrier";
    tell("A password on a command line can be seen by other users of this machine. HARRIER_URL is safer.");
  }
  const inherited = broker === undefined && image === undefined ? process.env.HARRIER_URL || undefined : undefined;
  return { url: url ?? inherited, kind: broker };
}
