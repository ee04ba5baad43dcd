import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import process from "node:process";

/** Harrier's folder in the user's cache. It may not exist yet. */
export function cacheFolder(): string {
  const chosen = process.env.XDG_CACHE_HOME;
  return join(chosen && isAbsolute(chosen) ? chosen : join(homedir(), ".cache"), "harrier");
}
