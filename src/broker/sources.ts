import process from "node:process";
import { listed } from "../metrics/format.ts";
import { badInput, broken, type HarrierError } from "../support/errors.ts";
import { isVersion, KNOWN_SERIES, newestFirst, OLDEST_SERIES, seriesOf } from "../support/versions.ts";
import type { BrokerChoice } from "./broker.ts";
import { imageOf } from "./docker.ts";
import { findEngine } from "./engine.ts";
import { findUsable, type Installation } from "./installed.ts";
import { Catalog } from "./packages/catalog.ts";

type Say = (line: string) => void;
type Kind = BrokerChoice["kind"];

/** A series that this machine can run. */
export interface Available {
  series: string;
  /** Exact, except for a Docker image whose tag names only the series. */
  version: string;
  source: string;
}

const INSTALL = process.platform === "darwin"
  ? "Install it with brew install rabbitmq"
  : "Install the package rabbitmq-server (apt, dnf, zypper, apk) or rabbitmq (pacman)";

function nothingToRun({ failures }: Catalog): HarrierError {
  const none = `There is no RabbitMQ ${OLDEST_SERIES} or later to start: none is installed, and no package was found.`;
  return broken(
    [none, ...failures].join("\n"),
    `${INSTALL}; its service need not run. Or start Docker, or give --url of a broker of your own.`,
  );
}

/** The installed RabbitMQ, if it is known to be of that series. */
export function installedOf(series: string): Installation | null {
  const installed = findUsable();
  return installed?.version && seriesOf(installed.version) === series ? installed : null;
}

async function usesDocker(kind: Kind): Promise<boolean> {
  return kind !== "local" && await findEngine().then(() => true, () => false);
}

const DOCKER_IMAGES = KNOWN_SERIES.map(imageOf).map((image) => ({
  version: image.split(":")[1],
  source: `Docker, ${image}`,
}));

/** `found` is in the order in which Harrier tries the sources. */
function bestOfEachSeries(found: Omit<Available, "series">[]): Available[] {
  const bySeries = Map.groupBy(found, ({ version }) => seriesOf(version));
  return [...bySeries].map(([series, [first]]) => ({ series, ...first })).sort(newestFirst);
}

async function availableIn(catalog: Catalog, withDocker: boolean): Promise<Available[]> {
  const { version, launcher } = findUsable() ?? {};
  return bestOfEachSeries([
    ...version && isVersion(version, `>=${OLDEST_SERIES}`) ? [{ version, source: `installed, ${launcher}` }] : [],
    ...withDocker ? DOCKER_IMAGES : [],
    ...(await catalog.all()).map(({ version, source, cached }) => ({
      version,
      source: `${source}, ${cached ? "downloaded" : "not downloaded yet"}`,
    })),
  ]);
}

/** Whether this machine can run that series. It downloads nothing but indexes. */
export async function canRun(series: string, kind: Kind, say: Say, signal: AbortSignal): Promise<boolean> {
  if (kind === "docker" || installedOf(series) || await usesDocker(kind)) return true;
  const catalog = new Catalog(say, signal);
  return await catalog.find(`~${series}`).finally(() => catalog.close()) !== undefined;
}

/** Each series that this machine can run, newest first, with the source that Harrier would take it from. */
export async function listSeries(
  kind: Kind,
  say: Say,
  signal: AbortSignal,
): Promise<Available[]> {
  if (kind === "docker") return await findEngine().then(() => bestOfEachSeries(DOCKER_IMAGES));
  const withDocker = await usesDocker(kind);
  const catalog = new Catalog(say, signal);
  const available = await availableIn(catalog, withDocker).finally(() => catalog.close());
  if (available.length === 0) throw nothingToRun(catalog);
  for (const failure of catalog.failures) say(failure);
  return available;
}

/**
 * A RabbitMQ from packages, which are downloaded on first use: of that series, or else the default.
 * A series that no source has is bad input.
 */
export async function fromPackages(series: string | undefined, say: Say, signal: AbortSignal): Promise<Installation> {
  const catalog = new Catalog(say, signal);
  try {
    const unpacked = await (series === undefined ? catalog.default() : (await catalog.find(`~${series}`))?.obtain());
    if (unpacked) return unpacked;
    if (series === undefined) throw nothingToRun(catalog);
    const others = (await availableIn(catalog, false)).map((each) => each.series);
    const message = [`RabbitMQ ${series} cannot be had on this machine.`, ...catalog.failures].join("\n");
    const [image, choice] = [imageOf(series), "For a run or a hunt, choose one with --set broker.version=SERIES."];
    const hint = (others.length > 0 ? `It can run ${listed(others)}. ${choice} ` : "") +
      `For ${series}, Harrier needs Docker and the image ${image}, or an installation whose rabbitmq-server you name in HARRIER_RABBITMQ_SERVER.`;
    throw (catalog.unreachable ? broken : badInput)(message, hint);
  } finally {
    await catalog.close();
  }
}
