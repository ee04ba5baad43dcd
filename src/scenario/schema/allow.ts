import { z } from "zod";

/** The start of an entry that names a port of this machine. */
export const AT_LOCALHOST = /^(localhost|127(\.\d+){3}|\[::1\]):(?=(\d{1,5}|\*)$)/;

/** Whether an entry of `allow` is a port of this machine or a Unix socket, and not a host. */
export const isLocalPlace = (entry: string): boolean => AT_LOCALHOST.test(entry) || /^[/@].{1,4095}$/.test(entry);

export const allowEntry = z.string().refine(
  (given) =>
    z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]).safeParse(given).success || /^[\w.-]{1,255}$/.test(given) ||
    isLocalPlace(given),
  "must be a host's name, an IP address, a range such as 10.0.0.0/8, or the absolute path of a Unix socket. Only localhost can have a port",
);
