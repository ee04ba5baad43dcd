import { expect, test } from "bun:test";
import { VisitLog } from "./visit-log.ts";

const READ = { kind: "request", dependency: "db", label: "SELECT a", change: "none", isRead: true };
const WRITE = { kind: "request", dependency: "db", label: "INSERT a", change: "lasting" };
const ACK = { kind: "ack", label: "ack", change: "lasting" };
const QUIET = { since: 0, quiet: 500, expected: 1000, deliveries: 1 };

function delivered() {
  const log = new VisitLog(true, () => 100);
  const visit = log.open(7, 0, false);
  const take = (step) => log.answer(log.add(visit, step));
  take({ kind: "deliver", label: "deliver", change: "none" });
  return { log, visit, take };
}

test("a run of reads is one step, however long, and the steps after it are kept", () => {
  const { visit, take } = delivered();
  for (const step of [...Array(600).fill(READ), WRITE, READ, READ, ACK]) take(step);
  expect(visit.steps.map(({ name }) => name)).toEqual([
    "deliver",
    "db SELECT a",
    "db INSERT a",
    "db SELECT a (601)",
    "ack",
  ]);
});

test("a message rests soon after its last step, later without that, and never while it is held", () => {
  const { log, visit, take } = delivered();
  const restsAt = () => log.restsAt(7, { ...QUIET, through: { steps: [{ group: 0, name: "db INSERT a" }], quiet: 5 } });
  const times = [restsAt()];
  take(ACK);
  log.settle(visit, false);
  times.push(restsAt());
  const write = log.add(visit, WRITE);
  times.push(restsAt());
  log.answer(write);
  times.push(restsAt());
  write.dropped = true;
  expect([...times, restsAt()]).toEqual([Infinity, 600, 1100, 105, 600]);
});

test("deliveries that a kill takes back out of the prefetch do not make a group's steps look rare", () => {
  const log = new VisitLog(false, () => 0);
  const visits = Array.from({ length: 10 }, (_, key) => log.open(key, 0, false));
  for (const visit of visits) log.add(visit, { kind: "deliver", label: "deliver", change: "none" });
  log.add(visits[0], { kind: "request", label: "COMMIT", dependency: "db", change: "lasting" });
  for (const visit of visits) log.settle(visit, visit !== visits[0]);
  expect(log.usualSteps(0)).toEqual(["db COMMIT"]);
});
