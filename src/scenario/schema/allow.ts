import { z } from "zod";
import { isLoopback } from "../../amqp/address.ts";
import { parseEndpoint } from "./dependencies.ts";

/** The entry of `allow` for every server that a program runs itself. */
export const SELF = "self";

/** An entry that is no host, in the one way that reports write it: a port of this machine, a Unix socket, or `SELF`. */
export function localPlaceOf(entry: string): string | null {
  const endpoint = parseEndpoint(entry);
  if (endpoint) return isLoopback(endpoint) ? `localhost:${endpoint.port}` : null;
  return entry === SELF || /^[/@].{1,4095}$/.test(entry) ? entry : null;
}

/** It is not quoted when it is refused, since it may be a URL with a password. */
export const allowEntry = z.string().refine(
  (given) =>
    z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]).safeParse(given).success || /^[\w.-]{1,255}$/.test(given) ||
    localPlaceOf(given) !== null,
  "must be a host's name, an IP address, a range such as 10.0.0.0/8, or the absolute path of a Unix socket. Only localhost can have a port",
);
