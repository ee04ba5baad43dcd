import type { BrokerChoice } from "../broker/broker.ts";

/** Flags that change what is measured or judged. The others say only where the answer goes. */
const KEPT = ["p99", "set", "vary", "rounds", "runtime", "broker", "image", "baseline", "tolerance"];

function quote(word: string): string {
  return /^[\w./:=,@%+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The command line that repeats one scenario's run. A broker's URL is left to the environment. */
export function repeatCommand(words: string[], flags: object, seed: number, { url }: BrokerChoice): string {
  const given = new Map(Object.entries(flags));
  const kept = KEPT.flatMap((name) => [given.get(name) ?? []].flat().flatMap((value) => [`--${name}`, String(value)]));
  const all = [
    "harrier",
    ...words,
    ...kept,
    ...(given.get("allowChanges") ? ["--allow-changes"] : []),
    "--seed",
    `${seed}`,
  ];
  return all.map(quote).join(" ") + (url === undefined ? "" : ' --url "$HARRIER_URL"');
}
