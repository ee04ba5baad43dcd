// Its claims are on latency. Beside other tests a stalled round leaves them open, and rounds are added for five minutes.
import { expect, test } from "bun:test";
import { sharedBroker } from "../support/shared-broker.ts";

const shared = sharedBroker();

test("burst holds, and fails with consumers.count=2", async () => {
  const sound = await shared.run("burst");
  const unsafe = await shared.run("burst", ["--set", "consumers.count=2", "--rounds", "1"]);
  expect([sound.code, unsafe.code]).toEqual([0, 1]);
}, 300_000);
