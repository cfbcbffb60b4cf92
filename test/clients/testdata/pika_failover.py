"""Publishes to and consumes from "orders" without a pause, and never reconnects.

The test closes standard input once it has killed the queue's owner.
"""
import os
import select
import sys

import pika

ROUND = 200
# The consumer stays this far behind, so the owner dies with messages both ready and unacknowledged.
BACKLOG = 50

connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))
publisher, consumer = connection.channel(), connection.channel()
publisher.confirm_delivery()
consumer.basic_qos(prefetch_count=10)
deliveries = consumer.consume("orders", inactivity_timeout=30)
confirmed = 0
received = set()


def publish():
    global confirmed
    publisher.basic_publish("", "orders", str(confirmed), pika.BasicProperties(delivery_mode=2), mandatory=True)
    confirmed += 1


def receive():
    delivery, _, body = next(deliveries)
    assert delivery, f"never received {sorted(set(range(confirmed)) - received)}"
    assert int(body) not in received or delivery.redelivered, f"{body} came again, not marked as redelivered"
    received.add(int(body))
    consumer.basic_ack(delivery.delivery_tag)


def work(messages):
    for _ in range(messages):
        publish()
        while confirmed - len(received) > BACKLOG:
            receive()


work(ROUND)
print("working", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    work(1)
work(ROUND)
while len(received) < confirmed:
    receive()
assert received == set(range(confirmed))
connection.close()
print("passed")
