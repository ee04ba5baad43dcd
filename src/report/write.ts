import { appendFile, mkdir } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import process from "node:process";
import writeFileAtomic from "write-file-atomic";
import type { Comparison, Result } from "../result/schema.ts";
import { broken, messageOf } from "../support/errors.ts";
import { roundsCsv } from "./csv.ts";
import { histogramLogs } from "./hlog.ts";
import { comparisonJunit, resultJunit } from "./junit.ts";
import { comparisonMarkdown, resultMarkdown } from "./markdown.ts";

/** File names, each with its text. */
type Files = Record<string, string>;

/** The charting library takes a while to load, so only a command that draws pays for it. */
const pages = (): Promise<typeof import("./html/pages.ts")> => import("./html/pages.ts");

/** The slow ones come last, so that the others are on disk if the process is ended early. */
const FORMATS: ((result: Result) => Files | Promise<Files>)[] = [
  (result) => ({ "report.md": resultMarkdown(result) }),
  (result) => ({ "rounds.csv": roundsCsv(result) }),
  (result) => ({ "junit.xml": resultJunit(result) }),
  histogramLogs,
  async (result) => ({ "report.html": (await pages()).resultPage(result) }),
  async ({ comparison }): Promise<Files> =>
    comparison ? { "comparison.html": (await pages()).comparisonPage(comparison) } : {},
];

async function writing(path: string, write: () => Promise<void>): Promise<void> {
  try {
    await write();
  } catch (error) {
    throw broken(`Cannot write ${path}: ${messageOf(error)}`, "Check that its folder is writable and has room.");
  }
}

async function save(folder: string, files: Files): Promise<void> {
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, name);
    await writing(path, async () => {
      await mkdir(folder, { recursive: true });
      await writeFileAtomic(path, text);
    });
  }
}

/** Writes every report of a run. Each file is replaced whole or not at all. */
export async function writeReports(folder: string, result: Result): Promise<void> {
  for (const format of FORMATS) await save(folder, await format(result));
}

/** Writes report.md alone, which is cheap enough to do after every round. */
export function writeProgress(folder: string, result: Result): Promise<void> {
  return save(folder, { "report.md": resultMarkdown(result) });
}

export async function writeComparison(folder: string, comparison: Comparison): Promise<void> {
  await save(folder, {
    "comparison.md": comparisonMarkdown(comparison),
    "junit.xml": comparisonJunit(comparison),
    "comparison.html": (await pages()).comparisonPage(comparison),
  });
}

/** Writes the page that leads to several runs' reports, by relative links. */
export async function writeIndex(file: string, runs: { folder: string; result: Result }[]): Promise<void> {
  const entries = runs.map(({ folder, result }) => {
    const steps = relative(dirname(file), join(folder, "report.html")).split(sep);
    return { link: steps.map(encodeURIComponent).join("/"), result };
  });
  await save(dirname(file), { [basename(file)]: (await pages()).indexPage(entries) });
}

/** Adds to the job's summary page when running in GitHub Actions. */
export async function appendStepSummary(markdown: string): Promise<void> {
  const path = process.env.GITHUB_STEP_SUMMARY;
  if (path) await writing(path, () => appendFile(path, `${markdown}\n`));
}
