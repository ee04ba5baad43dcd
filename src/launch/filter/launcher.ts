import { constants } from "node:os";
import process from "node:process";
import { call, words } from "./libc.ts";
import { sendDescriptor } from "./mailbox.ts";
import { installFilter } from "./seccomp.ts";

/** The program's variables have this before their names, so that one such as NODE_OPTIONS does not act on the launcher. */
export const FOR_PROGRAM = "HARRIER_FOR_PROGRAM_";
/** As a shell exits when it cannot run a command. */
const CANNOT_RUN = 126;

/** Installs the filter, hands it to the receiver's mailbox, and becomes the user's program. Returns only if that fails. */
export function launch([mailbox, file, ...command]: string[]): number {
  const variables = Object.entries(process.env).filter(([name]) => name.startsWith(FOR_PROGRAM))
    .map(([name, value]) => `${name.slice(FOR_PROGRAM.length)}=${value}`);
  if (!sendDescriptor(mailbox, installFilter())) return CANNOT_RUN;
  // The runtimes ignore these, and a program would inherit that.
  for (const signal of [constants.signals.SIGPIPE, constants.signals.SIGXFSZ]) call("signal", signal, 0);
  call("execvpe", file, words([...command, 0]), words([...variables, 0]));
  call("perror", `Cannot run ${command[0]}`);
  return CANNOT_RUN;
}
