// A process that owns something, prints what as a line of JSON, and lets go of it when its input ends.
import { spawn } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import process from "node:process";
import { text } from "node:stream/consumers";
import { loopbackAddress } from "../../src/amqp/address.ts";
import { openBroker } from "../../src/broker/open.ts";
import { announceBroker } from "../../src/broker/standing.ts";
import { dismissGuardian, guard } from "../../src/process/guardian.ts";
import { makeScratch } from "../../src/process/scratch.ts";

let release = () => Promise.resolve();

function sleeper() {
  const child = spawn("sleep", ["120"], { detached: true, stdio: "ignore" });
  child.unref();
  return child.pid;
}

const owners = {
  async broker(choice, freeze) {
    const said = [];
    try {
      const broker = await openBroker(JSON.parse(choice), (line) => said.push(line), new AbortController().signal);
      release = () => broker.close().then(dismissGuardian);
      if (freeze) await broker.control.nodes[0].freeze();
      return { said, info: broker.info, address: broker.address };
    } catch ({ message, hint, exitCode }) {
      return { said, error: { message, hint, exitCode } };
    }
  },
  async guards(sudden) {
    const [guarded, withdrawn] = [sleeper(), sleeper()];
    const { path, inMemory } = makeScratch("test");
    guard({ group: withdrawn })();
    guard({ group: guarded });
    process.kill(guarded, "SIGSTOP");
    const owned = { guarded, withdrawn, path, inMemory };
    if (!sudden) return owned;
    console.log(JSON.stringify(owned));
    await new Promise(setImmediate);
    process.kill(process.pid, "SIGKILL");
  },
  async dismissals() {
    const turns = [];
    while (turns.length < 2) {
      const { path } = makeScratch("test");
      const mode = statSync(path).mode & 0o777;
      await dismissGuardian();
      turns.push({ mode, left: existsSync(path) });
    }
    return { turns };
  },
  async announcement(port) {
    release = await announceBroker(loopbackAddress(Number(port)));
    return {};
  },
};

const [name, ...args] = process.argv.slice(2);
console.log(JSON.stringify(await owners[name](...args)));
await text(process.stdin);
await release();
