"""Calls the tasks of celery_tasks, and leaves as many waiting for an hour as its argument says."""
import sys
import time

from celery_tasks import add, fail, now, succeed_at_third_attempt

PATIENCE = 30

sums = [add.delay(i, i) for i in range(50)]
assert [result.get(PATIENCE) for result in sums] == list(range(0, 100, 2))
assert (add.s(1, 2) | add.s(3) | add.s(4)).delay().get(PATIENCE) == 10

error = fail.delay("no avocados").get(PATIENCE, propagate=False)
assert isinstance(error, ValueError) and error.args == ("no avocados",), error

assert succeed_at_third_attempt.delay().get(PATIENCE) == 2

# Three seconds take two rungs of the delay ladder.
sent = time.time()
waited = now.apply_async(countdown=3).get(PATIENCE) - sent
assert waited >= 3, waited

# More countdown tasks than the worker prefetches must not hold up the next one.
for _ in range(int(sys.argv[1])):
    now.apply_async(countdown=3600)
assert add.delay(20, 22).get(PATIENCE) == 42

print("passed")
