import { quote } from "../../support/text.ts";
import { messageOfGroup } from "../parts.ts";
import { groupsOf, runsInContainer } from "./clients.ts";
import { type Conflict, conflict, placed } from "./conflict.ts";
import { queueOfGroup } from "./custom-conflicts.ts";
import { topologyFrom } from "./definitions.ts";
import { dependenciesIn, relayedIn } from "./dependencies.ts";
import { effectConflicts } from "./effect-conflicts.ts";
import { placeholdersIn } from "./programs.ts";
import type { Settings } from "./schema.ts";

function* publisherConflicts(settings: Settings): Iterable<Conflict> {
  const { pattern, queue, consumers } = settings;
  const groups = placed(settings.producers, "producers");
  const [program, key] = groups.find(([{ command }]) => command) ?? [];
  for (const [{ command, verify }, keyOf] of groups) {
    if (verify && !command) {
      yield conflict("tells what your own publisher saved, so its group needs a command", keyOf("verify"));
    }
  }
  if (!program || !key) return;
  if (!["hello", "work-queue", "custom"].includes(pattern) || queue.count > 1) {
    yield conflict(
      "your own publisher needs the pattern custom, or one queue of hello or work-queue",
      key("command"),
      "pattern",
    );
  }
  for (const [other, keyOfOther] of groups) {
    if (!other.command) {
      yield conflict("Harrier's producers cannot run beside your own", keyOfOther("command"), key("command"));
    } else if (other.id !== program.id) {
      yield conflict("all publishers must carry their id in one place", keyOfOther("id"), key("id"));
    }
  }
  for (const [{ fail }, keyOfReader] of placed(consumers, "consumers")) {
    if (fail) {
      yield conflict(
        "Harrier cannot count off the messages of your own publisher",
        keyOfReader("fail"),
        key("command"),
      );
    }
  }
}

function* composeConflicts(
  { compose, listen, dependencies = {}, producers, consumers }: Settings,
): Iterable<Conflict> {
  for (
    const [{ service, command, image }, key] of [...placed(producers, "producers"), ...placed(consumers, "consumers")]
  ) {
    if (service && !compose) yield conflict("needs compose, the file that has this service", key("service"), "compose");
    if (compose && command && (!service || image)) {
      yield conflict("with compose, each of your programs is a service of that file", key("service"), "compose");
    }
  }
  if (!compose) return;
  if (listen) yield conflict("is not needed, since the broker's name leads to Harrier's", "listen", "compose");
  const byAddress = "name a machine as a dependency with an address, as in --dependency bank=bank.test:443";
  for (const name of Object.keys(dependencies).filter((each) => dependencies[each].env)) {
    yield conflict(`a Compose project has its own variables: ${byAddress}`, `dependencies.${name}.env`, "compose");
  }
}

/** What cannot work among a user's own programs, and their setup and verify. */
export function* programConflicts(settings: Settings): Iterable<Conflict> {
  const { pattern, verify, topology, queue } = settings;
  const readers = placed(settings.consumers, "consumers").filter(([{ count }]) => count > 0);
  yield* publisherConflicts(settings);
  yield* effectConflicts(settings);
  yield* composeConflicts(settings);
  for (const [group, key] of [...placed(settings.producers, "producers"), ...placed(settings.consumers, "consumers")]) {
    if (group.command?.length === 0 && !runsInContainer(group)) {
      yield conflict("must start with the program to run", key("command"));
    }
  }
  for (const [{ command, verify, arguments: given }, key] of readers) {
    if (command && given) yield conflict("your own consumer gives its own arguments", key("arguments"), key("command"));
    if (verify && !command) {
      yield conflict("tells what your own consumer did, so its group needs a command", key("verify"), key("command"));
    }
  }
  if (verify && readers.length > 0 && readers.every(([group]) => group.verify)) {
    yield conflict("every group of consumers has a verify of its own, so this one has nothing to tell", "verify");
  }
  if (verify && !(readers.length > 0 && readers.every(([{ command }]) => command))) {
    yield conflict(
      "tells what your own consumers did, so every consumer needs a command",
      "verify",
      "consumers.command",
    );
  }
  const programs = [...groupsOf(settings.producers), ...groupsOf(settings.consumers)].some(({ command }) => command);
  if (
    programs && topology &&
    topologyFrom({ ...topology, policies: [] }, queue).queues.some(({ type }) => type === "stream") &&
    readers.some(([{ command }]) => !command) && readers.some(([{ command }]) => command)
  ) {
    yield conflict("with a stream in the topology, the consumers are either all yours or all Harrier's", "topology");
  }
  if (settings.listen !== undefined && !programs) {
    yield conflict("is where your own programs connect, so some group needs a command", "listen", "consumers.command");
  }
  const { words, values } = programTexts(settings);
  const dependencies = Object.keys(settings.dependencies ?? {});
  if (dependencies.length > 0 && !programs) {
    yield conflict(
      "are what your own programs use, so some group needs a command",
      "dependencies",
      "consumers.command",
    );
  }
  for (
    const name of new Set(dependenciesIn([...words, ...values])).difference(new Set(relayedIn(settings.dependencies)))
  ) {
    yield conflict(`{{${name}.host}} and {{${name}.port}} need a dependency named ${quote(name)}`, "dependencies");
  }
  if (pattern !== "custom") return;
  const named = readers.length > 0 &&
    readers.every(([group]) => queueOfGroup(group, topology ?? { queues: [] }) !== undefined);
  if (!named && placeholdersIn([...words, ...values]).includes("queue")) {
    yield conflict("{{queue}} needs a queue on every group of consumers", "consumers.queue", "pattern");
  }
  if (topology?.queues.length) return;
  for (const [{ command, queue: name, start }, key] of readers) {
    if (!command && name === undefined) yield conflict("name the queue to read", key("queue"));
    if (command && start !== "first") {
      yield conflict("your programs declare the queues, so they must start first", key("start"), "topology");
    }
  }
}

/** Every command of a variant, and every text in which placeholders are filled in. */
export function programTexts(
  settings: Settings,
): { words: string[]; values: string[] } {
  const { producers, consumers, setup = [], prepare = [], verify = [], dependencies = {} } = settings;
  const groups = [...groupsOf(producers), ...groupsOf(consumers)].filter(({ command }) => command);
  return {
    words: [
      ...setup,
      ...prepare,
      ...Object.values(dependencies).flatMap(({ state = [] }) => state),
      ...verify,
      ...groupsOf(producers).flatMap((group) => messageOfGroup(group, settings).encode ?? []),
      ...[...groupsOf(producers), ...groupsOf(consumers)].flatMap((group) => group.verify ?? []),
      ...groups.flatMap(({ command }) => command!),
    ],
    values: groups.flatMap(({ env = {} }) => Object.values(env)),
  };
}
