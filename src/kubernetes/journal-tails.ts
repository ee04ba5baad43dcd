import { Buffer } from "node:buffer";
import { closeSync, openSync, readSync, statSync } from "node:fs";
import { type Author, authorName, journalPath } from "../history/journal.ts";
import type { AgentCalls } from "./protocol.ts";

/** In one answer, which holds up the statuses behind it. */
const MOST_BYTES = 256 * 1024;

/** A round's journals in a pod, and how much of each the runner has. */
export class JournalTails {
  readonly #journals: { name: string; path: string; sent: number }[] = [];
  readonly #bytes = Buffer.alloc(MOST_BYTES);
  /** Where the last answer left off, so that no busy journal keeps the others waiting. */
  #next = 0;

  constructor(readonly folder: string) {}

  follow(author: Author): void {
    this.#journals.push({ name: authorName(author), path: journalPath(this.folder, author), sent: 0 });
  }

  take(): ReturnType<AgentCalls["journals"]> {
    const pieces: [string, string][] = [];
    let room = MOST_BYTES;
    for (let left = this.#journals.length; left > 0 && room > 0; left--) {
      const journal = this.#journals[this.#next++ % this.#journals.length];
      if ((statSync(journal.path, { throwIfNoEntry: false })?.size ?? 0) <= journal.sent) continue;
      const file = openSync(journal.path, "r");
      const read = readSync(file, this.#bytes, 0, room, journal.sent);
      closeSync(file);
      pieces.push([journal.name, this.#bytes.toString("base64", 0, read)]);
      journal.sent += read;
      room -= read;
    }
    return { pieces, more: room === 0 };
  }
}
