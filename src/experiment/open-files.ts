import { formatCount } from "../metrics/format.ts";
import { clientsIn, packingOf } from "../scenario/packing.ts";
import type { Settings } from "../scenario/schema/schema.ts";
import { badInput } from "../support/errors.ts";
import { workloadOf } from "../workload/patterns.ts";
import { relayedRoles } from "../workload/workload.ts";

/** What any process needs besides, and any system allows. */
const BASE = 100;
const ALWAYS_ALLOWED = 256;

/** The open files that the neediest process of a round takes on this machine, and what it is. */
export function openFilesOf(settings: Settings, privateBroker: boolean): { files: number; who: string } {
  const { processes, ...sides } = packingOf(settings);
  const shares = [...sides.producers, ...sides.consumers];
  const packed = Math.max(...shares.map(({ clients, perProcess }) => Math.min(clients, perProcess)));
  const relayed = clientsIn(relayedRoles(workloadOf(settings)).flatMap((role) => sides[`${role}s`]));
  const [neediest] = [
    // A socket and a journal.
    { files: 2 * packed, who: `a process of ${formatCount(packed)} clients` },
    { files: 3 * processes, who: `the runner of ${processes} processes` },
    { files: 3 * relayed, who: `the relay of ${formatCount(relayed)} clients` },
    // It keeps a tenth of its files from its sockets.
    {
      files: privateBroker ? Math.ceil(clientsIn(shares) / 0.9) : 0,
      who: `a broker with ${formatCount(clientsIn(shares))} clients`,
    },
  ].sort((a, b) => b.files - a.files);
  return { ...neediest, files: neediest.files + BASE };
}

/** Refuses a variant that would run out of files in the middle. `limit` is asked only where it may matter. */
export function checkOpenFiles(name: string, settings: Settings, privateBroker: boolean, limit: () => number): void {
  const { files, who } = openFilesOf(settings, privateBroker);
  if (files <= ALWAYS_ALLOWED || files <= limit()) return;
  throw badInput(
    `${name} needs ${formatCount(files)} open files for ${who}, and the limit is ${formatCount(limit())}.`,
    `Raise it, as with: ulimit -n ${2 ** Math.ceil(Math.log2(files))}. Or use fewer clients, or a lower perProcess.`,
  );
}
