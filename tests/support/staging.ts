import { mkdtempSync, rmSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { freePorts, startBroker } from "./broker.ts";
import { makeCertificates } from "./certificates.ts";

export const PASSWORD = "Zq7 p@ss/w:rd#?%é";
export const VHOST = "team a/50%25";
export const HAS_IPV6 = Object.values(networkInterfaces()).flat().some((entry) => entry?.address === "::1");

/** What the manual says that a run needs. */
const LEAST = "^(harrier\\.|amq\\.gen-|amq\\.default$)";

const grant = (user: string, vhost: string, names: string) => ({
  user,
  vhost,
  configure: names,
  write: names,
  read: names,
});

/** A broker as a team would run it: users, virtual hosts, a size limit, and TLS that demands a client certificate. */
export async function startStaging() {
  const folder = mkdtempSync(join(tmpdir(), "harrier-staging-"));
  makeCertificates(folder);
  const [tlsPort, ipv6Port] = await freePorts(2);
  const broker = await startBroker({
    plugins: ["rabbitmq_auth_mechanism_ssl"],
    config: `
listeners.ssl.1 = 127.0.0.1:${tlsPort}
${HAS_IPV6 ? `listeners.tcp.2 = ::1:${ipv6Port}` : ""}
ssl_options.cacertfile = ${folder}/ca.pem
ssl_options.certfile = ${folder}/server.pem
ssl_options.keyfile = ${folder}/server.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
max_message_size = 65536`,
    definitions: {
      users: ["alice", "reader"].map((name) => ({ name, password: PASSWORD, tags: "" })),
      vhosts: [{ name: VHOST }, { name: "closed" }],
      permissions: [grant("alice", "/", LEAST), grant("alice", VHOST, LEAST), grant("reader", "/", "^$")],
    },
  });
  const login = (user = "alice") => `${user}:${encodeURIComponent(PASSWORD)}@`;
  return {
    broker,
    folder,
    tlsPort,
    ipv6Port,
    login,
    plain: `127.0.0.1:${broker.address.port}`,
    /** The query of an amqps URL that trusts `ca` and presents `client`. */
    files: (ca = "ca", client = "client") =>
      `cacertfile=${folder}/${ca}.pem&certfile=${folder}/${client}.pem&keyfile=${folder}/${client}.key`,
    close: () => broker.close().finally(() => rmSync(folder, { recursive: true })),
  };
}
