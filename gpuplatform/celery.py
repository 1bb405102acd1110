import logging
import os
from typing import Any

from celery import Celery, signals
from django.db import close_old_connections, transaction
from kombu.exceptions import OperationalError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")

logger = logging.getLogger(__name__)

app = Celery("gpuplatform")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()


@signals.celeryd_init.connect  # which comes before its first warning
@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """With a receiver of `setup_logging`, Celery leaves the handlers of `LOGGING` in place."""
    logging.captureWarnings(True)


@signals.task_prerun.connect
def check_connection(**_: Any) -> None:
    """As before a request: a kept connection that is old, or that PostgreSQL has dropped, is replaced."""
    close_old_connections()


def hint(task_name: str, *args: Any) -> None:
    """Ask a worker to look at something once this transaction commits.

    The message may be lost: a periodic sweep finds the same work in the database.
    """

    def send() -> None:
        try:
            app.send_task(task_name, args, retry=False, ignore_result=True)
        except OperationalError:
            logger.warning("Redis is unreachable, so %s waits for its sweep.", task_name)

    transaction.on_commit(send)
