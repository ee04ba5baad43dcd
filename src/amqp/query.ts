import { resolve } from "node:path";
import { badInput } from "../support/errors.ts";
import type { Address } from "./address.ts";

const FILES = { cacertfile: "caFile", certfile: "certFile", keyfile: "keyFile" } as const;
const TLS_PARAMETERS = [...Object.keys(FILES), "server_name_indication", "verify"];
const PARAMETERS = [...TLS_PARAMETERS, "auth_mechanism", "heartbeat"];

type Options = Pick<Address, "mechanism" | "heartbeat" | "tls">;

/** Reads RabbitMQ's URI query parameters. A refusal quotes only names that are known, and never a value. */
export function readQuery(query: string, secure: boolean, decode: (text: string) => string): Options {
  const given = new Map<string, string>();
  for (const pair of query.split("&").filter(Boolean)) {
    const [name, ...rest] = pair.split("=");
    if (!PARAMETERS.includes(name)) {
      throw badInput("The broker URL has an unknown query parameter", `Harrier knows ${PARAMETERS.join(", ")}.`);
    }
    if (given.has(name)) throw badInput(`The broker URL gives ${name} twice`, "Keep one.");
    if (!secure && TLS_PARAMETERS.includes(name)) {
      throw badInput(`The broker URL has ${name} but does not use TLS`, "Start it with amqps://.");
    }
    given.set(name, decode(rest.join("=")));
    if (given.get(name) === "") throw badInput(`The broker URL gives ${name} no value`, `Write ${name}=VALUE.`);
  }
  const heartbeat = given.get("heartbeat");
  return {
    mechanism: readMechanism(given),
    ...(heartbeat !== undefined && { heartbeat: readHeartbeat(heartbeat) }),
    ...(secure && { tls: readTls(given) }),
  };
}

function readMechanism(given: Map<string, string>): Address["mechanism"] {
  const mechanism = given.get("auth_mechanism")?.toLowerCase() ?? "plain";
  if (mechanism !== "plain" && mechanism !== "external") {
    throw badInput("The broker URL's auth_mechanism must be plain or external");
  }
  if (mechanism === "external" && !given.has("certfile")) {
    throw badInput(
      "The broker URL has auth_mechanism=external but no client certificate",
      "Use amqps:// with certfile=FILE&keyfile=FILE.",
    );
  }
  return mechanism;
}

function readHeartbeat(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw badInput("The broker URL's heartbeat must be a whole number of seconds from 0 to 65535");
}

function readTls(given: Map<string, string>): NonNullable<Address["tls"]> {
  const serverName = given.get("server_name_indication");
  if ((given.get("verify") ?? "verify_peer") !== "verify_peer" || serverName === "disable") {
    throw badInput(
      "The broker URL turns certificate verification off, which Harrier never does",
      "Trust a private CA with cacertfile=FILE, and give the certificate's name with server_name_indication=NAME.",
    );
  }
  if (given.has("certfile") !== given.has("keyfile")) {
    throw badInput("The broker URL has only one of certfile and keyfile", "Give both; they may be the same file.");
  }
  const tls: Address["tls"] = serverName === undefined ? {} : { serverName };
  for (const [name, key] of Object.entries(FILES)) {
    const path = given.get(name);
    if (path !== undefined) tls[key] = resolve(path);
  }
  return tls;
}
