import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import { scenarioFromDefinitions } from "../scenario/from-definitions.ts";
import { scenarioFromPerfTest } from "../scenario/perftest/scenario.ts";
import { scenarioJsonSchema } from "../scenario/schema/schema.ts";
import { scenarioTemplate } from "../scenario/template.ts";
import { badInput, messageOf } from "../support/errors.ts";
import { print, tell } from "./output.ts";
import { shellWord, startWords } from "./repeat-command.ts";

const SCHEMA_FILE = "harrier.schema.json";

/** False if the file is already there, in which case it is left alone. */
function create(path: string, text: string): boolean {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw badInput(`Cannot write ${path}: ${messageOf(error)}`);
  }
}

interface InitFlags {
  fromDefinitions?: string;
  fromPerftest?: string;
  vhost?: string;
}

function draftOf(file: string, { fromDefinitions, fromPerftest, vhost }: InitFlags): { text: string; notes: string[] } {
  const link = `./${SCHEMA_FILE}`;
  const folder = resolve(dirname(file));
  if (fromDefinitions !== undefined) {
    return scenarioFromDefinitions(relative(folder, fromDefinitions), folder, vhost, link);
  }
  if (vhost !== undefined) throw badInput("--vhost needs --from-definitions.");
  return fromPerftest === undefined
    ? { text: scenarioTemplate(link), notes: [] }
    : scenarioFromPerfTest(fromPerftest, link);
}

function init(name: string, flags: InitFlags): void {
  const file = /\.ya?ml$/i.test(name) ? name : `${name}.yaml`;
  const { text, notes } = draftOf(file, flags);
  for (const note of notes) tell(note);
  if (!create(file, text)) {
    throw badInput(`${file} already exists.`, "Give another name; Harrier does not overwrite it.");
  }
  const schema = join(dirname(file), SCHEMA_FILE);
  const alsoSchema = create(schema, `${JSON.stringify(scenarioJsonSchema(), null, 2)}\n`);
  print(
    `Wrote ${file}${alsoSchema ? `, and ${schema} for your editor` : ""}.\nRun it with: ${
      [...startWords(), "run", file].map(shellWord).join(" ")
    }`,
  );
}

export function addInit(program: Command): void {
  program.command("init")
    .description("write a commented scenario to start from")
    .argument("[name]", "the file's name", "scenario")
    .option("--from-definitions <file>", "start from the topology in a RabbitMQ definitions file")
    .addOption(
      new Option("--from-perftest <flags>", "start from PerfTest's flags, in quotes").conflicts("fromDefinitions"),
    )
    .option("--vhost <name>", "which of that file's virtual hosts")
    .action(init);
}
