import { expect, test } from "bun:test";
import { sendUntilThrough } from "./answers.ts";

const WAITS = { quiet: 30, through: null, takes: 0, unfinished: 45_000, away: Infinity, starting: 0 };

/** Each letter is one request: accepted, refused, without an answer, or silent. The last letter repeats. */
async function unrestsOf(letters) {
  let [now, number] = [0, 0];
  const send = ({ unfinished, silent = unfinished }) => {
    const letter = letters[Math.min(number, letters.length - 1)];
    const answer = { kind: "answer", answer: { status: letter === "r" ? 503 : 201, accepts: letter !== "r" } };
    const visits = [{ group: 0, steps: [{ kind: "call" }, ...letter === "n" ? [] : [answer]] }];
    const unrest = letter === "s" ? { kind: "silent" } : null;
    return Promise.resolve({ number: number++, sentAt: now, endedAt: now += unrest ? silent : 1, visits, unrest });
  };
  const sent = await sendUntilThrough(send, (ms) => Promise.resolve(void (now += ms)), WAITS);
  return { kinds: sent.map(({ unrest }) => unrest?.kind ?? null), now };
}

test("an API that refuses for a while, or loses one more message, has not failed for good", async () => {
  for (const letters of ["a", "rrna", "sa", "rsa", "sra"]) {
    expect((await unrestsOf(letters)).kinds).toEqual([...letters].map(() => null));
  }
});

test("one that keeps it up for the whole wait has", async () => {
  const [refusing, silent] = [await unrestsOf("rn"), await unrestsOf("s")];
  expect([refusing.kinds.filter(Boolean), refusing.now > WAITS.unfinished]).toEqual([["refusing"], true]);
  expect([silent.kinds, silent.now < 2 * WAITS.unfinished]).toEqual([[null, "silent"], true]);
});
