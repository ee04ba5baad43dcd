import { existsSync, readdirSync, readFileSync } from "node:fs";

/** The live processes whose environment names this folder: all that a run started, given its own TMPDIR. */
export function processesUsing(folder: string): { pid: number; command: string }[] {
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name)).flatMap((pid) => {
    try {
      if (!readFileSync(`/proc/${pid}/environ`, "utf8").includes(folder)) return [];
      return [{ pid: Number(pid), command: readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ") }];
    } catch {
      return [];
    }
  });
}

/** All that a run with this TMPDIR has left: processes, and with them ports; files; mounts; and loop devices. */
export function leftoversIn(folder: string): string[] {
  const images = readdirSync("/sys/block").map((device) => `/sys/block/${device}/loop/backing_file`).filter(existsSync);
  const kernel = [...images, "/proc/mounts"].flatMap((file) => {
    try {
      return readFileSync(file, "utf8").split("\n");
    } catch {
      // Another run's device has just gone.
      return [];
    }
  });
  return [
    ...processesUsing(folder).map(({ command }) => command),
    ...readdirSync(folder),
    ...kernel.filter((line) => line.includes(folder)),
  ];
}
