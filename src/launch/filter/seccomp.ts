// What seccomp_unotify(2) describes: a filter that holds some system calls until another process has answered for them.
import type { Buffer } from "node:buffer";
import { release } from "node:os";
import process from "node:process";
import { bytes, call, words } from "./libc.ts";

/** The kernel's number for each architecture, and for the system calls on it. */
const NUMBERS = {
  x64: { architecture: 0xc000003e, seccomp: 317, connect: 42, execve: 59 },
  arm64: { architecture: 0xc00000b7, seccomp: 277, connect: 203, execve: 221 },
}[process.arch as string]!;

/** Before Linux 5.19, any signal makes a held call fail. */
export function hasSeccomp(): boolean {
  return process.platform === "linux" && NUMBERS !== undefined &&
    release().localeCompare("5.19", "en", { numeric: true }) >= 0;
}

const BPF = { load: 0x20, jumpIfEqual: 0x15, return: 0x06 };
const RETURN = { allow: 0x7fff0000, notify: 0x7fc00000 };
const IOCTL = { receive: 0xc0502100, send: 0xc0182101, setFlags: 0x40082104 };
const [SET_MODE_FILTER, PR_SET_NO_NEW_PRIVS, CONTINUE, SYNC_WAKE_UP] = [1, 38, 1, 1];
/** Without the first, some kernels slow the process down against Spectre. The last puts off signals for a received call. */
const [SPEC_ALLOW, NEW_LISTENER, WAIT_KILLABLE_RECV] = [4, 8, 32];

/** A system call that is being held. */
export interface HeldCall {
  /** 64 bits, in decimal. */
  id: string;
  /** Of the thread that made it. */
  pid: number;
  name: "connect" | "execve";
  args: number[];
}

function programFor(held: HeldCall["name"][]): Buffer {
  // Each has its code, its operand, and how many instructions it skips if they are equal, and if not.
  const instructions = [
    [BPF.load, 4],
    [BPF.jumpIfEqual, NUMBERS.architecture, 0, held.length + 1],
    [BPF.load, 0],
    ...held.map((name, at) => [BPF.jumpIfEqual, NUMBERS[name], held.length - at]),
    [BPF.return, RETURN.allow],
    [BPF.return, RETURN.notify],
  ];
  const code = bytes(8 * instructions.length);
  instructions.forEach(([operation, operand, ifEqual = 0, otherwise = 0], at) => {
    code.set([operation, 0, ifEqual, otherwise], 8 * at);
    code.writeUInt32LE(operand, 8 * at + 4);
  });
  return words([instructions.length, code]);
}

/**
 * Has each `connect` held that this thread makes, or any program that it becomes or starts. Gives the descriptor at
 * which those calls wait, which is negative if the kernel refuses.
 *
 * Only root may do that without giving up the privileges that a program such as sudo would gain. So for any other user
 * each `execve` is held too, to see whether such a program is started.
 */
export function installFilter(): number {
  const install = (held: HeldCall["name"][]): number =>
    call("syscall", NUMBERS.seccomp, SET_MODE_FILTER, SPEC_ALLOW | NEW_LISTENER | WAIT_KILLABLE_RECV, programFor(held));
  const listener = install(["connect"]);
  if (listener >= 0) return listener;
  call("prctl", PR_SET_NO_NEW_PRIVS, 1);
  return install(process.getuid!() === 0 ? ["connect"] : ["connect", "execve"]);
}

/** From Linux 6.6 on, has a call hand its core straight to whoever waits for this listener. Gives the listener. */
export function wakeAtOnce(listener: number): number {
  call("ioctl", listener, IOCTL.setFlags, SYNC_WAKE_UP);
  return listener;
}

/** Only for a listener that is readable. Null if the caller has since been killed or interrupted. */
export function receiveCall(listener: number): HeldCall | null {
  const notification = bytes(80);
  if (call("ioctl", listener, IOCTL.receive, notification) < 0) return null;
  return {
    id: String(notification.readBigInt64LE(0)),
    pid: notification.readUInt32LE(8),
    name: notification.readInt32LE(16) === NUMBERS.connect ? "connect" : "execve",
    args: Array.from(new BigUint64Array(notification.buffer, 32, 3), Number),
  };
}

/** Lets a call go on, or with `errno` has it fail. */
export function answerCall(listener: number, id: HeldCall["id"], errno: number): void {
  const response = words([BigInt(id), 0, 0]);
  response.writeInt32LE(-errno, 16);
  response.writeUInt32LE(errno === 0 ? CONTINUE : 0, 20);
  call("ioctl", listener, IOCTL.send, response);
}
