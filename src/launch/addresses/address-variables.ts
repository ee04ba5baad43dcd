import type { Endpoint } from "../../scenario/schema/dependencies.ts";
import { addressesIn, bareAddressesIn, defaultPortOf, edited, type WrittenAddress } from "./forms.ts";

export type Variables = Record<string, string | undefined>;
export type NamedAddress = Omit<WrittenAddress, "editsFor">;

/** A variable that tells a program where to connect. */
export interface AddressVariable {
  name: string;
  addresses: NamedAddress[];
  /** Whether it holds a host alone, and no other variable the port. The program may then have a port of its own. */
  lacksPort: boolean;
  /** The variables that lead a program to the endpoint that `to` gives, for each address for which it gives one. */
  leadingTo(to: (address: NamedAddress) => Endpoint | null): Record<string, string>;
}

/** The protocol that a variable's name tells of: the first that fits. */
const PROTOCOLS: [RegExp, string][] = [
  [/POSTGRES|(^|_)PG(_|HOST)/i, "postgres"],
  [/MYSQL|MARIADB/i, "mysql"],
  [/REDIS|VALKEY/i, "redis"],
  [/MONGO/i, "mongodb"],
  [/STREAM|MQTT|STOMP/i, ""],
  [/RABBIT|AMQP|(^|_)R?MQ(_|$)/i, "amqp"],
];
/** The word in DB_HOST, PGHOST or DB_HOST_READ, which is PORT in the name of the port's variable. */
const HOST_WORD = /(?<=^PG|[_.])(HOST(_?NAME)?(?=$|[_.])|(SERVER|ADDRESS|ADDR|IP)$)/i;
/** These have that word, and a value that may look like a host, as Django's EMAIL_HOST_PASSWORD does. */
const IS_NO_HOST = /HOST_(USER|PASS|KEY|SECRET|TOKEN|VHOST)|(^|_)(V|ALLOWED)_HOST/i;
const HOLDS_ADDRESS = /HOST|SERVER|ADDR|UR[LI]|ENDPOINT|BROKER|NODES|CONNECTION|DSN/i;
/** These are for Harrier or for Docker, or have a host that nothing connects to, such as the program's own. */
const NOT_FOR_CONNECTING =
  /^(HARRIER_\w+|AMQP_URL|DOCKER_HOST|NO_PROXY|(SERVER|APP|LISTEN|BIND|HTTP|WEB)_HOST)$|VIRTUAL_?HOST/i;

const LED_BY_PLACEHOLDER = /\{\{\s*([\w-]+\.)?(host|port)\s*\}\}/;

function protocolNamedBy(name: string): string {
  return PROTOCOLS.find(([pattern]) => pattern.test(name))?.[1] ?? "";
}

function inText(name: string, text: string, found: WrittenAddress[]): AddressVariable | null {
  const addresses = found.map((each) => ({ ...each, protocol: each.protocol || protocolNamedBy(name) }));
  const leadingTo: AddressVariable["leadingTo"] = (to) => {
    const edits = addresses.flatMap((address) => {
      const endpoint = to(address);
      return endpoint ? address.editsFor(endpoint) : [];
    });
    return edits.length > 0 ? { [name]: edited(text, edits) } : {};
  };
  return addresses.length > 0 ? { name, addresses, lacksPort: false, leadingTo } : null;
}

function portNameFor(name: string): string {
  return name.replace(HOST_WORD, name === name.toLowerCase() ? "port" : "PORT");
}

/** A host alone, as in DB_HOST, with the port in DB_PORT. */
function inPair(name: string, variables: Variables): AddressVariable | null {
  const host = variables[name]!.trim();
  if (!HOST_WORD.test(name) || IS_NO_HOST.test(name)) return null;
  if (!/^([\w.-]+|::1)$/.test(host) || /^(true|false|\d+)$/i.test(host)) return null;
  const wanted = portNameFor(name);
  const given = Object.keys(variables).find((each) => each.toLowerCase() === wanted.toLowerCase() && variables[each]);
  const [written, protocol] = [given && variables[given]!.trim(), protocolNamedBy(name)];
  const isHost = written
    ? /^\d+$/.test(written)
    : /\.|^localhost$/.test(host) || /HOST(_?NAME)?$/i.test(name) || (/PORT$/i.test(wanted) && protocol);
  if (!isHost) return null;
  const address = { host, port: written ? Number(written) : defaultPortOf(protocol), protocol };
  const leadingTo: AddressVariable["leadingTo"] = (to) => {
    const endpoint = to(address);
    return endpoint ? { [name]: endpoint.host, [given ?? wanted]: `${endpoint.port}` } : {};
  };
  return { name, addresses: [address], lacksPort: given === undefined, leadingTo };
}

/** A port such as POSTGRES_PORT, whose host is in no variable of its own: it is in HOST, or else it is this machine. */
function inPortAlone(name: string, variables: Variables): AddressVariable | null {
  const [port, protocol, { HOST: shared = "" }] = [variables[name]!.trim(), protocolNamedBy(name), variables];
  if (!/_PORT$/i.test(name) || protocol === "" || !/^\d+$/.test(port)) return null;
  if (
    Object.keys(variables).some((other) => portNameFor(other).toUpperCase() === name.toUpperCase() && other !== name)
  ) {
    return null;
  }
  const isShared = /^[\w-]+(\.[\w-]+)+$/.test(shared) && shared !== "0.0.0.0";
  const address = { host: isShared ? shared : "localhost", port: Number(port), protocol };
  const leadingTo: AddressVariable["leadingTo"] = (to) => {
    const endpoint = to(address);
    return endpoint ? { [name]: `${endpoint.port}`, ...isShared && { HOST: endpoint.host } } : {};
  };
  return { name, addresses: [address], lacksPort: false, leadingTo };
}

/** The addresses in a variable that the user has named, in whatever form; null if it holds none. */
export function addressVariable(name: string, variables: Variables): AddressVariable | null {
  const text = variables[name] ?? "";
  if (text === "" || LED_BY_PLACEHOLDER.test(text)) return null;
  return inText(name, text, addressesIn(text)) ?? inText(name, text, bareAddressesIn(text)) ??
    inPair(name, variables) ?? inPortAlone(name, variables);
}

/** Every variable that holds an address, by its form or else by its name. */
export function addressVariablesIn(variables: Variables): AddressVariable[] {
  return Object.entries(variables).flatMap(([name, text = ""]) => {
    const isLikely = HOLDS_ADDRESS.test(name) || HOST_WORD.test(name) || protocolNamedBy(name) !== "" &&
        /^\s*((localhost|[\w-]+\.[\w.-]+):|\d+\s*$)/.test(text);
    const mayHoldOne = !NOT_FOR_CONNECTING.test(name) && (isLikely || addressesIn(text).length > 0);
    return mayHoldOne ? addressVariable(name, variables) ?? [] : [];
  });
}

/** The one endpoint that a variable leads to; null if it has several, or no port. */
export function endpointOf({ addresses: [{ host, port }, ...others] }: AddressVariable): Endpoint | null {
  return port !== null && others.length === 0 ? { host, port } : null;
}
