import type { FaultKind } from "./fault.ts";
import { kill } from "./kill.ts";

export const command: FaultKind = {
  meaning: "your own run, and after the downtime your recover",
  done: "hit by your command",
  effects: { ...kill.effects, opaque: true },
  targets: ["broker"],
  needs: ["run"],
  takes: ["recover"],
  async inject(target, { run, recover }) {
    return { recover: await target.command!(run!, recover) };
  },
};
