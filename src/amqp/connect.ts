import type { Socket } from "node:net";
import { type ChannelModel, connect as open, credentials } from "amqplib";
import { within } from "../support/deadline.ts";
import { messageOf } from "../support/errors.ts";
import type { Address } from "./address.ts";
import { askReason } from "./ask-reason.ts";
import { explainRefusal, unanswered, vhostRefused } from "./refusal.ts";
import { tlsOptions } from "./tls.ts";

const CONNECT_MS = 10_000;
const CLOSE_MS = 2_000;

/** Opens a connection that the broker lists under `name`, or throws the cause and the remedy. */
export async function connect(address: Address, name: string): Promise<ChannelModel> {
  const { host, port, vhost, username, password, mechanism, heartbeat, tls } = address;
  const login = mechanism === "external" ? credentials.external() : credentials.plain(username, password);
  const secure = tls && tlsOptions(tls);
  const opening = open(
    // amqplib unescapes the virtual host even when it is given apart from a URL.
    { protocol: tls ? "amqps" : "amqp", hostname: host, port, vhost: encodeURIComponent(vhost), heartbeat },
    {
      ...secure,
      credentials: login,
      clientProperties: { connection_name: name },
      noDelay: true,
      timeout: CONNECT_MS,
    },
  ).then((connection) => connection.on("error", () => {}));
  try {
    return await within(opening, CONNECT_MS, () => unanswered(address));
  } catch (error) {
    opening.then(closeQuietly, () => {});
    if (messageOf(error).startsWith("Expected ConnectionOpenOk")) {
      throw vhostRefused(await askReason(address, login, secure), address);
    }
    throw explainRefusal(error, address);
  }
}

/** Closes a connection in whatever state, and frees its socket even if the broker does not answer. Never throws. */
export async function closeQuietly(connection: ChannelModel): Promise<void> {
  const { stream } = connection.connection as unknown as { stream: Socket };
  await within(connection.close(), CLOSE_MS, () => new Error("No answer to the close")).catch(() => {});
  // Only an error makes amqplib stop its heartbeat timer and fail what is still waiting.
  stream.destroy(new Error("Connection closed"));
}

/** What the broker says about itself. */
export function serverOf(connection: ChannelModel): { version: string; platform: string | null } {
  const { version, platform } = connection.connection.serverProperties;
  return { version: version ?? "unknown", platform: platform ?? null };
}
