import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterEach, expect, test } from "bun:test";
import { eventually } from "../../tests/support/broker-checks.ts";
import { Aims } from "./aims.ts";
import { Timetable } from "./pipe.ts";
import { Relay } from "./relay.ts";

const servers = [];
afterEach(() => servers.splice(0).forEach((server) => server.close()));

/** A stand-in for a node. It keeps what it gets, and repeats it in capitals unless it is frozen. */
async function startNode(node, frozen = false) {
  const state = { host: "127.0.0.1", node, got: "", ended: false };
  const server = createServer((socket) =>
    socket.on("error", () => {}).on("end", () => state.ended = true).on("data", (chunk) => {
      state.got += chunk;
      if (!frozen) socket.write(String(chunk).toUpperCase());
    })
  ).listen(0, state.host);
  servers.push(server);
  await once(server, "listening");
  return Object.assign(state, { port: server.address().port });
}

async function startRelay(nodes) {
  const relay = new Relay(nodes, new Timetable(() => performance.now(), null), 0);
  const port = await relay.open();
  const dial = () => {
    const client = { got: "", socket: connect(port, "127.0.0.1").on("error", () => {}) };
    client.socket.on("data", (chunk) => client.got += chunk).write("hello");
    return client;
  };
  return { relay, dial };
}

test("a new connection passes a frozen node by, and the next node and the listener get each byte once", async () => {
  const nodes = [await startNode(0, true), await startNode(1), await startNode(2)];
  const { relay, dial } = await startRelay(nodes);
  let seen = "";
  relay.listen = () => ({ fromClient: (chunk) => (seen += chunk, null), fromServer: () => null, closed() {} });
  const client = dial();
  await eventually(() => client.got === "HELLO");
  client.socket.write(" again");
  await eventually(() => client.got === "HELLO AGAIN");
  expect([seen, nodes[1].got, relay.nodes]).toEqual(["hello again", "hello again", [1]]);
  const next = dial();
  await eventually(() => next.got === "HELLO");
  expect([nodes[0].got, relay.nodes]).toEqual(["hello", [1, 1]]);
  relay.cut();
});

test.each([true, false])(
  "a severed relay passes nothing more, and tells whether its client closed: %p",
  async (closes) => {
    const node = await startNode(0);
    const { relay, dial } = await startRelay([node]);
    const told = [];
    const fromClient = (chunk) => String(chunk) === "ack and more" ? 3 : null;
    relay.listen = () => ({ fromClient, fromServer: () => null, closed: (by) => told.push(by) });
    const severed = new Promise((resolve) => relay.onStrike = () => resolve(relay.sever()));
    const client = dial();
    await eventually(() => client.got === "HELLO");
    client.socket.write("ack and more");
    await eventually(() => node.ended);
    expect(client.socket.destroyed).toBe(false);
    client.socket.write("unheard");
    if (closes) client.socket.destroy();
    expect(await severed).toBe(closes);
    await eventually(() => client.socket.destroyed);
    expect([node.got, client.got, told]).toEqual(["helloack", "HELLO", ["fault"]]);
  },
);

test.each([["kill", "hellohello"], ["cut", "hellohelloack"]])(
  "after a %s before a publish, the broker has %s from the program's two connections",
  async (reaction, got) => {
    const node = await startNode(0);
    const { relay, dial } = await startRelay([node]);
    const [aims, author] = [new Aims(() => 0), { role: "consumer", index: 0 }];
    const [victim, events] = [{ author, kill() {}, carriesId: () => true }, [{ type: "publish" }]];
    aims.arm(0, { author, at: "publish", moment: "before", wait: 0, reaction });
    relay.listen = (line) => ({
      fromClient(chunk) {
        if (String(chunk) !== "publish") return null;
        // The program does not wait for a confirm, so its ack is on the way before any fault can stop it.
        consumer.socket.write("ack");
        return aims.at({ victim, line, events }, ["before", "after"]) === "before" ? 0 : null;
      },
      fromServer: () => null,
      closed() {},
    });
    const [publisher, consumer] = [dial(), dial()];
    await eventually(() => publisher.got + consumer.got === "HELLOHELLO");
    publisher.socket.write("publish");
    await eventually(() => publisher.socket.destroyed && (consumer.socket.destroyed || consumer.got === "HELLOACK"));
    expect(node.got).toBe(got);
    const restarted = dial();
    await eventually(() => restarted.got === "HELLO");
    relay.cut();
  },
);
