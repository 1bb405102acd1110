"""What a Celery worker or the scheduler loads."""

import logging
import os
import sys
from typing import Any

from celery import signals
from django.db import close_old_connections

# Celery sets Django up only if this is set by the time that its app is made.
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")

from gpuplatform.core.tasks import app

app.autodiscover_tasks()


@signals.celeryd_init.connect  # which comes before its first warning
@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """With a receiver of `setup_logging`, Celery leaves the handlers of `LOGGING` in place."""
    logging.captureWarnings(True)


@signals.worker_init.connect
def switch_threads_often(**_: Any) -> None:
    """After each query, a short round waits this long for each thread that computes. The default is 5 ms."""
    sys.setswitchinterval(0.001)


@signals.task_prerun.connect
def check_connection(**_: Any) -> None:
    """As before a request: a kept connection that is old, or that PostgreSQL has dropped, is replaced."""
    close_old_connections()
