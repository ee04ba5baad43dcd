import type { Command } from "commander";
import { counted } from "../metrics/format.ts";
import { loadPlans } from "../scenario/load.ts";
import { addScenarioFlags, type ScenarioFlags } from "./flags.ts";
import { print } from "./output.ts";

async function validate(targets: string[], { json, ...flags }: ScenarioFlags & { json?: boolean }): Promise<void> {
  for (const { name, variants, rounds, claims, resolved } of await loadPlans(targets, flags)) {
    const parts = [
      counted(variants.length, "variant"),
      rounds === "auto" ? "rounds until decided" : counted(rounds, "round"),
      counted(claims.length, "claim"),
    ];
    print(json ? JSON.stringify(resolved) : `${name} is valid: ${parts.join(", ")}`);
  }
}

export function addValidate(program: Command): void {
  const command = program.command("validate")
    .description("check scenarios without a broker")
    .argument("<file...>", "files, folders or built-in names");
  addScenarioFlags(command).option("--json", "print each scenario with its defaults filled in").action(validate);
}
