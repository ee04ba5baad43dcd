"""A correct worker: it works, reports, and only then acknowledges. Needs pika."""

import os
import time

import pika


def on_message(channel, method, properties, body):
    time.sleep(0.01)  # Your work goes here.
    print("done", properties.message_id, flush=True)
    channel.basic_ack(method.delivery_tag)


channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.basic_qos(prefetch_count=10)
channel.basic_consume(os.environ["AMQP_QUEUE"], on_message)
channel.start_consuming()
