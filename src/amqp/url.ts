import { isIPv6 } from "node:net";
import { badInput, type HarrierError } from "../support/errors.ts";
import { type Address, bracketed, isLoopback } from "./address.ts";
import { readQuery } from "./query.ts";

const SHAPE = "amqp://USER:PASSWORD@HOST:PORT/VHOST";
const ESCAPES = "Write @ as %40, / as %2F, : as %3A, ? as %3F, # as %23, % as %25 and a space as %20.";
const MAX_URL_LENGTH = 16_384;
/** AMQP sends the name as a short string. */
const MAX_VHOST_BYTES = 255;

/** Any part of a malformed URL may be a piece of the password, so a refusal quotes none of it. */
function refuse(fault: string, hint = `Write it as ${SHAPE}.`): HarrierError {
  return badInput(`The broker URL ${fault}`, hint);
}

/** The URLs in a text that has one, or several with white space between. Any other space is `parseUrl`'s to refuse. */
export function splitUrls(text: string): string[] {
  return text.trim().split(/(?<!\s)\s+(?=amqps?:\/\/)/i).map((url, at, all) =>
    at < all.length - 1 ? url.replace(/,$/, "") : url
  );
}

/** Reads an AMQP URI as RabbitMQ specifies it, and refuses what clients would read in different ways. */
export function parseUrl(url: string): Address {
  const text = url.trim();
  if (text === "") throw refuse("is empty");
  if (text.length > MAX_URL_LENGTH) throw refuse(`is longer than ${MAX_URL_LENGTH} characters`);
  if (/[\s\p{Cc}#]/u.test(text)) throw refuse("contains an unescaped #, space or control character", ESCAPES);
  const parts = /^amqp(s?):\/\/([^/?]*)([^?]*)\??(.*)$/i.exec(text);
  if (!parts) throw refuse("does not start with amqp:// or amqps://");
  const [, secure, authority, path, query] = parts;
  const at = authority.indexOf("@");
  if (`${authority.slice(at + 1)}${path}${query}`.includes("@")) {
    throw refuse("is ambiguous: an unescaped @, / or ? hides where the host begins", ESCAPES);
  }
  const options = readQuery(query, secure !== "", decode);
  return {
    ...readEndpoint(authority.slice(at + 1), secure ? 5671 : 5672),
    vhost: readVhost(path),
    ...readLogin(at < 0 ? null : authority.slice(0, at), options.mechanism),
    ...options,
  };
}

function decode(text: string): string {
  if (text.includes("%00")) throw refuse("contains %00, which AMQP cannot carry");
  try {
    return decodeURIComponent(text);
  } catch {
    throw refuse("contains a % that does not begin an escape of UTF-8", ESCAPES);
  }
}

function readEndpoint(text: string, defaultPort: number): Pick<Address, "host" | "port"> {
  const parts = /^(?:\[([^\]]*)\]|([^:[\]]*))(?::(\d*))?$/.exec(text);
  if (!parts) {
    throw refuse("has no valid host and port", `Write it as ${SHAPE}, with an IPv6 address in brackets: [::1].`);
  }
  const [, literal, name, digits] = parts;
  const host = decode(literal ?? name);
  if (host === "") throw refuse("names no host");
  if (literal === undefined ? !/^[\w.-]+$/.test(host) : !isIPv6(host)) throw refuse("has an invalid host");
  const port = digits ? Number(digits) : defaultPort;
  if (port < 1 || port > 65_535) throw refuse("has a port outside 1 to 65535");
  return { host, port };
}

function readVhost(path: string): string {
  if (path === "") return "/";
  if (path === "/") {
    throw refuse(
      "ends in a slash, which names a virtual host with an empty name",
      "For the default virtual host, remove the slash or write /%2F.",
    );
  }
  if (path.includes("/", 1)) {
    throw refuse("has more than one path segment", "Write a slash in the virtual host's name as %2F.");
  }
  const vhost = decode(path.slice(1));
  if (new TextEncoder().encode(vhost).length > MAX_VHOST_BYTES) {
    throw refuse(`names a virtual host longer than ${MAX_VHOST_BYTES} bytes`);
  }
  return vhost;
}

function readLogin(text: string | null, mechanism: Address["mechanism"]): Pick<Address, "username" | "password"> {
  if (mechanism === "external") {
    if (text === null) return { username: "", password: "" };
    throw refuse("has both a user and auth_mechanism=external", "The certificate names the user: remove one of them.");
  }
  if (text === null) return { username: "guest", password: "guest" };
  const parts = text.split(":");
  if (parts.length > 2) throw refuse("is ambiguous: more than one : comes before the @", ESCAPES);
  if (parts.length < 2 || parts[0] === "") throw refuse("needs both a user and a password before the @");
  return { username: decode(parts[0]), password: decode(parts[1]) };
}

/** `host:port`, with an IPv6 address in brackets. */
export function endpointOf({ host, port }: Address): string {
  return `${bracketed(host.replace("%", "%25"))}:${port}`;
}

/** The broker's name in a message. */
export function describeAddress(address: Address): string {
  return `${endpointOf(address)} (virtual host ${JSON.stringify(address.vhost)})`;
}

function formatUrl(address: Address, login: string): string {
  const path = address.vhost === "/" ? "" : `/${encodeURIComponent(address.vhost)}`;
  return `${address.tls ? "amqps" : "amqp"}://${login}${endpointOf(address)}${path}`;
}

/** A URL that is safe to show and to store. */
export function publicUrl(address: Address): string {
  const implied = address.mechanism === "external" || (address.username === "guest" && isLoopback(address));
  return formatUrl(address, implied ? "" : `${encodeURIComponent(address.username)}@`);
}

/**
 * The URL with its password, for the environment of a user's consumer and nothing else. It leaves out the TLS
 * parameters: pika refuses RabbitMQ's, and its own `ssl_options` would turn verification off.
 */
export function secretUrl(address: Address): string {
  const { username, password, mechanism, heartbeat } = address;
  const login = mechanism === "external" ? "" : `${encodeURIComponent(username)}:${encodeURIComponent(password)}@`;
  return formatUrl(address, login) + (heartbeat === undefined ? "" : `?heartbeat=${heartbeat}`);
}
