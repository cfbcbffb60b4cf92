"""Sends each of its arguments as a task."""
import os
import sys

import pika

url = os.environ.get("AMQP_URL", "amqp://guest:guest@localhost:5672/")
with pika.BlockingConnection(pika.URLParameters(url)) as connection:
    channel = connection.channel()
    channel.queue_declare("tasks", durable=True, arguments={"x-replication-factor": 2})
    # With confirms, basic_publish returns once the task is safe, or raises.
    channel.confirm_delivery()

    for task in sys.argv[1:]:
        channel.basic_publish("", "tasks", task, pika.BasicProperties(delivery_mode=2))
        print("sent", task)
