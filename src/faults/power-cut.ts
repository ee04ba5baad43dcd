import { type FaultKind, NODES } from "./fault.ts";
import { kill } from "./kill.ts";

export const powerCut: FaultKind = {
  meaning: "a kill that also loses whatever was not synced to disk",
  done: "cut off from power",
  effects: { ...kill.effects, losesUnsynced: true },
  targets: [...NODES, "cluster"],
  async inject(target) {
    await target.cutPower!();
    return { recover: () => target.restart() };
  },
};
