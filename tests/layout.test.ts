import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "bun:test";
import { ROOT } from "./support/harrier.ts";

const sources = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"))
  .map((file) => {
    const text = readFileSync(join(ROOT, "src", file), "utf8");
    const imports = [...text.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, path]) => path);
    return { file, folder: file.split("/")[0], imports };
  });

test("imports between folders form no cycle", () => {
  const needs = new Map(sources.map(({ folder }) => [folder, new Set()]));
  for (const { file, folder, imports } of sources) {
    for (const path of imports.filter((path) => path.startsWith("."))) {
      const other = join(dirname(file), path).split("/")[0];
      if (other !== folder && needs.has(other)) needs.get(folder).add(other);
    }
  }
  for (let peeled = true; peeled;) {
    peeled = [...needs].some(([folder, others]) =>
      [...others].every((other) => !needs.has(other)) && needs.delete(folder)
    );
  }
  expect([...needs.keys()]).toEqual([]);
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
