import { afterEach, beforeEach, expect, test } from "bun:test";
import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { startOwner } from "../../tests/support/broker-checks.ts";
import { loopbackAddress } from "../amqp/address.ts";
import { makeScratch } from "../process/scratch.ts";
import { findStandingBroker } from "./standing.ts";

const usersCache = process.env.XDG_CACHE_HOME;
let cache;

beforeEach(() => {
  cache = makeScratch("test");
  process.env.XDG_CACHE_HOME = cache.path;
});

afterEach(async () => {
  if (usersCache === undefined) delete process.env.XDG_CACHE_HOME;
  else process.env.XDG_CACHE_HOME = usersCache;
  await cache.remove();
});

test("of two standing brokers the older is found, then the other, and a killed one never", async () => {
  expect(await findStandingBroker()).toBeNull();
  const older = await startOwner(["announcement", "20002"], { runtime: "deno" });
  const newer = await startOwner(["announcement", "20001"]);
  expect(await findStandingBroker()).toEqual(loopbackAddress(20002));
  await older.end();
  expect(await findStandingBroker()).toEqual(loopbackAddress(20001));
  await newer.end("SIGKILL");
  expect(await findStandingBroker()).toBeNull();
}, 60_000);

test("a note whose pid now belongs to another process is dropped", async () => {
  const owner = await startOwner(["announcement", "20001"]);
  await owner.end("SIGKILL");
  const folder = join(cache.path, "harrier", readdirSync(join(cache.path, "harrier"))[0]);
  const [note] = readdirSync(folder);
  renameSync(join(folder, note), join(folder, note.replace(`_20001_${owner.pid}_`, `_20001_${process.pid}_`)));
  expect(await findStandingBroker()).toBeNull();
  expect(readdirSync(folder)).toEqual([]);
}, 60_000);
