"""Logins, vhosts, the older addresses, types, replies and heartbeats of AMQP 1.0, through Qpid Proton."""
import os
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit
from uuid import uuid4

from proton import (ConnectionException, Delivery, Described, Message, byte, char, float32, int32, short, symbol,
                    timestamp, ubyte, uint, ulong, ushort)
from proton.reactor import AtMostOnce
from proton.utils import BlockingConnection, ConnectionClosed, LinkDetached

url = urlsplit(os.environ["AMQP_URL"])


def connect(password=url.password, **options):
    return closing(BlockingConnection(f"{url.hostname}:{url.port}", timeout=30, user=url.username, password=password,
                                      allowed_mechs="PLAIN", allow_insecure_mechs=True, **options))


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
        return
    raise AssertionError(f"no {kind.__name__}")


def send(connection, address, message):
    with closing(connection.create_sender(address)) as sender:
        assert sender.send(message).remote_state == Delivery.ACCEPTED


def take(receiver):
    message = receiver.receive()
    receiver.accept()
    return message


def wrong_password(_):
    with raises(ConnectionException, "amqp:unauthorized-access"):
        connect(password="wrong")


def vhosts(connection):
    with connect(virtual_host="vhost:tenant") as tenant:
        send(tenant, "/queue/private", Message("mine"))
        with raises(LinkDetached, "amqp:not-found"):
            connection.create_receiver("/queues/private")
        assert take(tenant.create_receiver("/queues/private")).body == "mine"
    with raises(ConnectionClosed, "amqp:not-allowed"), connect(virtual_host="vhost:missing") as refused:
        refused.wait(lambda: False)


def older_addresses(connection):
    send(connection, "/queue/old", Message("declares"))
    send(connection, "/amq/queue/old", Message("existing"))
    send(connection, "old", Message("bare"))
    send(connection, "/queue", Message("by subject", subject="old"))
    receiver = connection.create_receiver("/queue/old")
    assert [take(receiver).body for _ in range(4)] == ["declares", "existing", "bare", "by subject"]

    receiver = connection.create_receiver("/topic/news.*")
    send(connection, "/topic/news.eu", Message("topic"))
    send(connection, "/exchange/amq.topic/news.us", Message("by key"))
    send(connection, "/exchange/amq.topic", Message("by subject", subject="news.uk"))
    assert [take(receiver).body for _ in range(3)] == ["topic", "by key", "by subject"]


def presettled(connection):
    count = 1000
    sender = connection.create_sender("/queue/settled", options=AtMostOnce())
    for number in range(count):
        sender.send(Message(number))
    receiver = connection.create_receiver("/queues/settled", credit=100, options=AtMostOnce())
    assert [receiver.receive().body for _ in range(count)] == list(range(count))
    assert not receiver.fetcher.unsettled


def types(connection):
    simple = [None, True, byte(-1), short(-2), int32(-3), -2**40, ubyte(1), ushort(2), uint(3), ulong(2**63), float32(0.5),
              0.1, char("é"), timestamp(1_700_000_000_123), uuid4(), b"\0\xff", "größe", symbol("name")]
    properties = {f"p{index}": value for index, value in enumerate(simple)}
    fields = dict(id=uuid4(), correlation_id=b"\1\2", user_id=url.username.encode(), subject="types", reply_to="/queues/back",
                  content_type=symbol("text/plain"), creation_time=1_700_000_000.5, group_id="g", group_sequence=7,
                  durable=True, priority=6)
    receiver = connection.create_receiver("/queue/typed")
    # The last takes several frames.
    for body in [simple, {"nested": {int32(1): [Described(symbol("my:type"), "value")]}}, "text" * 100_000]:
        send(connection, "/queues/typed", Message(body, properties=properties, annotations={symbol("x-opt-n"): ushort(9)}, **fields))
        got = take(receiver)
        # Numbers of different types are equal, but print differently.
        assert repr(got.body) == repr(body), got.body
        assert repr(got.properties) == repr(properties), got.properties
        assert repr(got.annotations["x-opt-n"]) == "ushort(9)", got.annotations
        assert {name: getattr(got, name) for name in fields} == fields, got


def dynamic_reply_queue(server):
    requests = server.create_receiver("/queue/requests")
    with connect() as caller:
        # RabbitMQ would also want the capability "temporary-queue", which Proton does not send by itself.
        replies = caller.create_receiver(dynamic=True)
        send(caller, "/queues/requests", Message(20, id="call-1", reply_to=replies.remote_source.address))
        request = take(requests)
        send(server, None, Message(request.body + 1, address=request.reply_to, correlation_id=request.id))
        reply = take(replies)
        assert (reply.body, reply.correlation_id) == (21, "call-1"), reply


def heartbeats(_):
    # Proton ends a connection that has been silent for this long. Only a frame or that end wakes the wait.
    patience = 4
    with connect(heartbeat=patience) as idle:
        transport, opened = idle.conn.transport, time.monotonic()
        while time.monotonic() - opened <= patience:
            frames = transport.frames_input
            idle.wait(lambda: transport.frames_input > frames)
        send(idle, "/queue/awake", Message("still here"))


for scenario in [wrong_password, vhosts, older_addresses, presettled, types, dynamic_reply_queue, heartbeats]:
    print(scenario.__name__, flush=True)
    with connect() as opened:
        scenario(opened)
print("passed")
