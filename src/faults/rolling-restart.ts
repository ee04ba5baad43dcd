import type { FaultKind } from "./fault.ts";
import { stop } from "./stop.ts";

export const rollingRestart: FaultKind = {
  ...stop,
  meaning: "each node in turn, the next only when that is safe",
  done: "restarted in turn",
  targets: ["cluster"],
  inTurn: true,
};
