// Runs in the test cluster's network: a private broker, which pods reach at the bridge's address. Prints its URLs.
import { connect, createServer } from "node:net";
import { once } from "node:events";
import process from "node:process";
import { openBroker } from "../../src/broker/open.ts";

const BRIDGE = "10.88.0.1";
const broker = await openBroker({ kind: "local", managed: true }, () => {}, new AbortController().signal);

async function expose(port) {
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [[near, far], [far, near]]) {
      from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  }).listen(0, BRIDGE);
  await once(server, "listening");
  return `${BRIDGE}:${server.address().port}`;
}

const { username, password, port } = broker.address;
console.log(JSON.stringify({
  HARRIER_URL: `amqp://${username}:${password}@${await expose(port)}`,
  HARRIER_MANAGEMENT_URL: `http://${await expose(Number(new URL(broker.management.url).port))}`,
}));
await once(process.stdin.resume(), "end");
await broker.close();
process.exit(0);
