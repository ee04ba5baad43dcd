import { randomUUID } from "node:crypto";
import { constants } from "node:os";
import { delimiter, resolve } from "node:path";
import process from "node:process";
import { findProgram } from "../../broker/installed.ts";
import type { CallFilter, Launch } from "../../process/program.ts";
import { selfCommand } from "../../process/self.ts";
import { type Peer, peerOf, privilegedProgramOf } from "./held-calls.ts";
import { FOR_PROGRAM } from "./launcher.ts";
import { call, closeLibc, words } from "./libc.ts";
import { openMailbox, receiveDescriptor } from "./mailbox.ts";
import { answerCall, type HeldCall, receiveCall } from "./seccomp.ts";

/** Milliseconds between two checks for held calls. Bun cannot wait for a descriptor without blocking. */
const CHECK_EVERY = 1;
const POLLIN = 1;

/** Is told what one program, with all its processes, is about to do. If it throws, the program's call fails. */
export interface Supervisor {
  onConnect(peer: Peer): Promise<void>;
  /** The filter keeps that program from gaining the privileges that it is meant to have. */
  onPrivileged(path: string): void;
  /** Some of its connections cannot be seen. */
  onUnseen(): void;
}

/** Has Linux hold each connection of a round's programs, however short, until a supervisor has allowed it. */
export class ConnectFilter implements CallFilter {
  readonly #name = `harrier-${randomUUID()}`;
  readonly #mailbox = openMailbox(this.#name);
  /** By the pid of each program's first process. Either may come first. */
  readonly #supervisors = new Map<number, Supervisor>();
  readonly #listeners = new Map<number, number | null>();
  readonly #timer = setInterval(() => this.receive(), CHECK_EVERY);
  #isClosed = false;

  /** `fail` gets what a supervisor throws, before the program can notice. */
  constructor(readonly fail: (error: unknown) => void) {}

  /** The program's connections wait until `supervise` has been called for it. */
  around(launch: Launch): Launch {
    const { command, command: [name], cwd, env } = launch;
    const folders = name.includes("/")
      ? [name.startsWith("/") ? "/" : "."]
      : (env.PATH ?? "/usr/bin:/bin").split(delimiter);
    const file = findProgram(name, folders.map((folder) => resolve(cwd, folder)));
    // One that is not there is left to fail in the usual way.
    if (file === undefined) return launch;
    const own = Object.fromEntries(Object.entries(env).map(([variable, value]) => [FOR_PROGRAM + variable, value]));
    return { command: selfCommand(["__launch", this.#name, file, ...command]), cwd, env: { ...process.env, ...own } };
  }

  supervise(pid: number, supervisor: Supervisor): void {
    this.#supervisors.set(pid, supervisor);
  }

  /** From then on, a program that is still running can make no connection. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearInterval(this.#timer);
    for (const pid of this.#listeners.keys()) this.#forget(pid);
    call("close", this.#mailbox);
    closeLibc();
  }

  #forget(pid: number): void {
    const listener = this.#listeners.get(pid)!;
    if (listener !== null) call("close", listener);
    this.#listeners.delete(pid);
    this.#supervisors.delete(pid);
  }

  receive(): void {
    if (this.#isClosed) return;
    for (let sent; (sent = receiveDescriptor(this.#mailbox));) this.#listeners.set(sent.pid, sent.descriptor);
    for (const [pid, listener] of this.#listeners) {
      const supervisor = this.#supervisors.get(pid);
      if (supervisor === undefined) continue;
      if (listener === null) supervisor.onUnseen();
      if (listener === null || !this.#serve(listener, supervisor)) this.#forget(pid);
    }
  }

  /** False once all of the program's processes have gone. */
  #serve(listener: number, supervisor: Supervisor): boolean {
    const polled = words([listener + POLLIN * 2 ** 32]);
    while (call("poll", polled, 1) > 0) {
      if (!(polled.readUInt16LE(6) & POLLIN)) return false;
      const held = receiveCall(listener);
      if (held) this.#answer(listener, held, supervisor);
    }
    return true;
  }

  async #answer(listener: number, held: HeldCall, supervisor: Supervisor): Promise<void> {
    const errno = await this.#tell(held, supervisor).then(() => 0, (error) => {
      this.fail(error);
      return constants.errno.EPERM;
    });
    // The descriptor's number may by now be another file's.
    if ([...this.#listeners.values()].includes(listener)) answerCall(listener, held, errno);
  }

  async #tell(held: HeldCall, supervisor: Supervisor): Promise<void> {
    const read = <T>(what: (held: HeldCall) => T): T | null => {
      try {
        return what(held);
      } catch (error) {
        // Any other error means that the process has just been killed, or that its call is bound to fail.
        if (/EACCES|EPERM/.test((error as NodeJS.ErrnoException).code!)) supervisor.onUnseen();
        return null;
      }
    };
    if (held.name === "execve") {
      const path = read(privilegedProgramOf);
      if (path !== null) supervisor.onPrivileged(path);
    } else {
      const peer = read(peerOf);
      if (peer !== null) await supervisor.onConnect(peer);
    }
  }
}
