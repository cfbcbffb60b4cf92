"""A Celery application with default settings, apart from those that quorum queues require."""
import os
import time

from celery import Celery

app = Celery("celery_tasks", broker=os.environ["AMQP_URL"], backend="rpc://")
if os.environ["QUEUE_TYPE"] == "quorum":
    app.conf.update(
        task_default_queue_type="quorum",
        # The broker keeps countdown tasks only for an exchange that is not direct.
        task_default_exchange_type="topic",
        broker_transport_options={"confirm_publish": True},
    )


@app.task
def add(a, b):
    return a + b


@app.task
def now():
    return time.time()


@app.task(throws=(ValueError,))
def fail(reason):
    raise ValueError(reason)


@app.task(bind=True)
def succeed_at_third_attempt(self):
    if self.request.retries < 2:
        raise self.retry(countdown=1)
    return self.request.retries
