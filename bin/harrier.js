#!/bin/sh
// 2>/dev/null; exec sh "$(dirname "$(readlink -f "$0")")/launch.sh" "$@"
// A shell stops at the line above. The rest is for `deno task` and `bunx --bun`, which read a bin as JavaScript.
import process from "node:process";

if (!process.versions.deno && !process.versions.bun) {
  console.error("Harrier runs on Deno or Bun, not on Node.js. Start it as a command: npx harrier");
  process.exit(4);
}
const built = !process.versions.bun && import.meta.url.includes("/node_modules/");
await import(new URL(built ? "../dist/main.js" : "../src/main.ts", import.meta.url).href);
