import { readFileSync } from "node:fs";
import { join } from "node:path";
import { printTable, type Rig } from "./rig.ts";

const EXAMPLE = join(import.meta.dirname!, "../examples/orders/orders.yaml");
const [RUNS, ORDERS] = [20, 80];

/** Prints the ids as the example's verify does, and appends the database's path and its own counts to a file. */
const COUNTING = `
import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
for (order,) in database.execute("select id from orders"): print(order)
counts = database.execute("select count(*), count(distinct id) from orders").fetchone()
print(json.dumps([sys.argv[1], counts]), file=open(sys.argv[2], "a"))`;

const CASES = [
  { flaw: "none", moment: "after-ack", lost: 0, duplicated: 0 },
  { flaw: "acks-first", moment: "after-ack", lost: 1, duplicated: 0 },
  { flaw: "not-idempotent", moment: "before-ack", lost: 0, duplicated: 1 },
];

/** The order example under a single kill, at another time in each run. Needs a python3 that has pika. */
export async function strikes(rig: Rig): Promise<void> {
  const rows = CASES.map(async ({ flaw, moment, lost, duplicated }) => {
    const file = join(rig.scratch.path, `counts-${flaw}`);
    const changes = {
      "messages": ORDERS,
      "consumers.env.ORDERS_FLAW": flaw,
      "faults": [{ action: "kill", target: "consumer", at: "0s", moment }],
      "verify": ["python3", "-c", COUNTING, "{{dir}}/orders.db", file],
    };
    const flags = [
      ...Object.entries(changes).flatMap(([key, value]) => ["--set", `${key}=${JSON.stringify(value)}`]),
      ...["--vary", `faults.0.at=${Array.from({ length: RUNS }, (_, run) => `${50 + 29 * run}ms`)}`],
      ...["--rounds", "1", "--seed", "1"],
    ];
    const runs = (await rig.harrier(EXAMPLE, { url: null, flags })).result.variants.map(({ rounds }) =>
      rounds[0].metrics
    );
    // Each run has a database of its own, and may call verify several times. The last call has the final counts.
    const lines = readFileSync(file, "utf8").trim().split("\n");
    const counts = [...new Map<string, number[]>(lines.map((line) => JSON.parse(line))).values()];
    const right = runs.filter((run) => run.lost === lost && run.duplicated === duplicated);
    const agreeing = runs.filter((run, position) => {
      const [rows, distinct] = counts[position];
      return run.lost === ORDERS - run.parked! - distinct && run.duplicated === rows - distinct;
    });
    const tallies = [right, agreeing].map(({ length }) => rig.judged(`${length} of ${RUNS}`, length === RUNS));
    return [flaw, moment, `${lost}, ${duplicated}`, ...tallies];
  });
  printTable("Aimed strikes", [
    ["Flaw", "Moment", "Lost, duplicated", "Found so", "As the database counts"],
    ...await Promise.all(rows),
  ]);
}
