/** Everything needed to connect to a broker. Plain data, so that it can travel to a worker on standard input. */
export interface Address {
  host: string;
  port: number;
  vhost: string;
  username: string;
  password: string;
  /** `external` logs in with the client certificate. */
  mechanism: "plain" | "external";
  /** Seconds; the broker's own value when absent. */
  heartbeat?: number;
  /** Present for `amqps`. The files' paths are absolute. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string; serverName?: string };
}

/** The address of a private broker: `guest`, on loopback. */
export function loopbackAddress(port: number): Address {
  return { host: "127.0.0.1", port, vhost: "/", username: "guest", password: "guest", mechanism: "plain" };
}

/** Whether the host is this machine by its very name. */
export function isLoopback({ host }: Address): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/i.test(host);
}
