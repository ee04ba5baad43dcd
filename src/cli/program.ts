import process from "node:process";
import { Command, CommanderError } from "commander";
import { dismissGuardian } from "../process/guardian.ts";
import { inTime } from "../support/deadline.ts";
import { badInput, EXIT, type ExitCode, messageOf, unforeseen } from "../support/errors.ts";
import { outputFailed, STDERR, STDOUT } from "../support/output.ts";
import { VERSION } from "../support/version.ts";
import { COMMANDS } from "./commands.ts";
import { endWith, graceOver, outsideFailure } from "./interrupt.ts";
import { complain, print, tell } from "./output.ts";

/** How long the last words may hold up an exit that is overdue. */
const LAST_WORDS_MS = 1000;

function changeFolder(folder: string): void {
  try {
    process.chdir(folder);
  } catch (error) {
    throw badInput(`Cannot work in ${folder}: ${messageOf(error)}`);
  }
}

/** The command line. Only the commands that are `asked` for are loaded, so that it is soon on the screen. */
export async function programFor(asked: string[], exit: (code: ExitCode) => void): Promise<Command> {
  const program = new Command("harrier")
    .description("Measures what a RabbitMQ setting costs, and what it loses in a crash.")
    .version(VERSION)
    .option("-C <dir>", "work as if started in this folder")
    .on("option:C", changeFolder)
    .enablePositionalOptions()
    .configureOutput({ writeOut: print, writeErr: tell })
    .exitOverride();
  for (const [name, { description, examples, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(description).addHelpText("after", exampleText(examples));
    if (asked.includes(name)) (await load())(command, exit);
  }
  return program.addHelpText("after", exampleText([COMMANDS.run.examples[0], "run --help"]));
}

function exampleText(examples: string[]): string {
  return [`\nExample${examples.length > 1 ? "s" : ""}:`, ...examples.map((words) => `  harrier ${words}`)].join("\n");
}

async function execute(args: string[]): Promise<ExitCode> {
  let code: ExitCode = EXIT.ok;
  const asked = args.find((word, at) => args[at - 1] !== "-C" && Object.hasOwn(COMMANDS, word));
  const program = await programFor(asked ? [asked] : [], (exit) => code = exit);
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    code = error instanceof CommanderError ? (error.exitCode === 0 ? EXIT.ok : EXIT.badInput) : complain(error);
  }
  code = await dismissGuardian(tell).then(() => code, complain);
  await STDOUT.flushed();
  const failure = outsideFailure();
  if (failure) code = complain(failure);
  await STDERR.flushed();
  return code;
}

/** Runs one command line, and gives its exit code. */
export function main(args: string[]): Promise<ExitCode> {
  outputFailed.addEventListener("abort", () => endWith(outputFailed.reason));
  // Left alone, these end the runtime with the exit code of a failed claim.
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => endWith(unforeseen(error)));
  }
  return Promise.race([
    execute(args),
    graceOver.then((code) => inTime(Promise.all([STDOUT.flushed(), STDERR.flushed()]), LAST_WORDS_MS).then(() => code)),
  ]);
}
