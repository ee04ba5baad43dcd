import { statfsSync, statSync } from "node:fs";
import { chmod, mkdir, rmdir, truncate, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import process from "node:process";
import { guard } from "../process/guardian.ts";
import { unmount } from "../process/remove.ts";
import { badInput, messageOf } from "../support/errors.ts";
import { findProgram, searchPath } from "./installed.ts";
import { runProgram } from "./program.ts";

const TOOL_MS = 60_000;
/** The image is sparse, so this is only the most that it can take. */
const MOST_BYTES = 32 * 2 ** 30;
const TOOLS = { "mkfs.ext4": "e2fsprogs", mount: "mount", umount: "mount", sync: "coreutils", perl: "perl" };

/**
 * The ioctl EXT4_IOC_SHUTDOWN with NOLOGFLUSH, which neither runtime can make. It first checks, on the open folder,
 * that this is still the file system that was mounted: on any other it would stop that one.
 */
const SHUT_DOWN = `my ($path, $device) = @ARGV;
open(my $folder, "<", $path) or die "$path: $!\\n";
(stat $folder)[0] == $device && (stat "$path/..")[0] != $device or die "$path is not Harrier's file system\\n";
my $flags = pack("I", 2);
ioctl($folder, 0x8004587d, $flags) or die "$path: $!\\n";`;

function folders(): string[] {
  return [...searchPath(), "/usr/sbin", "/sbin"];
}

function run(...command: string[]): Promise<string> {
  return runProgram(command, { PATH: folders().join(delimiter), LC_ALL: "C" }, "/", TOOL_MS);
}

/** What this machine lacks for a power cut, to follow "needs"; null if nothing that can be seen without trying. */
export function lackForPowerCuts(): string | null {
  if (process.platform !== "linux") return "Linux, to mount a file system of Harrier's own";
  if (process.getuid?.() !== 0) return "root, to mount a file system of Harrier's own";
  if (!statSync("/dev/loop-control", { throwIfNoEntry: false })) {
    return "loop devices, and there is no /dev/loop-control";
  }
  const missing = Object.entries(TOOLS).find(([name]) => !findProgram(name, folders()));
  return missing ? `the program ${missing[0]}, from the package ${missing[1]}` : null;
}

/** An ext4 file system in an image file, which can lose whatever was not synced to it. */
export class Disk {
  readonly #image: string;
  #device = NaN;
  #withdraw = (): void => {};

  /** It is mounted at `path`, and its image lies beside that. */
  constructor(readonly path: string) {
    this.#image = `${path}.ext4`;
  }

  /** `share` is the part of the free space that it may come to take. */
  async create(share: number): Promise<void> {
    await mkdir(this.path, { recursive: true });
    const { bavail, bsize } = statfsSync(join(this.path, ".."));
    await writeFile(this.#image, "", { flag: "wx", mode: 0o600 });
    await truncate(this.#image, Math.floor(Math.min(MOST_BYTES, bavail * bsize * share) / 2 ** 20) * 2 ** 20);
    await run("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard", this.#image);
    this.#withdraw = guard({ mount: this.path });
    await this.#mount().catch((error) => {
      throw badInput(
        `A power cut needs a file system of Harrier's own, and none can be mounted here: ${messageOf(error)}`,
        "A container needs --privileged for that.",
      );
    });
    // A container's broker is another user. The folder above keeps this machine's users out.
    await chmod(this.path, 0o777);
  }

  /** Writes everything out, as the kernel would have long since for a node in service. */
  async sync(): Promise<void> {
    await run("sync", "--file-system", this.path);
  }

  /** Nothing more reaches the image, not even the file system's journal. */
  async shutDown(): Promise<void> {
    await run("perl", "-e", SHUT_DOWN, this.path, `${this.#device}`);
  }

  /** Once nothing uses it: brings it back with what the image holds. */
  async remount(): Promise<void> {
    await unmount(this.path);
    // A copy of the mount in another namespace keeps the dead file system alive, and `mount` would bring that one back.
    // The kernel drops every such copy with the folder.
    await rmdir(this.path);
    await mkdir(this.path);
    await this.#mount();
  }

  async remove(): Promise<void> {
    await unmount(this.path);
    this.#withdraw();
  }

  /** The kernel frees the loop device with the mount. */
  async #mount(): Promise<void> {
    await run("mount", "-t", "ext4", "-o", "loop,noinit_itable,nosuid,nodev", this.#image, this.path);
    this.#device = statSync(this.path).dev;
  }
}
