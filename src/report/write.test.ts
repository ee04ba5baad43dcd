import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { gatedResult, lossResult } from "../../tests/support/report-samples.ts";
import { appendStepSummary, writeComparison, writeIndex, writeProgress, writeReports } from "./write.ts";

const root = mkdtempSync(join(tmpdir(), "harrier-reports-"));
afterAll(() => rmSync(root, { recursive: true }));

const read = (...path: string[]) => readFileSync(join(root, ...path), "utf8");
const listed = (folder: string) => readdirSync(join(root, folder)).sort();

test("a saved result gives the same bytes again", async () => {
  await writeReports(join(root, "first"), lossResult());
  await writeReports(join(root, "again"), JSON.parse(JSON.stringify(lossResult())));
  const logs = ["1-noAck.latency.hlog", "2-ack.latency.hlog"];
  expect(listed("first")).toEqual([...logs, "junit.xml", "report.html", "report.md", "rounds.csv"]);
  for (const name of listed("first")) expect(read("again", name)).toBe(read("first", name));
});

test("progress, a gated run and a comparison each write their own files", async () => {
  await writeProgress(join(root, "progress"), lossResult());
  await writeReports(join(root, "gated"), gatedResult());
  await writeComparison(join(root, "compared"), gatedResult().comparison!);
  expect(listed("progress")).toEqual(["report.md"]);
  expect(listed("gated")).toContain("comparison.html");
  expect(listed("compared")).toEqual(["comparison.html", "comparison.md", "junit.xml"]);
});

test("the index links to each report by a relative path", async () => {
  await writeIndex(join(root, "all", "index.html"), [{ folder: join(root, "a:b #1", "run"), result: lossResult() }]);
  expect(read("all", "index.html")).toContain('href="../a%3Ab%20%231/run/report.html"');
});

test("a folder that cannot be written is explained", async () => {
  writeFileSync(join(root, "file"), "");
  await expect(writeProgress(join(root, "file"), lossResult()))
    .rejects.toMatchObject({ exitCode: 4, message: expect.stringMatching(/^Cannot write .*report\.md/) });
});

test("the step summary is appended to, when there is one", async () => {
  const before = process.env.GITHUB_STEP_SUMMARY;
  try {
    process.env.GITHUB_STEP_SUMMARY = join(root, "summary.md");
    await appendStepSummary("# a\n");
    await appendStepSummary("# b\n");
    process.env.GITHUB_STEP_SUMMARY = "";
    await appendStepSummary("# c\n");
  } finally {
    if (before === undefined) delete process.env.GITHUB_STEP_SUMMARY;
    else process.env.GITHUB_STEP_SUMMARY = before;
  }
  expect(read("summary.md")).toBe("# a\n\n# b\n\n");
});
