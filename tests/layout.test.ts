import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "bun:test";
import { ROOT } from "./support/harrier.ts";

/** From the bottom up. A folder imports only from those before it. */
const LAYERS = [
  "support",
  "metrics",
  "amqp",
  "process",
  "faults",
  "topology",
  "scenario",
  "workload",
  "result",
  "history",
  "worker",
  "network",
  "broker",
  "launch",
  "kubernetes",
  "round",
  "ledger",
  "analysis",
  "report",
  "experiment",
  "tutorial",
  "cli",
];
/** These judge from what was saved, so they know nothing of what ran. */
const JUDGING = ["ledger", "analysis", "report"];
const RUNNING = ["worker", "network", "broker", "launch", "kubernetes", "round"];

const sources = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((file) => file.includes("/") && file.endsWith(".ts") && !file.endsWith(".test.ts"))
  .map((file) => {
    const text = readFileSync(join(ROOT, "src", file), "utf8");
    const imports = [...text.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, path]) => path);
    const folders = imports.filter((path) => path.startsWith(".")).map((path) =>
      join(dirname(file), path).split("/")[0]
    );
    return { file, text, folder: file.split("/")[0], imports, folders };
  });

const offenders = (test) => sources.filter(test).map(({ file }) => file);
const above = (layer) => ({ folder }) => LAYERS.indexOf(folder) > LAYERS.indexOf(layer);

test("imports run one way, and what judges knows nothing of what ran", () => {
  expect(new Set(sources.map(({ folder }) => folder))).toEqual(new Set(LAYERS));
  expect(offenders(({ folder, folders }) => folders.some((other) => LAYERS.indexOf(other) > LAYERS.indexOf(folder))))
    .toEqual([]);
  expect(
    offenders(({ folder, folders }) => JUDGING.includes(folder) && folders.some((other) => RUNNING.includes(other))),
  ).toEqual([]);
  expect(offenders(({ folder, imports }) => folder === "analysis" && imports.some((path) => path.startsWith("node:"))))
    .toEqual([]);
});

test("nothing after the workload asks for a pattern, a user's command or a fault's action", () => {
  const later = sources.filter(above("workload")).filter(({ folder }) => folder !== "tutorial");
  const asking = /\bpattern [!=]==|\.pattern\b|consumers\.command|action [!=]== "/;
  expect(later.filter(({ text }) => asking.test(text)).map(({ file }) => file)).toEqual([]);
});

test("commander stays in the command line, and nothing comes from JSR or a URL", () => {
  const using = (pattern) => sources.filter(({ imports }) => imports.some((path) => pattern.test(path)));
  expect(new Set(using(/^commander$/).map(({ folder }) => folder))).toEqual(new Set(["cli"]));
  expect(using(/^(jsr|https?):/)).toEqual([]);
});

test("Deno and Bun get the same amqplib", () => {
  const read = (file) => JSON.parse(readFileSync(join(ROOT, file), "utf8"));
  expect(read("deno.json").imports.amqplib).toBe(`npm:amqplib@${read("package.json").dependencies.amqplib}`);
});
