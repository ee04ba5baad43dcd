import { accessSync, constants, mkdtempSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { broken, messageOf } from "../support/errors.ts";
import { guard } from "./guardian.ts";
import { removeFolder } from "./remove.ts";

/** A private temporary folder that does not outlive this process. */
export interface Scratch {
  path: string;
  /** Whether it lies in memory, where an fsync costs nothing. */
  inMemory: boolean;
  /** Safe to call twice. */
  remove(): Promise<void>;
}

const TMPFS = 0x01021994;
const RAMFS = 0x858458f6;
const ON_DISK = "/var/tmp";

function isInMemory(folder: string): boolean {
  return [TMPFS, RAMFS].includes(statfsSync(folder).type >>> 0);
}

function isWritableDisk(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return !isInMemory(folder);
  } catch {
    return false;
  }
}

/** In memory, durability would look free and journals would eat RAM. So only the user's own choice goes there. */
function parentFolder(): string {
  const usual = resolve(tmpdir());
  return !process.env.TMPDIR && isInMemory(usual) && isWritableDisk(ON_DISK) ? ON_DISK : usual;
}

/** Makes `harrier-LABEL-random` in the temporary folder, readable by this user alone. */
export function makeScratch(label: string): Scratch {
  let path: string;
  try {
    path = mkdtempSync(join(parentFolder(), `harrier-${label}-`));
  } catch (error) {
    throw broken(
      `Cannot make a temporary folder: ${messageOf(error)}`,
      "Set TMPDIR to a folder that you can write to.",
    );
  }
  const withdraw = guard({ folder: path });
  return { path, inMemory: isInMemory(path), remove: () => removeFolder(path).then(withdraw) };
}
