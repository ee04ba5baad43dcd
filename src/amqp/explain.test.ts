import { expect, test } from "bun:test";
import { alarmError, explain } from "./explain.ts";
import { explainRefusal } from "./refusal.ts";
import { parseUrl } from "./url.ts";

// These failures need another machine or a particular version of RabbitMQ; tests/connect.test.ts provokes the rest.

test("guest from afar is told why", () => {
  const refused = new Error("Handshake terminated by server: 403 (ACCESS-REFUSED)");
  expect(explainRefusal(refused, parseUrl("amqp://rabbit.test")).hint).toContain("only from the broker's own machine");
  expect(explainRefusal(refused, parseUrl("amqp://localhost")).hint).toContain("password");
});

test("an unknown host is named", () => {
  const error = Object.assign(new Error("getaddrinfo failed"), { code: "ENOTFOUND" });
  expect(explainRefusal(error, parseUrl("amqp://rabbit.test")).message).toBe("Cannot find the host rabbit.test");
});

test("a refused transient queue names the setting that permits it", () => {
  const closed =
    'Connection closed: 541 with message "INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated."';
  expect(explain(new Error(closed)).hint).toContain("deprecated_features.permit.transient_nonexcl_queues = true");
});

test("each alarm has its own remedy", () => {
  expect(alarmError("low on memory").hint).toMatch(/^Drain.*vm_memory_high_watermark/);
  expect(alarmError("low on disk").hint).toMatch(/^Free space.*disk_free_limit/);
  expect(alarmError("low on disk & memory").message).toContain("memory and disk alarm");
});
