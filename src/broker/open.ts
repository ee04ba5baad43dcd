import process from "node:process";
import { badInput, broken, messageOf } from "../support/errors.ts";
import type { Broker, BrokerChoice } from "./broker.ts";
import { DEFAULT_IMAGE, startInDocker } from "./docker.ts";
import { findEngine } from "./engine.ts";
import { openExternal } from "./external.ts";
import { findInstalled } from "./installed.ts";
import { startLocal } from "./local.ts";
import { findUnpacked } from "./unpack.ts";

type Say = (line: string) => void;

const IMAGE_NAME = /^[a-z0-9][\w.:/-]{0,400}(@sha256:[a-f0-9]{64})?$/i;

/** Refuses a choice that contradicts itself. It starts nothing, so every variant's can be checked before any load. */
export function checkChoice({ url, kind, image }: BrokerChoice): void {
  if (url !== undefined && (image ?? kind) !== undefined) {
    throw badInput(
      `A URL names your own broker, but ${image === undefined ? "--broker" : "an image"} asks for a private one.`,
      "Leave out one of the two. The URL comes from --url or HARRIER_URL.",
    );
  }
  if (image === undefined) return;
  if (kind === "local") throw badInput("An image needs Docker, not --broker local.", "Leave out one of the two.");
  if (!IMAGE_NAME.test(image)) {
    throw badInput("The image is not named as Docker expects.", `A name looks like ${DEFAULT_IMAGE}.`);
  }
}

/** Docker that nobody asked for: null when there is no engine, or, with a word, when it cannot deliver. */
async function tryDocker(say: Say, signal: AbortSignal): Promise<Broker | null> {
  const engine = await findEngine().catch(() => null);
  if (engine === null) return null;
  return await startInDocker(engine, DEFAULT_IMAGE, say, signal).catch((error) => {
    signal.throwIfAborted();
    say(messageOf(error));
    say("Going on without Docker. --broker local skips this attempt.");
    return null;
  });
}

function nothingToRun(): Error {
  const command = process.platform === "darwin"
    ? "brew install rabbitmq"
    : "the package rabbitmq-server (dnf, zypper, apk) or rabbitmq (pacman)";
  return broken(
    "There is no RabbitMQ to start: rabbitmq-server is not on PATH, and this system has no apt packages to unpack.",
    `Install it with ${command}; its service need not run. Or start Docker, or give --url of a broker of your own.`,
  );
}

/**
 * The broker that the user chose, ready for connections. Without a choice it is a private one from, in this order, an
 * installed RabbitMQ, a Docker engine, or the distribution's packages. `say` is told of whatever takes long.
 * `signal` aborts the opening, which then leaves nothing behind; it has no effect afterwards.
 */
export async function openBroker(choice: BrokerChoice, say: Say, signal: AbortSignal): Promise<Broker> {
  checkChoice(choice);
  signal.throwIfAborted();
  if (choice.url !== undefined) return await openExternal(choice.url, signal);
  if (choice.kind === "docker" || choice.image !== undefined) {
    return await startInDocker(await findEngine(), choice.image ?? DEFAULT_IMAGE, say, signal);
  }
  const installed = findInstalled();
  const inDocker = installed === null && choice.kind === undefined ? await tryDocker(say, signal) : null;
  if (inDocker !== null) return inDocker;
  const installation = installed ?? await findUnpacked(say, signal);
  if (installation === null) throw nothingToRun();
  return await startLocal(installation, signal);
}
