"""Celery's scheduler, made to go on when the clock is set back."""

from datetime import UTC, datetime
from typing import Any

from celery.beat import PersistentScheduler
from django.utils import timezone

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Scheduler(PersistentScheduler):
    def tick(self, *args: Any, **kwargs: Any) -> float:
        """A loop whose last run lies in the future runs at once. Celery would wait for that time to come."""
        now = timezone.now()
        for entry in self.schedule.values():
            if entry.last_run_at and entry.last_run_at > now:
                entry.last_run_at = LONG_AGO
                self._heap = None  # Celery then sorts the loops anew.
        return super().tick(*args, **kwargs)
