import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { broken, messageOf } from "../support/errors.ts";
import type { Result } from "./schema.ts";

/** A list of numbers and nulls. No string can match, since JSON escapes the line breaks in those. */
const SERIES = /\[\n[-+.,\denul\s]+\]/g;

/** Writes `result.json` into the folder. A reader sees the old file or the new one, never a part. */
export async function saveResult(folder: string, result: Result): Promise<void> {
  const file = join(folder, "result.json");
  const text = JSON.stringify(result, null, 2).replace(SERIES, (series) => series.replace(/\s+/g, ""));
  try {
    await mkdir(folder, { recursive: true });
    await writeFileAtomic(file, `${text}\n`);
  } catch (error) {
    throw broken(
      `Cannot write ${file}: ${messageOf(error)}`,
      "Free some disk space, or choose another folder with --out.",
    );
  }
}
