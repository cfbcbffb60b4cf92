"""Does tasks until it is stopped."""
import os

import pika

url = os.environ.get("AMQP_URL", "amqp://guest:guest@localhost:5672/")
with pika.BlockingConnection(pika.URLParameters(url)) as connection:
    channel = connection.channel()
    channel.queue_declare("tasks", durable=True, arguments={"x-replication-factor": 2})
    channel.basic_qos(prefetch_count=10)

    for delivery, _, task in channel.consume("tasks"):
        print("done", task.decode(), flush=True)
        # Acknowledge last, so that a crash hands the task to another worker.
        channel.basic_ack(delivery.delivery_tag)
