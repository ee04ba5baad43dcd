import { join } from "node:path";
import { type Errand, runErrand } from "../process/errand.ts";
import { guard } from "../process/guardian.ts";
import { pause } from "../support/deadline.ts";
import { broken } from "../support/errors.ts";
import { commandLine, type Whereto } from "./environment.ts";

const LOG = "command.log";

/** Where a fault's commands run, for how long each may, and what ends the round. */
export interface CommandSetting {
  whereto: Whereto;
  logFolder: string;
  ms: number;
  signal: AbortSignal;
}

/** A user's `run`, and the `recover` that follows it however the round or Harrier ends. */
export class FaultCommand {
  #withdraw = (): void => {};
  #running: Promise<unknown> = Promise.resolve();
  #recovered: Promise<void> | undefined;

  constructor(readonly recovery: string[] | undefined, readonly setting: CommandSetting) {}

  async run(command: string[]): Promise<void> {
    if (this.recovery) this.#withdraw = guard({ recover: this.#errand(this.recovery) });
    // The guard holds from the next turn.
    await (this.#running = pause(0).then(() => this.#carryOut("run", command, this.setting.signal)));
  }

  /** Runs it once, however often this is called. No interrupt ends it. */
  recover(): Promise<void> {
    return this.#recovered ??= this.#running.catch(() => {}).then(() => {
      const ended = this.recovery && this.#carryOut("recover", this.recovery);
      this.#withdraw();
      return ended;
    });
  }

  /** Its output goes straight to a file, where nothing could take a password out, so it is given none. */
  #errand(command: string[]): Errand {
    const { whereto, logFolder } = this.setting;
    const { env: { AMQP_URL: _, ...env }, ...line } = commandLine(command, {}, whereto);
    return { ...line, env, log: join(logFolder, LOG) };
  }

  async #carryOut(name: string, command: string[], signal?: AbortSignal): Promise<void> {
    const { ms, whereto } = this.setting;
    const failure = await runErrand(this.#errand(command), ms, signal);
    if (failure === null) return;
    throw broken(
      `The fault's ${name} command (${command[0]}) ${failure}`,
      name === "recover"
        ? "Your broker may still be down: check it."
        : `It runs in ${whereto.workingFolder}, without a shell, and must exit with 0.`,
    );
  }
}
