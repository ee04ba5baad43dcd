import { shellWord } from "../support/shell.ts";
import { printable } from "../support/text.ts";

/** As in `--ignore a --ignore b`. */
export function flagsFor(flag: string, names: string[]): string {
  return printable(names.map((name) => `--${flag} ${shellWord(name)}`).join(" "));
}

export function strayEventDismissal(queue: string): string {
  const flag = flagsFor("ignore", [`queue ${queue}`]);
  return `If a failed request may send a message there, as a log or a notice of the failure, hunt with ${flag}.`;
}
