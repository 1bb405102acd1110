"""The Celery app, and the one way to send it a task."""

import logging
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import wraps
from typing import Any, ParamSpec
from zlib import crc32

from celery import Celery, signals
from django.core.cache import cache
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import OperationalError

from gpuplatform.core import clock

logger = logging.getLogger(__name__)

P = ParamSpec("P")
MAX_WAITING_PER_TASK = 8
ASSUME_LOST_SECONDS = 10  # A killed worker takes the messages that it had fetched with it.

app = Celery("gpuplatform")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


def enqueue_on_commit(task_name: str, *args: Any) -> None:
    """Ask a worker to look at something once this transaction commits.

    The message may be lost: a periodic sweep finds the same work in the database. So it is dropped while one
    like it still waits, and no volume of work can put more than a few messages ahead of a loop's round.
    """

    def send() -> None:
        key = _waiting_key(task_name, args)
        # Expiry alone would not do: after the clock was set back, Redis keeps the key for too long.
        if clock.is_fresh(cache.get(key), timedelta(seconds=ASSUME_LOST_SECONDS)):
            return
        cache.set(key, timezone.now(), timeout=ASSUME_LOST_SECONDS)
        try:
            app.send_task(task_name, args, retry=False, ignore_result=True)
        except OperationalError:
            cache.delete(key)
            logger.warning("Redis is unreachable, so %s waits for its sweep.", task_name)

    transaction.on_commit(send)


@signals.task_prerun.connect
def _allow_next_message(task: Any, args: Sequence[Any], **_: Any) -> None:
    """Before the task reads the database, so that it misses no change whose message was dropped."""
    cache.delete(_waiting_key(task.name, args))


def _waiting_key(task_name: str, args: Sequence[Any]) -> str:
    return f"waiting:{task_name}:{crc32(repr(list(args)).encode()) % MAX_WAITING_PER_TASK}"


def limited_task(threads: int) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Make a Celery task that takes at most so many of a worker's threads, and else awaits its sweep."""

    def decorate(function: Callable[P, None]) -> Callable[P, None]:
        free_threads = threading.BoundedSemaphore(threads)

        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> None:
            if free_threads.acquire(blocking=False):
                try:
                    function(*args, **kwargs)
                finally:
                    free_threads.release()

        return app.task(name=f"{function.__module__}.{function.__name__}")(run)

    return decorate
