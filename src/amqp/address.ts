/** Everything needed to connect to a broker. Plain data, so that it can travel to a worker on standard input. */
export interface Address {
  host: string;
  port: number;
  vhost: string;
  username: string;
  password: string;
  /** `external` logs in with the client certificate. */
  mechanism: "plain" | "external";
  /** Which of the broker's nodes it leads to, from 0, if that is known. */
  node?: number;
  /** Seconds; the broker's own value when absent. */
  heartbeat?: number;
  /** Gives the port on loopback of the runner's tunnel to it. As a function, it is left behind when the address travels. */
  via?: () => number;
  /** Present for `amqps`. The files' paths are absolute. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string; serverName?: string };
}

export type Credentials = Pick<Address, "username" | "password">;

export const GUEST: Credentials = { username: "guest", password: "guest" };

/** The address of a private broker. */
export function loopbackAddress(port: number, login = GUEST): Address {
  return { host: "127.0.0.1", port, vhost: "/", ...login, mechanism: "plain" };
}

/** The usual ones, without TLS and with it. */
export const AMQP_PORTS = [5672, 5671];

/** Whether the host is this machine by its very name. */
export function isLoopback({ host }: { host: string }): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/i.test(host);
}

/** A host as it stands before a port: an IPv6 address has brackets. */
export function bracketed(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** A broker's nodes in the order in which they are tried, starting with this one. */
export function startingAt<T>(nodes: T[], first: number): T[] {
  return [...nodes.slice(first), ...nodes.slice(0, first)];
}
