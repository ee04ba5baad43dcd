import process from "node:process";
import type { View } from "../report/terminal.ts";
import { EXIT, type ExitCode, HarrierError, messageOf } from "../support/errors.ts";

export function view(): View {
  const { isTTY, columns } = process.stdout;
  return { colour: Boolean(isTTY) && !process.env.NO_COLOR, width: isTTY && columns > 0 ? columns : 120 };
}

/** The answer, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${text.trimEnd()}\n`);
}

/** Anything else, on standard error. A URL typed in the wrong place can be quoted back, so its login is taken out. */
export function tell(text: string): void {
  const withoutLogins = text.replace(/(amqps?:\/\/)\S*@/gi, "$1***@");
  process.stderr.write(`${withoutLogins.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD").trimEnd()}\n`);
}

/** Shows an error, and gives the exit code that it calls for. */
export function complain(error: unknown): ExitCode {
  if (error instanceof HarrierError) {
    tell([`harrier: ${error.message}`, ...(error.hint ? [error.hint] : [])].join("\n"));
    return error.exitCode;
  }
  tell(`harrier: unexpected failure: ${error instanceof Error ? error.stack : messageOf(error)}`);
  return EXIT.broken;
}
