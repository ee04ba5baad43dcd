import type { Credentials } from "../amqp/address.ts";
import type { Management } from "../amqp/management.ts";

/** What a scenario asks of a private broker. */
export interface BrokerSetup {
  /** Keys of rabbitmq.conf. */
  config?: Record<string, string | number | boolean>;
  plugins?: string[];
  nodes?: number;
  /** Whether Harrier needs its HTTP API. */
  managed?: boolean;
  /** Whether its nodes reach each other through relays. */
  relayed?: boolean;
  /** Whether each node has a file system of Harrier's own. */
  ownDisks?: boolean;
}

/** Additions to a private broker's configuration. */
export interface Extras extends Pick<BrokerSetup, "nodes" | "relayed" | "ownDisks"> {
  /** Lines of rabbitmq.conf. */
  config?: string;
  plugins?: string[];
  /** Arguments of the VM. */
  erlang?: string;
  managed?: boolean;
}

const MANAGEMENT = "rabbitmq_management";

export function extrasOf(
  { config: { channel_tick_interval: tick, ...config } = {}, plugins = [], managed, nodes, relayed, ownDisks }:
    BrokerSetup,
): Extras {
  // Some plugins bring the API along, which would then listen on every interface.
  const api = managed || plugins.length > 0;
  // Gathering statistics costs the broker time, so they stay off unless the plugin was asked for.
  const quiet = api && !plugins.some((name) => /management|_top$|_tracing$/.test(name));
  const lines = Object.entries({
    ...config,
    ...quiet && { "management.disable_stats": true, "management_agent.disable_metrics_collector": true },
  });
  return {
    config: lines.map(([key, value]) => `${key} = ${value}`).join("\n"),
    plugins: [...new Set([...plugins, ...api ? [MANAGEMENT] : []])],
    // How often consumer timeouts are checked. rabbitmq.conf has no key for it.
    erlang: tick === undefined ? "" : `-rabbit channel_tick_interval ${tick}`,
    managed: api,
    ...{ nodes, relayed, ownDisks },
  };
}

export function loopbackManagement(port: number, { username, password }: Credentials): Management {
  return { url: `http://127.0.0.1:${port}`, username, password };
}
