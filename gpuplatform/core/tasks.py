"""The Celery app, and the one way to send it a task."""

import logging
from typing import Any

from celery import Celery
from django.db import transaction
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)

app = Celery("gpuplatform")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


def enqueue_on_commit(task_name: str, *args: Any) -> None:
    """Ask a worker to look at something once this transaction commits.

    The message may be lost: a periodic sweep finds the same work in the database.
    """

    def send() -> None:
        try:
            app.send_task(task_name, args, retry=False, ignore_result=True)
        except OperationalError:
            logger.warning("Redis is unreachable, so %s waits for its sweep.", task_name)

    transaction.on_commit(send)
