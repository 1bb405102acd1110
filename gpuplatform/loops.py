"""Background loops: one round at a time, however many workers there are."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps

from celery import shared_task
from django.db import Error, connection
from django.utils import timezone

from gpuplatform.models import Heartbeat


@contextmanager
def exclusive(name: str) -> Iterator[bool]:
    """Yield whether this connection got the named lock. A killed worker's lock frees itself."""
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", [key])
        held = cursor.fetchone()[0]
    try:
        yield held
    finally:
        if held:
            # A broken connection has lost the lock already.
            with suppress(Error), connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [key])


def loop(one_round: Callable[[], None]) -> Callable[[], None]:
    """Make a Celery task that skips while its last round still runs, and records each finished round."""
    name = f"{one_round.__module__}.{one_round.__name__}"

    @wraps(one_round)
    def run() -> None:
        with exclusive(name) as held:
            if held:
                one_round()
                Heartbeat.objects.update_or_create(loop=name, defaults={"beat_at": timezone.now()})

    return shared_task(name=name)(run)
