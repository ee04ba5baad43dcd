import process from "node:process";
import { GUEST } from "../amqp/address.ts";
import { badInput, broken, EXIT, HarrierError, messageOf } from "../support/errors.ts";
import type { Broker, BrokerChoice } from "./broker.ts";
import { DEFAULT_IMAGE, startInDocker } from "./docker.ts";
import { findEngine } from "./engine.ts";
import { openExternal } from "./external.ts";
import { randomLogin } from "./host.ts";
import { findInstalled, type Installation } from "./installed.ts";
import { startLocal } from "./local.ts";
import { extrasOf } from "./setup.ts";
import { findUnpacked } from "./unpack.ts";

type Say = (line: string) => void;

const IMAGE_NAME = /^[a-z0-9][\w.:/-]{0,400}(@sha256:[a-f0-9]{64})?$/i;

/** Refuses a choice that contradicts itself. It starts nothing, so every variant's can be checked before any load. */
export function checkChoice({ urls, kind, image, config = {}, plugins = [] }: BrokerChoice): void {
  if (urls !== undefined && Object.keys(config).length + plugins.length > 0) {
    throw badInput(
      "broker.config and broker.plugins are for a private broker, and Harrier changes nothing of yours.",
      "Run it without --url and HARRIER_URL.",
    );
  }
  if (urls !== undefined && (image ?? kind) !== undefined) {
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

/** One way to a private broker. It gives null where this machine does not have it. */
interface Way {
  start(): Promise<Broker | null>;
  /** Said when it fails and the next is tried. Without it, its failure is final. */
  goingOn?: string;
}

/** The broker of the first way that delivers one. If none does, the last failure is the cause. Bad input is final. */
async function firstOf(ways: Way[], say: Say, signal: AbortSignal): Promise<Broker> {
  let failure: unknown = nothingToRun();
  for (const { start, goingOn } of ways) {
    try {
      const broker = await start();
      if (broker) return broker;
    } catch (error) {
      signal.throwIfAborted();
      if (goingOn === undefined || (error instanceof HarrierError && error.exitCode === EXIT.badInput)) throw error;
      say(messageOf(failure = error));
      say(goingOn);
    }
  }
  throw failure;
}

function blameSetup(error: unknown): never {
  const said = messageOf(error);
  if (
    !/failed_to_prepare_configuration|no setting with that name|Error transforming datatype|invalid_configuration/
      .test(said)
  ) throw error;
  throw badInput(`This RabbitMQ refuses broker.config. ${said}`);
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
  if (choice.urls !== undefined) return await openExternal(choice.urls, choice, signal);
  const extras = extrasOf(choice);
  const login = choice.asGuest ? GUEST : randomLogin();
  const inDocker = (engine: string): Promise<Broker> =>
    startInDocker(engine, choice.image ?? DEFAULT_IMAGE, login, extras, say, signal).catch(blameSetup);
  if (choice.kind === "docker" || choice.image !== undefined) return await inDocker(await findEngine());
  const local = async (installation: Installation | null): Promise<Broker | null> =>
    installation && await startLocal(installation, login, signal, extras).catch(blameSetup);
  const installed: Way = {
    start: async () => await local(findInstalled()),
    goingOn: process.env.HARRIER_RABBITMQ_SERVER ? undefined : "Going on without the installed RabbitMQ.",
  };
  const docker: Way = {
    start: () => findEngine().then(inDocker, () => null),
    goingOn: "Going on without Docker. --broker local skips this attempt.",
  };
  const unpacked: Way = { start: async () => await local(await findUnpacked(say, signal)) };
  return await firstOf([installed, ...choice.kind === undefined ? [docker] : [], unpacked], say, signal);
}
