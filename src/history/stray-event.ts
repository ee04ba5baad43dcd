import { isRequestVisit, wasRefused } from "./answers.ts";
import type { StrayEvent } from "./one-by-one.ts";
import type { Step, Visit } from "./visits.ts";

interface StrayEventSetting {
  isIgnored(queue: string): boolean;
  /** Whether some store is written to without a step that shows it, as an SQLite file is. */
  hasUnseenWrites: boolean;
}

/**
 * Finds the event of a harmed request that failed, if a consumer got one. `usual` has the visits of an undisturbed
 * request, and only a queue that such a request's message goes through counts.
 */
export function strayEventIn(
  visits: Visit[],
  usual: Visit[],
  { isIgnored, hasUnseenWrites }: StrayEventSetting,
): StrayEvent | undefined {
  if (!wasRefused(visits) || visits.every(({ struckAfter }) => struckAfter === null)) return undefined;
  const asks = usual.find(isRequestVisit)?.steps.filter(({ kind }) => kind === "request") ?? [];
  const saves = asks.some(({ change }) => change !== "none");
  // An API that saves nothing leaves all the work to its consumers, so its message is the order itself.
  if (!saves && !hasUnseenWrites) return undefined;
  const queues = usual.flatMap(({ origin }) => origin?.queue ?? []).filter((queue) => !isIgnored(queue));
  const deliveries = visits.filter(({ origin }) => origin && queues.includes(origin.queue));
  if (deliveries.length === 0) return undefined;
  const { queue, predatesHarm } = (deliveries.find(({ origin }) => origin!.predatesHarm) ?? deliveries[0]).origin!;
  // Where the API's own work is out of sight, all the work may be the consumer's, which a harm may have kept from it.
  const isExcused = !saves && deliveries.some(({ redelivered, orphaned }) => redelivered || orphaned);
  return { queue, isCertain: predatesHarm && !isExcused && sentAllBeforeHarm(visits, usual) };
}

/** Where some of a request's messages are still to come, the first may be a log entry, and the event among the rest. */
function sentAllBeforeHarm(visits: Visit[], usual: Visit[]): boolean {
  if (wasRefused(usual)) return false;
  const { steps, struckAfter } = visits.find(isRequestVisit)!;
  return publishesIn(steps.slice(0, struckAfter ?? Infinity)) >= publishesIn(usual.flatMap(({ steps }) => steps));
}

function publishesIn(steps: Step[]): number {
  return steps.filter(({ kind, dropped }) => kind === "publish" && !dropped).length;
}
