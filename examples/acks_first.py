"""A faulty worker: it acknowledges before it works, so a crash loses the message in hand. Needs pika."""

import os
import time

import pika


def on_message(channel, method, properties, body):
    channel.basic_ack(method.delivery_tag)  # Too early: from here on the broker has forgotten the message.
    time.sleep(0.01)
    print("done", properties.message_id, flush=True)


channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.basic_qos(prefetch_count=10)
channel.basic_consume(os.environ["AMQP_QUEUE"], on_message)
channel.start_consuming()
