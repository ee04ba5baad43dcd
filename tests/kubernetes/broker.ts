// Runs in the test cluster's network: a private broker, which pods reach at the bridge's address. Prints its URLs.
// The argument is a folder of certificates, for a port that takes TLS from clients that have one.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import process from "node:process";
import * as tls from "node:tls";
import { openBroker } from "../../src/broker/open.ts";

const BRIDGE = "10.88.0.1";
const broker = await openBroker({ kind: "local", managed: true }, () => {}, new AbortController().signal);

async function expose(port, secure = null) {
  const server = (secure ? tls.createServer : createServer)({ noDelay: true, ...secure }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [[near, far], [far, near]]) {
      from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  }).listen(0, BRIDGE);
  await once(server, "listening");
  return `${BRIDGE}:${server.address().port}`;
}

const { username, password, port } = broker.address;
const [ca, cert, key] = ["ca.pem", "server.pem", "server.key"].map((name) => readFileSync(join(process.argv[2], name)));
console.log(JSON.stringify({
  HARRIER_URL: `amqp://${username}:${password}@${await expose(port)}`,
  HARRIER_MANAGEMENT_URL: `http://${await expose(Number(new URL(broker.management.url).port))}`,
  secureUrl: `amqps://${username}:${password}@${await expose(port, { ca, cert, key, requestCert: true })}`,
}));
await once(process.stdin.resume(), "end");
await broker.close();
process.exit(0);
