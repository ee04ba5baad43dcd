import type { Address } from "../amqp/address.ts";
import { secretUrl } from "../amqp/url.ts";
import type { LoggedCommand } from "../process/guarded.ts";
import { type Launch, Program } from "../process/program.ts";
import { withEndpoints } from "../scenario/schema/dependencies.ts";
import { filledIn, withVariables } from "../scenario/schema/programs.ts";
import { addSecret } from "../support/secrets/hide.ts";
import type { ConsumerGroup, Workload } from "../workload/workload.ts";
import { addressVariable, type Variables } from "./addresses/address-variables.ts";
import type { Redirects } from "./addresses/redirects.ts";
import type { Dependency } from "./dependencies.ts";
import { inheritedVariables, withRunVariables } from "./variables.ts";

/** In the name of a variable that may tell a program where to listen. */
const LISTENS_AT = /PORT|ADDR|URL|BIND|LISTEN/i;

/** What a user's program or command is told of its round. */
export interface CommandContext {
  address: Address;
  /** A fixed port at which it can also reach the broker. */
  listen?: number;
  /** Absent where the program chooses its own. */
  queue: string | undefined;
  /** A port for it to listen on. A command is told the API's. With `setsPort` it is in PORT too. */
  ownPort?: number;
  setsPort?: boolean;
  /** A folder that is made for the round. */
  dir: string;
  workingFolder: string;
  dependencies: Dependency[];
  /** Null where the addresses in its variables are left as they are. */
  redirects: Redirects | null;
  /** Of a second instance: the ports at which the first listens. It gets `ownPort` wherever it is told one of those. */
  takenPorts?: number[];
  /** Puts a program under the filter that holds its connections. */
  through?: (launch: Launch) => Launch;
}

/** What a program would have without Harrier: what it inherits, and its group's own variables. */
export function givenVariables(inherited: Variables, own: Record<string, string>): Variables {
  return {
    ...inherited,
    ...Object.fromEntries(Object.entries(own).map(([name, value]) => [name, withRunVariables(value)])),
  };
}

/** A user's command, and the variables that Harrier sets for it, with their placeholders filled in. */
export function ownCommandLine(
  command: string[],
  extra: Record<string, string>,
  { address, queue, dir, dependencies, ownPort, setsPort, redirects, takenPorts = [] }: CommandContext,
  inherited = inheritedVariables(),
): { command: string[]; env: Record<string, string> } {
  const { host, port, username: user, password, vhost } = address;
  const values = {
    url: secretUrl(address),
    host,
    port: `${port}`,
    user,
    password,
    vhost,
    queue: queue ?? "",
    dir,
    ownPort: `${ownPort ?? ""}`,
  };
  const all = inheritedVariables();
  const relayed: Record<string, string> = Object.assign(
    {},
    ...dependencies.map(({ env, relayed, ...relay }) =>
      env && relayed && addressVariable(env, all)!.leadingTo(() => relay)
    ),
  );
  const fill = (text: string): string =>
    filledIn(
      withRunVariables(withVariables(withEndpoints(text, dependencies), new Map(Object.entries(relayed)))),
      values,
    );
  const moved = (text: string): string =>
    takenPorts.reduce((so, taken) => so.replace(new RegExp(`(?<=^|[:=])${taken}(?=$|/)`), values.ownPort), text);
  addSecret(password);
  const given = givenVariables(inherited, extra);
  const listening = Object.entries(given).filter(([name, value = ""]) =>
    LISTENS_AT.test(name) && moved(value) !== value
  );
  const filled = (variables: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, fill(value)]));
  const env = {
    ...relayed,
    AMQP_URL: values.url,
    ...queue !== undefined && { AMQP_QUEUE: queue },
    ...setsPort && { PORT: values.ownPort },
    // Python holds back output to a pipe, and a `done` that dies in its buffer would be counted as a loss.
    PYTHONUNBUFFERED: "1",
    ...filled(extra),
    ...filled(redirects?.variablesFor(given, address) ?? {}),
    ...filled(Object.fromEntries(listening.map(([name, value]) => [name, moved(value!)]))),
  };
  return { command: command.map(fill).map(moved), env };
}

/** The same for a process of this machine, which also inherits Harrier's environment. It runs without a shell. */
export function commandLine(...given: Parameters<typeof ownCommandLine>): Omit<LoggedCommand, "log"> {
  const { command, env } = ownCommandLine(...given);
  return { command, cwd: given[2].workingFolder, env: { ...inheritedVariables(), ...env } };
}

export function startCommand(...given: Parameters<typeof commandLine>): Program {
  const { command, ...options } = commandLine(...given);
  const [, , { address, listen, through }] = given;
  return new Program(command, options, [address.port, listen ?? []].flat(), through);
}

/** The queue that the scenario gives a group of consumers, if it does. */
export function queueFor({ topology, api }: Workload, group: ConsumerGroup | undefined): string | undefined {
  if (!group) return api ? undefined : topology.queues[0]?.name;
  return group.anyQueue ? undefined : topology.queues[group.queue].name;
}
