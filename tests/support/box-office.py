"""A box office on PostgreSQL: `api` books a seat for each POST, `relay` sends its outbox, and `printer` prints the ticket.

The first argument has the parts that this process plays, joined by +. Each further one names a flaw or a habit.
With AUDIT, which has a queue's arguments as JSON, the API also tells that queue of each booking, without an outbox.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pika
import psycopg2

PARTS, FLAWS = sys.argv[1].split("+"), set(sys.argv[2:])
FAILURES = (psycopg2.Error, pika.exceptions.AMQPError, OSError)
SCHEMA = """
    select pg_advisory_xact_lock(1);
    create table if not exists bookings (id serial primary key, seat text, request text unique, printed bool default false);
    create table if not exists outbox (id serial primary key, event text);
    create table if not exists tickets (booking int primary key);
    create table if not exists paper (sheets int);
    insert into paper select 100000 where not exists (select from paper)
"""
AUDIT = json.loads(os.environ.get("AUDIT", "null"))
has_failed, relay_died = threading.Event(), threading.Event()


class Links:
    """One thread's connections, each opened again after an error."""

    database = channel = None

    def transaction(self):
        if self.database is None or self.database.closed:
            self.database = psycopg2.connect(os.environ["DATABASE_URL"])
        return self.database

    def run(self, statement, values=()):
        cursor = self.database.cursor()
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else None

    def open_channel(self):
        parameters = pika.URLParameters(os.environ["AMQP_URL"])
        if "gives-up-when-blocked" in FLAWS:
            parameters.blocked_connection_timeout = 0.05
        channel = pika.BlockingConnection(parameters).channel()
        channel.queue_declare("booked", durable=True)
        if AUDIT:
            channel.queue_declare("audit", durable=True, arguments=AUDIT)
        return channel

    def publish(self, event, queue="booked"):
        if self.channel is None or not self.channel.is_open:
            self.channel = self.open_channel()
            self.channel.confirm_delivery()
        try:
            mode = 1 if "transient" in FLAWS else 2
            self.channel.basic_publish("", queue, event, pika.BasicProperties(delivery_mode=mode))
        except pika.exceptions.NackError:
            if "ignores-nack" not in FLAWS:
                raise
        except pika.exceptions.ConnectionBlockedTimeout:
            self.run("delete from bookings where id = %(booking)s", json.loads(event))


def book(links, seat, key):
    if "logs-first" in FLAWS:
        links.publish('{"booking": null}')
    with links.transaction():
        if "forgets-key" in FLAWS:
            key = None
        added = links.run("insert into bookings (seat, request) values (%s, %s) on conflict do nothing returning id", [seat, key])
        if not added:
            return
        event = json.dumps({"booking": added[0][0]})
        if "publishes-first" in FLAWS:
            links.publish(event)
        elif "no-outbox" not in FLAWS:
            links.run("insert into outbox (event) values (%s)", [event])
    if "no-outbox" in FLAWS:
        links.publish(event)
    if AUDIT:
        links.publish(event, "audit")


def status_while_busy(key):
    """A key's second and third requests are turned away. A file counts them, so that a kill does not reset that."""
    with open(f"tries-{key}", "a") as tries:
        tries.write(".")
        return {2: 409, 3: 503}.get(tries.tell())


class Api(BaseHTTPRequestHandler):
    links, turn = Links(), threading.Lock()

    def log_message(self, *_):
        pass

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("authorization") != os.environ.get("LOGIN"):
            return self.answer(401, f"who is {self.headers.get('authorization')}?".encode())
        if self.path == "/health":
            return self.answer(200, b"fine")
        if self.headers.get("content-type") != "application/json":
            return self.answer(422, b"a booking needs a seat")
        if "is-busy" in FLAWS and (status := status_while_busy(self.headers.get("idempotency-key"))):
            return self.answer(status)
        if "answers-first" in FLAWS:
            self.answer(202)
        try:
            with self.turn:
                if has_failed.is_set():
                    raise OSError()
                book(self.links, json.loads(sent)["seat"], self.headers.get("idempotency-key"))
            if "waits-for-relay" in FLAWS and relay_died.is_set():
                time.sleep(6)
            self.answer(201)
        except FAILURES:
            if "stays-down" in FLAWS:
                has_failed.set()
            if "locks-out" in FLAWS:
                Path("locked-out").touch()
            if "reports-failure" in FLAWS:
                Links().publish('{"booking": null}')
            self.answer(200, b'{"errors": ["sorry"]}')


def relay():
    links = Links()
    while True:
        try:
            with links.transaction():
                for row, event in links.run("select id, event from outbox order by id for update"):
                    links.publish(event)
                    links.run("delete from outbox where id = %s", [row])
        except FAILURES:
            if "relay-dies" in FLAWS:
                relay_died.set()
                threading.Event().wait()
        time.sleep(0.03)


def printer():
    links = Links()

    def on_booking(channel, method, _properties, body):
        with links.transaction():
            if "marks-booking" in FLAWS:
                # It waits for the API's transaction, and does nothing for a booking that is not there.
                links.run("lock table bookings in share row exclusive mode")
                links.run("update bookings set printed = true where id = %(booking)s", json.loads(body))
            elif "skips-some" in FLAWS and (booking := json.loads(body)["booking"]) > 12 and booking % 5 == 0:
                pass
            elif "saves-no-ticket" not in FLAWS and links.run("insert into tickets values (%(booking)s) on conflict do nothing returning 1", json.loads(body)):
                links.run("update paper set sheets = sheets - 1")
        channel.basic_ack(method.delivery_tag)

    try:
        channel = links.open_channel()
        channel.basic_consume("booked", on_booking)
        channel.start_consuming()
    finally:
        os._exit(1)


first = Links()
with first.transaction():
    first.run(SCHEMA)
first.database.close()
for part in [relay, printer]:
    if part.__name__ in PARTS:
        threading.Thread(target=part).start()
if "api" in PARTS:
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Api).serve_forever()
