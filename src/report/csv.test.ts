import { expect, test } from "bun:test";
import { lossResult } from "../../tests/support/report-samples.ts";
import { resultOf } from "../../tests/support/results.ts";
import { METRIC_NAMES } from "../metrics/catalog.ts";
import { roundsCsv } from "./csv.ts";

function records(csv: string) {
  const [head, ...rows] = csv.trimEnd().split("\n").map((line) => line.split(","));
  return rows.map((row) => Object.fromEntries(row.map((value, column) => [head[column], value])));
}

test("each round is a row with every metric, and no data is not 0", () => {
  const rows = records(roundsCsv(lossResult()));
  expect(rows.map((row) => row.lost)).toEqual(["95", "99", "97", "0", "0", "0"]);
  expect(rows[1]).toMatchObject({ variant: "noAck", round: "2", outage: "" });
  expect(Object.keys(rows[0])).toEqual(expect.arrayContaining(METRIC_NAMES));
});

test("a varied path is a column", () => {
  const rows = records(roundsCsv(resultOf({ rounds: 1, vary: { "consumers.prefetch": [1, "unlimited"] } })));
  expect(rows.map((row) => row["vary.consumers.prefetch"])).toEqual(["1", "unlimited"]);
});

test.each([
  ["=1+1", "'=1+1"],
  ["+1", "'+1"],
  ["-1+1", "'-1+1"],
  ["@SUM(A1)", "'@SUM(A1)"],
  ["\t =1", "'=1"],
  ['a,"b"\nc', '"a,""b"" c"'],
  ["a;=1", '"a;\'=1"'],
])("the name %j stays text in a spreadsheet", (name, cell) => {
  expect(roundsCsv(resultOf({}, {}, { name })).split("\n")[1]).toStartWith(`${cell},`);
});
