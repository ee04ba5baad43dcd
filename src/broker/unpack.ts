import { existsSync, readdirSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";
import { parseEnv } from "node:util";
import { guard } from "../process/guardian.ts";
import { removeFolder } from "../process/remove.ts";
import { broken, HarrierError, messageOf } from "../support/errors.ts";
import { isVersion } from "../support/versions.ts";
import { FROM_SCRATCH, privateApt } from "./apt.ts";
import { cacheFolder } from "./cache.ts";
import { OLDEST_SERIES, tooOld } from "./host.ts";
import { findProgram, type Installation, searchPath } from "./installed.ts";

const ERLANG = "usr/lib/erlang";
const LAUNCHER = "usr/lib/rabbitmq/bin/rabbitmq-server";

/** Downloads RabbitMQ, all of its Erlang and the libraries that this system lacks, and unpacks them into `root`. */
async function fetchPackages(folder: string, root: string, signal: AbortSignal): Promise<void> {
  const apt = await privateApt(folder, signal);
  const version = await apt.version("rabbitmq-server");
  if (isVersion(version, `<${OLDEST_SERIES}`)) throw tooOld(`${version}, which this system's packages have,`);
  const lacking = await apt.needs("rabbitmq-server");
  const all = await apt.needs("rabbitmq-server", ...FROM_SCRATCH);
  const programs = all.filter((name) => /^(erlang|rabbitmq)-/.test(name));
  await apt.unpack([...programs, ...lacking.filter((name) => name.startsWith("lib"))], root);
}

/** Erlang's start scripts hold the folder that it was built for. */
async function relocateErlang(root: string): Promise<void> {
  const runtimes = (await readdir(join(root, ERLANG))).filter((name) => name.startsWith("erts-"));
  for (const script of [".", ...runtimes].map((name) => join(root, ERLANG, name, "bin/erl")).filter(existsSync)) {
    const text = await readFile(script, "utf8");
    await writeFile(script, text.replace(/ROOTDIR="?\/usr\/lib\/erlang"?/g, () => 'ROOTDIR="$ERL_ROOTDIR"'));
  }
}

/** Builds the tree beside its place and renames it there, so that no run ever sees half of it. */
async function unpackInto(root: string, signal: AbortSignal): Promise<void> {
  await mkdir(dirname(root), { recursive: true });
  const folder = await mkdtemp(`${root}.unpacking-`);
  const withdraw = guard({ folder });
  try {
    const staged = join(folder, "root");
    await fetchPackages(folder, staged, signal);
    await relocateErlang(staged);
    await rename(staged, root).catch((error) => {
      const anotherRunWon = existsSync(join(root, LAUNCHER));
      if (!anotherRunWon) throw error;
    });
  } finally {
    await removeFolder(folder).then(withdraw);
  }
}

/** The distribution's RabbitMQ, unpacked into the user's cache on first use. Null on a system without apt. */
export async function findUnpacked(say: (line: string) => void, signal: AbortSignal): Promise<Installation | null> {
  if (process.platform !== "linux" || !findProgram("apt-get", searchPath())) return null;
  const system = parseEnv(await readFile("/etc/os-release", "utf8"));
  const root = join(
    cacheFolder(),
    `rabbitmq-${system.ID}-${system.VERSION_ID ?? system.VERSION_CODENAME}-${process.arch}`,
  );
  if (/[\s":*?]/.test(root)) {
    throw broken(
      `RabbitMQ's scripts cannot run from ${JSON.stringify(root)}: the path has a space or one of " : * ?`,
      "Set XDG_CACHE_HOME to a folder with a plainer path.",
    );
  }
  if (!existsSync(join(root, LAUNCHER))) {
    say(
      `RabbitMQ is not installed. Downloading the packages of ${system.PRETTY_NAME} and unpacking them into ${root}.`,
    );
    say("This happens once, needs no root and installs nothing.");
    await unpackInto(root, signal).catch((error) => {
      signal.throwIfAborted();
      throw broken(
        `Cannot unpack RabbitMQ into ${root}: ${messageOf(error).replace(/(?<=:\/\/)[^\s/]*@/g, "")}`,
        (error instanceof HarrierError && error.hint) ||
          "Check the network and that folder, or install RabbitMQ (sudo apt-get install rabbitmq-server) or Docker.",
      );
    });
  }
  const libraries = ["usr/lib", "lib"].map((folder) => join(root, folder)).filter(existsSync)
    .flatMap((folder) =>
      readdirSync(folder).filter((name) => name.includes("-linux-")).map((name) => join(folder, name))
    );
  return {
    launcher: join(root, LAUNCHER),

    env: {
      PATH: [join(root, ERLANG, "bin"), ...searchPath()].join(delimiter),
      ERL_ROOTDIR: join(root, ERLANG),
      LD_LIBRARY_PATH: libraries.join(delimiter),
    },
  };
}
