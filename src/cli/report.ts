import { mkdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { resultText } from "../report/terminal.ts";
import { writeReports } from "../report/write.ts";
import { loadResult } from "../result/load.ts";
import { print, view } from "./output.ts";
import { shortPath } from "./show.ts";

async function report(path: string, { out }: { out?: string }): Promise<void> {
  const result = await loadResult(path);
  const folder = resolve(out ?? (statSync(path).isDirectory() ? path : dirname(path)));
  mkdirSync(folder, { recursive: true });
  await writeReports(folder, result);
  print(`${resultText(result, view()).trimEnd()}\n\nReport: ${shortPath(join(folder, "report.html"))}`);
}

export function addReport(program: Command): void {
  program.command("report")
    .description("write the reports again from a saved result")
    .argument("<result>", "a result.json or its folder")
    .option("--out <dir>", "where the reports go (default: beside the result)")
    .action(report);
}
