import process from "node:process";
import { Command, CommanderError } from "commander";
import { dismissGuardian } from "../process/guardian.ts";
import { badInput, EXIT, type ExitCode, messageOf } from "../support/errors.ts";
import { VERSION } from "../support/version.ts";
import { addBroker } from "./broker.ts";
import { addCapacity } from "./capacity.ts";
import { addCompare } from "./compare.ts";
import { addInit } from "./init.ts";
import { addList } from "./list.ts";
import { complain, tell } from "./output.ts";
import { addReport } from "./report.ts";
import { addRun } from "./run.ts";
import { addTutorial } from "./tutorial.ts";
import { addValidate } from "./validate.ts";

const COMMANDS = [addRun, addList, addValidate, addInit, addCompare, addReport, addCapacity, addBroker, addTutorial];

function changeFolder(folder: string): void {
  try {
    process.chdir(folder);
  } catch (error) {
    throw badInput(`Cannot work in ${folder}: ${messageOf(error)}`);
  }
}

/** Runs one command line, and gives its exit code. */
export async function main(args: string[]): Promise<ExitCode> {
  let code: ExitCode = EXIT.ok;
  // A reader that has gone, as `head` does, is no reason to abandon a run and its clean-up.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const program = new Command("harrier")
    .description("Measures what a RabbitMQ setting costs, and what it loses in a crash.")
    .version(VERSION)
    .option("-C <dir>", "work as if started in this folder")
    .on("option:C", changeFolder)
    .enablePositionalOptions()
    .configureOutput({ writeErr: tell })
    .exitOverride();
  for (const add of COMMANDS) add(program, (exit) => code = exit);
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    code = error instanceof CommanderError ? (error.exitCode === 0 ? EXIT.ok : EXIT.badInput) : complain(error);
  }
  return await dismissGuardian().then(() => code, complain);
}
