import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "bun:test";
import { PYTHON } from "../../../tests/support/python.ts";
import { ProgramHandle } from "../../network/program-handle.ts";
import { HAS_PROC } from "../../process/tree.ts";
import { ConnectionWatch } from "./connection-watch.ts";
import { Destinations } from "./destinations.ts";

/** pika makes such a pair for each connection, so that one thread can wake another. */
const CHURNS_PAIRS = `
import socket, sys, time
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
for _ in range(1000):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pair = socket.create_connection(listener.getsockname()), listener.accept()[0]
    for end in pair:
        time.sleep(0.001)
        end.close()`;

test.skipIf(!HAS_PROC)(
  "a local server that is reached past the relays is named, and a program's own sockets are not",
  async () => {
    const server = createServer((client) => client.resume()).listen(0, "127.0.0.1");
    await once(server, "listening");
    const { port } = server.address();
    const program = spawn(PYTHON, ["-c", CHURNS_PAIRS, `${port}`], { detached: true, stdio: "inherit" });
    const [ended, over] = [once(program, "exit"), new AbortController()];
    const destinations = new Destinations([], []);
    const watch = new ConnectionWatch({ destinations, dependencies: [], relays: [], ownPorts: [], brokerPorts: [] });
    watch.follow({ handle: new ProgramHandle({ pid: program.pid }), group: "api", name: "The API" }, ended);
    await Promise.race([watch.run(over.signal), ended]).finally(() => over.abort());
    server.close();
    expect([program.exitCode, ...watch.bypasses.keys()]).toEqual([
      0,
      `The API connected to 127.0.0.1:${port} without a relay, so no fault was tried on that connection.`,
    ]);
  },
);
