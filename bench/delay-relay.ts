import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { Alarm } from "../src/worker/alarm.ts";

export interface DelayRelay {
  url: string;
  /** The milliseconds for which each piece was really held. */
  held: number[];
  close(): Promise<void>;
}

/** A TCP relay that holds back everything from the broker for a fixed time. */
export async function startDelayRelay(port: number, delay: number): Promise<DelayRelay> {
  const alarm = await Alarm.start(() => performance.now());
  const waiting: { since: number; chunk: Uint8Array; to: Socket }[] = [];
  const held: number[] = [];
  const pass = (): void => {
    while (waiting.length > 0 && waiting[0].since + delay <= performance.now()) {
      const { since, chunk, to } = waiting.shift()!;
      held.push(performance.now() - since);
      to.write(chunk);
    }
    if (waiting.length > 0) alarm.set(waiting[0].since + delay, pass);
  };
  const server = createServer((client) => {
    const broker = connect(port, "127.0.0.1").setNoDelay(true).on("error", () => {});
    client.setNoDelay(true).on("error", () => {}).on("close", () => broker.destroy()).pipe(broker);
    broker.on("data", (chunk: Uint8Array) => {
      waiting.push({ since: performance.now(), chunk, to: client });
      pass();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `amqp://127.0.0.1:${(server.address() as AddressInfo).port}`,
    held,
    async close() {
      server.close();
      await alarm.close();
    },
  };
}
