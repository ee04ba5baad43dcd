import { type Endpoint, parseEndpoint } from "../../scenario/schema/dependencies.ts";

/** By a word of a URL's scheme. A URL with any other scheme is an address only if it has a port. */
const DEFAULT_PORTS = new Map(Object.entries({
  amqp: 5672,
  amqps: 5671,
  pyamqp: 5672,
  rabbitmq: 5672,
  postgres: 5432,
  postgresql: 5432,
  postgis: 5432,
  pgsql: 5432,
  mysql: 3306,
  mysql2: 3306,
  mariadb: 3306,
  sqlserver: 1433,
  mssql: 1433,
  redis: 6379,
  rediss: 6379,
  valkey: 6379,
  mongodb: 27017,
  http: 80,
  https: 443,
  ws: 80,
  wss: 443,
  smtp: 25,
  smtps: 465,
  nats: 4222,
  mqtt: 1883,
}));

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** A host that a text names. */
export interface WrittenAddress {
  host: string;
  /** Null where the text does not settle it. */
  port: number | null;
  /** The word of its scheme that names the protocol, in lower case; empty where the text has none. */
  protocol: string;
  /** What must change in the text for it to lead elsewhere. */
  editsFor(to: Endpoint): Edit[];
}

const HOST = String.raw`\[[\da-f:.]+\]|[\w.-]+`;
const HOST_AND_PORT = String.raw`(?:${HOST})(?::\d+)?`;
/** As in `postgresql+asyncpg` and `r2dbc:pool:mysql`. */
const SCHEME = String.raw`(?<![\w.+:-])((?:[a-z][\w.-]{0,30}[+:]){0,3}[a-z][\w.-]{0,30})://`;
/** The second form is a password with a sign that should have been escaped. A path on the web may look like that. */
const LOGIN = String.raw`(?:[^/?#\s]*@|(?<!https?://)([^\s:/@]*:(?:[^\s?=@]*|(?!\d+[/?])[^\s@]*)@))?`;
/**
 * No part of a login is a host, even where none follows, as for a Unix socket. And no login comes before a host that has
 * properties after it, as in SQL Server's `db:1433;password=P@ss`.
 */
const BEFORE_HOST = String.raw`(?:(?=${HOST_AND_PORT}[;,]\w+=)|${LOGIN}(?![^/?#\s@]*@))`;
const HOSTS = String.raw`${HOST_AND_PORT}(?:,(?![\w+]+://|\w+=)${HOST_AND_PORT})*`;
const URLS = new RegExp(`${SCHEME}${BEFORE_HOST}(${HOSTS})`, "dgi");
/** Go's driver for MySQL has `user:password@tcp(host:3306)/shop`. */
const GO_DSN = new RegExp(String.raw`(?:^|@)tcp6?\((${HOST_AND_PORT})\)`, "di");
/** libpq has `host=h port=1`, .NET `Host=h;Port=1` or `Server=h,1`, and PHP `pgsql:host=h;port=1`. */
const KEYWORD_HOST = new RegExp(
  String.raw`(?:^|[\s;:?&])(?:host|server|data source|address)\s*=\s*['"]?(?:tcp:)?(${HOST})(?:[,:](\d+))?(['"]?)`,
  "di",
);
const KEYWORD_PORT = /(?:^|[\s;?&])port\s*=\s*['"]?(\d+)/di;
/** `h:1`, a list of those, or StackExchange.Redis's `h:1,abortConnect=false`. */
const BARE_LIST = new RegExp(String.raw`^\s*((?:${HOST}):\d+(?:,(?:${HOST}):\d+)*)(?:,\w+=[^]*)?\s*$`, "di");

export function defaultPortOf(protocol: string): number | null {
  return DEFAULT_PORTS.get(protocol) ?? null;
}

const unbracketed = (host: string): string => host.replace(/^\[|\]$/g, "");

/** Each of a list such as `a:1,b`, which starts at that place of its text. */
function hostsIn(list: string, start: number, protocol: string, usual: number | null): WrittenAddress[] {
  return [...list.matchAll(/[^,]+/g)].map(({ 0: written, index }) => ({
    host: unbracketed(written.replace(/:\d+$/, "")),
    port: /:\d+$/.test(written) ? parseEndpoint(written)?.port ?? null : usual,
    protocol,
    editsFor: (
      { host, port },
    ) => [{ start: start + index, end: start + index + written.length, text: `${host}:${port}` }],
  }));
}

function inUrls(text: string): WrittenAddress[] {
  return [...text.matchAll(URLS)].flatMap(({ 1: scheme, 2: oddLogin, 3: hosts, indices }) => {
    const words = scheme.toLowerCase().split(/[+:]/);
    const protocol = words.find((word) => DEFAULT_PORTS.has(word));
    if (protocol === undefined && !/:\d+$/.test(hosts)) return [];
    const found = hostsIn(hosts, indices![3]![0], protocol ?? words[0], defaultPortOf(protocol ?? ""));
    // DNS has the ports of the first, and the clients of the second disagree on where its host starts.
    return words.includes("srv") || oddLogin ? found.map((each) => ({ ...each, port: null })) : found;
  });
}

function inGoDsn(text: string): WrittenAddress[] {
  const match = GO_DSN.exec(text);
  return match ? hostsIn(match[1], match.indices![1]![0], "mysql", defaultPortOf("mysql")) : [];
}

function inKeywords(text: string): WrittenAddress[] {
  const [host, keyword] = [KEYWORD_HOST.exec(text), KEYWORD_PORT.exec(text)];
  const opening = host && /^\s*(?:[\w ]+=|([a-z]+)(?:\+\w+)?:)/i.exec(text);
  if (!host || !opening || /\.(db|sqlite3?)$/i.test(host[1])) return [];
  const named = opening[1]?.toLowerCase();
  const protocol = named ?? (/\bhost\s*=/i.test(host[0]) && /\b(dbname|database)\s*=/i.test(text) ? "postgres" : "");
  const [[start, end], ofPort] = [host.indices![1]!, host.indices![2] ?? keyword?.indices?.[1]];
  const [after, separator] = [host.indices![3]![1], /[;?]/.exec(text)?.[0].replace("?", "&") ?? " "];
  return [{
    host: unbracketed(host[1]),
    port: ofPort ? Number(text.slice(...ofPort)) : defaultPortOf(protocol),
    protocol,
    editsFor: ({ host, port }) => [
      { start, end, text: host },
      ofPort
        ? { start: ofPort[0], end: ofPort[1], text: `${port}` }
        : { start: after, end: after, text: `${separator}port=${port}` },
    ],
  }];
}

/** The addresses in URLs and in connection strings. Nothing else looks like one of those. */
export function addressesIn(text: string): WrittenAddress[] {
  const inUrl = inUrls(text);
  // A host in the query of a database's URL wins over the URL's own.
  const hasOther = /^(postgres|mysql)/.test(inUrl[0]?.protocol ?? "") && /[?&]host=/.test(text);
  if (inUrl.length > 0) return hasOther ? [...inUrl, ...inKeywords(text)] : inUrl;
  return [inGoDsn(text), inKeywords(text)].find(({ length }) => length > 0) ?? [];
}

/** The addresses in a text such as `localhost:6379`. An image's tag and a time of day look the same. */
export function bareAddressesIn(text: string): WrittenAddress[] {
  const match = BARE_LIST.exec(text);
  return match ? hostsIn(match[1], match.indices![1]![0], "", null) : [];
}

/** The same text with these edits, and not a character else changed. */
export function edited(text: string, edits: Edit[]): string {
  const sorted = edits.toSorted((a, b) => a.start - b.start);
  return sorted.map((edit, at) => text.slice(sorted[at - 1]?.end ?? 0, edit.start) + edit.text).join("") +
    text.slice(sorted.at(-1)?.end ?? 0);
}
