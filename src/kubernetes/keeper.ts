import { createServer, type Socket } from "node:net";
import process from "node:process";
import { EXIT } from "../support/errors.ts";
import { KEEPER_SOCKET } from "./protocol.ts";

/** How long a pod waits for its agent, which comes only once all pods run. */
const WAIT_MS = 10 * 60_000;

/**
 * A pod's first process. The runner starts the agent beside it, with `kubectl exec`, so that nothing they say reaches
 * the pod's log. This ends the pod when the agent has gone, or never comes.
 */
export function keep(): Promise<number> {
  return new Promise((resolve) => {
    const end = (): void => resolve(EXIT.ok);
    const unclaimed = setTimeout(end, WAIT_MS);
    let agent: Socket | null = null;
    createServer((socket) => {
      clearTimeout(unclaimed);
      agent = socket.on("error", () => {}).on("close", end).resume();
    }).listen(KEEPER_SOCKET);
    process.on("SIGTERM", () => agent ? agent.write("stop") : end());
  });
}
