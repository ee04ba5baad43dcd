import { type Command, Option } from "commander";
import type { PodChoice } from "../kubernetes/kubectl.ts";
import { LIMITS } from "../scenario/schema/limits.ts";
import { badInput } from "../support/errors.ts";
import { wholeNumber } from "./flags.ts";

const DEFAULT_PODS = 2;

export interface PodFlags {
  on?: "kubernetes";
  workerImage?: string;
  context?: string;
  namespace?: string;
  pods?: number;
}

export function addPodFlags(command: Command): Command {
  return command
    .addOption(new Option("--on <place>", "run the workers as pods, through your kubectl").choices(["kubernetes"]))
    .option("--worker-image <image>", "the pods' image, built from Harrier's Dockerfile")
    .option("--context <name>", "kubectl's context (default: the current one)")
    .option("--namespace <name>", "the pods' namespace (default: the context's)")
    .option("--pods <n>", `how many pods share the workers (default: ${DEFAULT_PODS})`, wholeNumber);
}

export function podChoice({ on, workerImage: image, context, namespace, pods }: PodFlags): PodChoice | undefined {
  const given = Object.entries({ "worker-image": image, context, namespace, pods }).filter(([, value]) =>
    value !== undefined
  );
  if (on === undefined) {
    if (given.length > 0) throw badInput(`--${given[0][0]} needs --on kubernetes.`);
    return undefined;
  }
  // An unset variable in a script must not mean whichever cluster is current.
  const empty = given.find(([, value]) => String(value).trim() === "");
  if (empty) throw badInput(`--${empty[0]} is empty.`);
  if (image === undefined) {
    throw badInput("--on kubernetes needs --worker-image.", "Build one from Harrier's Dockerfile.");
  }
  const count = pods ?? DEFAULT_PODS;
  if (count < 1 || count > LIMITS.processes) {
    throw badInput(`--pods must be from 1 to ${LIMITS.processes}, got ${count}.`);
  }
  return { image, count, context, namespace };
}
