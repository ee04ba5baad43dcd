import process from "node:process";
import { createBirpc } from "birpc";
import { EXIT } from "../support/errors.ts";
import { sum } from "../support/sum.ts";
import { Alarm } from "../worker/alarm.ts";
import { overLines } from "../worker/protocol.ts";
import { Timetable } from "./pipe.ts";
import { Relay } from "./relay.ts";

/** How one node reaches all the others. `delay` is the milliseconds that a round trip takes longer. */
interface Reach {
  silent: boolean;
  delay: number;
}

/** The calls that the process of a cluster's relays takes. */
export interface LinkCalls {
  /** Given the nodes' own ports, gives the port at which each node reaches each. */
  open(ports: number[]): Promise<number[][]>;
  set(node: number, reach: Reach): void;
}

/** Runs a relay for each ordered pair of a cluster's nodes until standard input closes, and gives the exit code. */
export function links(): Promise<number> {
  const pairs: { ends: number[]; relay: Relay }[] = [];
  const reaches = new Map<number, Reach>();
  const calls: LinkCalls = {
    async open(ports) {
      const now = (): number => performance.now();
      const timetable = new Timetable(now, await Alarm.start(now));
      return await Array.fromAsync(ports, (_, from) =>
        Array.fromAsync(ports, (port, to) => {
          if (from === to) return port;
          const relay = new Relay([{ host: "127.0.0.1", port }], timetable, 0);
          pairs.push({ ends: [from, to], relay });
          return relay.open();
        }));
    },
    set(node, reach) {
      reaches.set(node, reach);
      for (const { ends, relay } of pairs) {
        const both = ends.flatMap((end) => reaches.get(end) ?? []);
        relay.change({ silent: both.some(({ silent }) => silent), delay: sum(both.map(({ delay }) => delay)) / 2 });
      }
    },
  };
  createBirpc<object, LinkCalls>(calls, overLines(process.stdin, process.stdout, () => {}));
  return new Promise((exit) => process.stdin.on("end", () => exit(EXIT.ok)));
}
