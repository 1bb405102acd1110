"""Background loops: one round at a time, however many workers there are."""

from collections.abc import Callable
from functools import wraps

from django.utils import timezone

from gpuplatform.core.locks import session_lock
from gpuplatform.core.models import Heartbeat
from gpuplatform.core.tasks import app


def loop(one_round: Callable[[], None], name: str = "") -> Callable[[], None]:
    """Make a Celery task that skips while its last round still runs, and records each finished round.

    Its name, by default the function's dotted path, is its key in `settings.LOOPS` and its label in metrics.
    """
    name = name or f"{one_round.__module__}.{one_round.__name__}"

    @wraps(one_round)
    def run() -> None:
        with session_lock(name, wait=False) as held:
            if held:
                one_round()
                Heartbeat.objects.update_or_create(loop=name, defaults={"beat_at": timezone.now()})

    return app.task(name=name)(run)
