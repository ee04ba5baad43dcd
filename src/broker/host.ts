import { randomBytes } from "node:crypto";
import type { BrokerInfo } from "../result/schema.ts";

/** One life of an Erlang VM. */
export interface Life {
  /** Resolves with how it ended, such as "SIGKILL". Never rejects. */
  readonly ended: Promise<string>;
  /** Signals the VM itself. */
  signal(signal: "SIGKILL" | "SIGTERM" | "SIGSTOP" | "SIGCONT"): void | Promise<void>;
  /** CPU milliseconds of this life and resident bytes; null where they cannot be read. */
  usage(): Promise<{ cpuTime: number; memory: number } | null>;
  /** The useful end of its output, to follow a sentence. */
  quoteLog(): Promise<string>;
}

/** Where a private broker lives: a data folder and a loopback port, on which one VM after another can run. */
export interface Host {
  /** The broker's cluster name, by which it is told from any other on that port. */
  readonly name: string;
  readonly port: number;
  readonly info: Pick<BrokerInfo, "kind" | "image" | "dataInMemory">;
  launch(signal: AbortSignal): Promise<Life>;
  /** Ends whatever runs and removes everything. */
  dispose(): Promise<void>;
}

/** A name that no other broker has. */
export function uniqueName(): string {
  return `harrier-${randomBytes(6).toString("hex")}`;
}

/** The environment that keeps epmd and Erlang distribution on loopback. */
export const LOOPBACK_ONLY = {
  ERL_EPMD_ADDRESS: "127.0.0.1",
  // Unlike RabbitMQ's own variables, this also reaches the short-lived VM that it runs to start epmd.
  ERL_AFLAGS: "-kernel inet_dist_use_interface {127,0,0,1}",
};

/** The environment in which the launcher, a shell script, becomes the VM instead of its parent. */
export const VM_IN_PLACE = { RABBITMQ_ALLOW_INPUT: "true" };

/** The VM arguments of every private broker. None holds a space: the launcher splits them without unquoting. */
export function erlangArguments(name: string): string {
  return [
    "-noinput",
    // A scheduler that spins while it waits would count as CPU spent on messages.
    "+sbwt none +sbwtdcpu none +sbwtdio none",
    `-rabbit cluster_name <<"${name}">>`,
    // 4.3 needs this. In rabbitmq.conf it would stop 3.10 and 3.12 from booting; here they ignore it.
    "-rabbit permit_deprecated_features #{transient_nonexcl_queues=>true}",
  ].join(" ");
}
