"""Returns, length limits, a retry loop, delivery limits and direct reply-to, through pika."""
import os
from contextlib import contextmanager

import pika
from pika.exceptions import ChannelClosedByBroker, NackError, UnroutableError

parameters = pika.URLParameters(os.environ["AMQP_URL"])


@contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def declare(channel, queue, arguments=None):
    channel.queue_declare(queue, durable=True, arguments=arguments)


def dead_letters_to(queue):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}


def receive(channel, queue, **options):
    message = next(channel.consume(queue, inactivity_timeout=30, **options))
    assert message[0], f"nothing came from {queue}"
    return message


def refusals(channel):
    with raises(UnroutableError):
        channel.basic_publish("", "nowhere", "lost", mandatory=True)
    declare(channel, "bounded", {"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.basic_publish("", "bounded", "fits")
    with raises(NackError):
        # RabbitMQ may take one too many, but not this many.
        for _ in range(3):
            channel.basic_publish("", "bounded", "overflows")
    with raises(ChannelClosedByBroker):
        declare(channel, "bounded", {"x-max-length": 2, "x-overflow": "reject-publish"})


def retry_loop(channel):
    declare(channel, "work", dead_letters_to("wait"))
    declare(channel, "wait", {"x-message-ttl": 50, **dead_letters_to("work")})
    channel.basic_publish("", "work", "job", pika.BasicProperties(delivery_mode=2))
    for _ in range(2):
        channel.basic_reject(receive(channel, "work")[0].delivery_tag, requeue=False)
    _, properties, body = receive(channel, "work")
    deaths = [(death["queue"], death["reason"], death["count"]) for death in properties.headers["x-death"]]
    assert (body, deaths) == (b"job", [("wait", "expired", 2), ("work", "rejected", 2)]), (body, deaths)
    assert properties.headers["x-first-death-queue"] == "work", properties.headers


def poison_message(channel):
    declare(channel, "poisoned")
    declare(channel, "limited", {"x-queue-type": "quorum", "x-delivery-limit": 2, **dead_letters_to("poisoned")})
    channel.basic_publish("", "limited", "poison")
    for attempt in range(3):
        delivery, properties, _ = receive(channel, "limited")
        assert (properties.headers or {}).get("x-delivery-count", 0) == attempt, (attempt, properties.headers)
        channel.basic_reject(delivery.delivery_tag, requeue=True)
    _, properties, body = receive(channel.connection.channel(), "poisoned")
    assert (body, properties.headers["x-first-death-reason"]) == (b"poison", "delivery_limit"), properties.headers


def direct_reply_to(channel):
    declare(channel, "rpc")
    replies = []
    channel.basic_consume("amq.rabbitmq.reply-to", lambda *reply: replies.append(reply[2:]), auto_ack=True)
    channel.basic_publish("", "rpc", "ping", pika.BasicProperties(reply_to="amq.rabbitmq.reply-to", correlation_id="7"))
    with pika.BlockingConnection(parameters) as other:
        server = other.channel()
        _, request, body = receive(server, "rpc", auto_ack=True)
        server.basic_publish("", request.reply_to, body.upper(), pika.BasicProperties(correlation_id=request.correlation_id))
    while not replies:
        channel.connection.process_data_events(time_limit=None)
    assert [(properties.correlation_id, body) for properties, body in replies] == [("7", b"PING")], replies


for scenario in refusals, retry_loop, poison_message, direct_reply_to:
    with pika.BlockingConnection(parameters) as connection:
        confirming = connection.channel()
        confirming.confirm_delivery()
        scenario(confirming)
print("passed")
