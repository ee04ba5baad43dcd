import { connect } from "node:net";
import { expect, test } from "bun:test";
import { addressVariable, addressVariablesIn, endpointOf } from "./address-variables.ts";
import { Destinations } from "./destinations.ts";
import { Redirects } from "./redirects.ts";

const RELAY = { host: "127.0.0.1", port: 9 };

test.each([
  [
    "postgresql://shop:p%40ss@db.local/shop?sslmode=require",
    "db.local:5432",
    "postgresql://shop:p%40ss@127.0.0.1:9/shop?sslmode=require",
  ],
  ["postgresql+psycopg2://a:b@c@localhost:6432/x", "localhost:6432", "postgresql+psycopg2://a:b@c@127.0.0.1:9/x"],
  ["db+postgresql://db/x", "db:5432", "db+postgresql://127.0.0.1:9/x"],
  ["jdbc:mysql://[::1]/shop", "::1:3306", "jdbc:mysql://127.0.0.1:9/shop"],
  ["r2dbc:pool:postgresql://db/shop", "db:5432", "r2dbc:pool:postgresql://127.0.0.1:9/shop"],
  ["REDIS://:secret@cache", "cache:6379", "REDIS://:secret@127.0.0.1:9"],
  ["http://localhost:8080/@me", "localhost:8080", "http://127.0.0.1:9/@me"],
  [" localhost:11211\n", "localhost:11211", " 127.0.0.1:9\n"],
  ["host=db port=6432 dbname=shop", "db:6432", "host=127.0.0.1 port=9 dbname=shop"],
  ["dbname=shop host='db' user=a", "db:5432", "dbname=shop host='127.0.0.1' port=9 user=a"],
  ["Port=6432;Host=db;Database=shop", "db:6432", "Port=9;Host=127.0.0.1;Database=shop"],
  ["Server=tcp:db,1433;User Id=a", "db:1433", "Server=tcp:127.0.0.1,9;User Id=a"],
  ["pgsql:host=db;dbname=shop", "db:5432", "pgsql:host=127.0.0.1;port=9;dbname=shop"],
  ["postgresql:///shop?host=db&port=1", "db:1", "postgresql:///shop?host=127.0.0.1&port=9"],
  ["postgresql+asyncpg://a:b@/shop?host=db", "db:5432", "postgresql+asyncpg://a:b@/shop?host=127.0.0.1&port=9"],
  ["jdbc:sqlserver://db;user=a@b;password=P@ss", "db:1433", "jdbc:sqlserver://127.0.0.1:9;user=a@b;password=P@ss"],
  ["redis://cache:1,password=P@ss", "cache:1", "redis://127.0.0.1:9,password=P@ss"],
  ["postgres://app:a;b=c@db/shop", "db:5432", "postgres://app:a;b=c@127.0.0.1:9/shop"],
  ["user:p@ss@tcp(db:3307)/shop?parseTime=true", "db:3307", "user:p@ss@tcp(127.0.0.1:9)/shop?parseTime=true"],
  ["localhost:6379,abortConnect=false", "localhost:6379", "127.0.0.1:9,abortConnect=false"],
])("%j leads to %s, and keeps all else on its way through a relay", (text, endpoint, relayed) => {
  const found = addressVariable("A", { A: text });
  expect([Object.values(endpointOf(found)).join(":"), found.leadingTo(() => RELAY)]).toEqual([endpoint, {
    A: relayed,
  }]);
});

test.each([
  [{ DB_HOST: "db", DB_PORT: "6432" }, "db:6432", { DB_HOST: "127.0.0.1", DB_PORT: "9" }],
  [{ PGHOST: "db", PGPORT: "1" }, "db:1", { PGHOST: "127.0.0.1", PGPORT: "9" }],
  [{ DB_HOST_READ: "db", DB_PORT_READ: "1" }, "db:1", { DB_HOST_READ: "127.0.0.1", DB_PORT_READ: "9" }],
  [{ DB_HOST_NAME: "db", DB_PORT: "1" }, "db:1", { DB_HOST_NAME: "127.0.0.1", DB_PORT: "9" }],
  [{ Mq__Host: "mq", Mq__Port: "1" }, "mq:1", { Mq__Host: "127.0.0.1", Mq__Port: "9" }],
  [{ REDIS_HOST: "cache" }, "cache:6379", { REDIS_HOST: "127.0.0.1", REDIS_PORT: "9" }],
  [{ HOST: "localhost", POSTGRES_PORT: "1" }, "localhost:1", { POSTGRES_PORT: "9" }],
  [{ HOST: "db.example", POSTGRES_PORT: "1" }, "db.example:1", { HOST: "127.0.0.1", POSTGRES_PORT: "9" }],
])("the variables %j lead to %s", (variables, endpoint, relayed) => {
  expect(
    addressVariablesIn(variables).map((
      each,
    ) => [Object.values(endpointOf(each)).join(":"), each.leadingTo(() => RELAY)]),
  )
    .toEqual([[endpoint, relayed]]);
});

test.each([
  "postgresql://a:5432,b:5432/shop",
  "mongodb+srv://cluster.example/shop",
  "postgres://app:1234/x@db/shop",
  "https://a.example,https://b.example",
  "localhost:99999",
])("%j has no one endpoint for a relay", (text) => {
  expect(endpointOf(addressVariable("A", { A: text }))).toBeNull();
});

test("what only looks like an address is none", () => {
  expect(addressVariablesIn({
    IMAGE: "node:20",
    OWNER: "1000:1000",
    DISPLAY: "localhost:10",
    HOST: "0.0.0.0",
    PORT: "3000",
    HOSTNAME: "laptop.example",
    APP_SERVER: "puma",
    SERVER_HOST: "shop.example",
    SERVER_PORT: "8000",
    RABBITMQ_STREAM_PORT: "5552",
    OWN_URL: "amqp://127.0.0.1:{{port}}/{{vhost}}",
    RABBITMQ_VIRTUAL_HOST: "shop",
    RABBITMQ_PREFETCH: "10",
    EMAIL_HOST_USER: "shop.mailer",
    EMAIL_HOST_PASSWORD: "SG.first.second",
    ALLOWED_HOST: "shop.example",
    RABBITMQ_V_HOST: "shop",
    EMAIL_ADDRESS: "shop@example.test",
    DOCKER_HOST: "tcp://engine.example:2375",
    SOCKET_URL: "postgresql:///shop?host=/run/postgresql",
    LOGIN_AND_SOCKET_URL: "postgresql+psycopg2://app:p@ss@/shop?host=/run/postgresql",
    ESCAPED_SOCKET_URL: "mongodb://app:1234@%2Ftmp%2Fmongodb.sock",
    FILE_URL: "sqlite:///shop.db",
    BUCKET_URL: "s3://bucket/key",
    CONNECTION: "Data Source=shop.db",
  })).toEqual([]);
});

test("no form of another machine's address reaches a program, unless the user has named that machine", async () => {
  const hidden = {
    API_URL: "https://prod.example/v1",
    NODES: "http://localhost:9200,http://prod.example:9200",
    MONGO_URL: "mongodb+srv://a:b@prod.example/shop",
    ODD_URL: "postgres://app:x/y#z@prod.example/shop",
    BASE64_URL: "postgres://app:x/y=z?@prod.example/shop",
    QUERY_URL: "postgres://localhost/shop?host=prod.example",
    CACHE_HOST: "prod",
    JAVA_OPTS: "-Xmx1g -Durl=jdbc:postgresql://prod.example/shop",
    SETTINGS: '{"cache": "redis://prod.example"}',
    KAFKA_BROKERS: "prod.example:9092,prod.example:9093",
    DSN: "Server=prod.example;Database=shop",
    DB_HOST: "prod.example",
    DB_PORT: "5432",
    SMTP_HOST: "prod.example",
    BROKER_URL: "amqps://a:b@prod.example/shop;amqps://a:b@prod.example/shop",
    HTTPS_PROXY: "http://localhost:3128",
    ADMIN_URL: "http://localhost:15672",
    RABBITMQ_API: "http://localhost:35672",
  };
  const kept = {
    A_URL: "http://test.example",
    B_URL: "redis://10.1.2.3",
    C_URL: "redis://named.example",
    D_URL: "redis://localhost",
  };
  const destinations = new Destinations(["TEST.example", "10.0.0.0/8"], [{ host: "named.example", port: 6379 }]);
  const redirects = new Redirects(destinations, { host: "127.0.0.1" });
  await redirects.open([{ ...hidden, ...kept }]);
  const led = redirects.variablesFor({ ...hidden, ...kept }, RELAY);
  redirects.close();
  expect(Object.values({ ...hidden, ...led }).join(" ")).not.toMatch(/prod|localhost:(3128|[13]5672)/);
  expect([led.BROKER_URL, Object.keys(kept).filter((name) => name in led)]).toEqual([
    "amqp://a:b@127.0.0.1:9/shop;amqp://a:b@127.0.0.1:9/shop",
    [],
  ]);
});

test("a command beside a Compose project that connects to this machine's own database ends the round", async () => {
  const { promise, resolve } = Promise.withResolvers();
  const redirects = new Redirects(new Destinations([], [], ["pg"]), {
    host: "127.0.0.1",
    barsLocal: true,
    fail: resolve,
  });
  const variables = { DB_HOST: "localhost", DB_PORT: "5432" };
  await redirects.open([variables]);
  const socket = connect(Number(redirects.variablesFor(variables, RELAY).DB_PORT), "127.0.0.1").on("error", () => {});
  expect((await promise).message).toContain("DB_HOST, which is not in Harrier's copy");
  socket.destroy();
  redirects.close();
});
