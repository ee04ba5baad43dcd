import process from "node:process";
import { EXIT, HarrierError } from "../support/errors.ts";

/** Aborts on Ctrl-C, SIGTERM or a closed terminal, leaving the command to clean up and to save what it has. */
export function onInterrupt(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => controller.abort(new HarrierError("Interrupted.", EXIT.interrupted)));
  }
  return controller.signal;
}
