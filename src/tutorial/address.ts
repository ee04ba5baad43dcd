import process from "node:process";
import type { Address } from "../amqp/address.ts";
import { parseUrl } from "../amqp/url.ts";
import { findStandingBroker } from "../broker/standing.ts";
import { badInput } from "../support/errors.ts";

/** The broker that the user named or that `harrier broker` is running. No other is ever tried. */
export async function tutorialAddress(): Promise<Address> {
  const url = process.env.HARRIER_URL;
  if (url) return parseUrl(url);
  const standing = await findStandingBroker();
  if (standing) return standing;
  throw badInput(
    "No broker is running for the tutorial",
    "Start one in another shell with `harrier broker` (in a checkout, `deno task harrier broker`). Or run " +
      "`docker compose up -d` in the checkout and set HARRIER_URL=amqp://localhost.",
  );
}
