import { chmodSync, copyFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { freshFolder } from "./harrier.ts";

/** The words that start a command without root's privileges, though with its files. */
export const AS_ORDINARY_USER = process.getuid() === 0
  ? ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
  : [];

/** A program that does nothing, and is set-user-ID as sudo is. */
export function privilegedProgram() {
  const file = join(freshFolder(), "privileged");
  copyFileSync("/bin/true", file);
  chmodSync(file, 0o4755);
  return file;
}
