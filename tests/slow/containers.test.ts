import { execFileSync, spawn } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { uniqueName } from "../../src/broker/host.ts";
import { extrasOf } from "../../src/broker/setup.ts";
import { BILLING, protobufOrders } from "../support/billing.ts";
import { freePorts } from "../support/broker.ts";
import { dockerEnv, engine, image as base, inspect, startForeignEngine } from "../support/docker.ts";
import { kill } from "../support/fixed-services.ts";
import { eventually, freshFolder, harrier, scenarioFile, startHarrier } from "../support/harrier.ts";
import { causesOf } from "../support/programs.ts";
import { diagnosisOf } from "../support/services.ts";
import { sharedBroker } from "../support/shared-broker.ts";

const image = `harrier-test/billing:${uniqueName()}`;
const env = { DOCKER_HOST: dockerEnv.DOCKER_HOST };
const docker = (...args) =>
  execFileSync("docker", args, { env: { ...dockerEnv, DOCKER_BUILDKIT: "0" }, stdio: "pipe" });
const containers = async () => (await inspect("/containers/json?all=1")).filter(({ Image }) => Image === image);

// The service runs on the Python of the image that .ci/docker builds.
describe.skipIf(engine === null || !dockerEnv.HARRIER_TEST_IMAGE)("a service in a container", () => {
  const shared = sharedBroker(extrasOf({ managed: true }));

  beforeAll(() => {
    const folder = freshFolder();
    for (const name of ["pika", "google"]) {
      cpSync(`/usr/lib/python3/dist-packages/${name}`, join(folder, "app", name), { recursive: true });
    }
    cpSync(BILLING, join(folder, "app/billing.py"));
    const lines = [`FROM ${base}`, "COPY app /app", "ENV PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python"];
    writeFileSync(join(folder, "Dockerfile"), [...lines, 'CMD ["python3", "/app/billing.py", "serve"]'].join("\n"));
    docker("build", "--tag", image, folder);
  }, 120_000);
  afterAll(() => docker("rmi", "--force", image), 60_000);

  test("gives the counts of its own database under kills and a freeze, at a fixed port", async () => {
    const [port] = await freePorts(1);
    const { metrics, round } = await shared.run(
      protobufOrders({ image, env: { PORT: `${port}` } }, {
        listen: port,
        faults: [
          kill("200ms", { moment: "before-ack" }),
          kill("300ms", { moment: "before-ack" }),
          { action: "freeze", target: "consumer", at: "400ms", downtime: "1s" },
        ],
      }),
      [],
      { env },
    );
    // It is not idempotent, so each ack that a kill drops is one more row.
    expect([metrics.completed, metrics.duplicated]).toEqual([60, 2]);
    // The second kill may meet the first one's message again. Its cause then names both kills.
    expect(round.causes.filter(({ cause }) => !cause.includes("whose ack had not taken effect"))).toEqual([]);
    expect([round.faults[2].outage > 900, round.diagnoses, await containers()]).toEqual([true, [], []]);
  });

  test("shows its early ack to an aimed kill, and its log line counts as done", async () => {
    const command = ["python3", "/app/billing.py", "acks-first"];
    const consumer = { image, command, verify: undefined, reports: { match: String.raw`charged (\d+)` } };
    const faults = [kill("200ms", { moment: "after-ack" }), { action: "stop", target: "consumer", at: "published" }];
    const { round } = await shared.run(protobufOrders(consumer, { messages: 20, faults }), [], { env });
    expect([causesOf(round)["early-ack"] >= 1, round.faults[1].forced]).toEqual([true, false]);
  });

  test("proves nothing by a kill that has to go through the engine, and spares what has its pid here", async () => {
    const bystander = spawn("sleep", ["120"]);
    const foreign = await startForeignEngine(bystander.pid);
    try {
      const scenario = protobufOrders({ image }, { messages: 20, faults: [kill("500ms", { moment: "after-ack" })] });
      const run = await shared.run(scenario, [], { env: { DOCKER_HOST: foreign.host } });
      expect([run.code, diagnosisOf(run.round, "killed-late")]).toEqual([3, expect.stringContaining("Docker engine")]);
      expect([bystander.exitCode, bystander.signalCode]).toEqual([null, null]);
    } finally {
      foreign.close();
      bystander.kill();
    }
  });

  test("does not outlive a Harrier that is killed", async () => {
    const file = scenarioFile(protobufOrders({ image }, { messages: 2000 }));
    const run = startHarrier(["run", file, "--url", shared.broker.url], { env: { ...env, ...shared.env } });
    await eventually(async () => (await containers()).some(({ State }) => State === "running"), "its container");
    run.child.kill("SIGKILL");
    await eventually(async () => (await containers()).length === 0, "its container to go");
  });

  test("whose image is missing is refused before anything starts", async () => {
    const { code, stderr } = await harrier(["run", scenarioFile(protobufOrders({ image: "shop/none:1" }))], { env });
    expect([code, stderr]).toEqual([2, expect.stringContaining("docker pull shop/none:1")]);
  });
});
