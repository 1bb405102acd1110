"""Copying output from a backend: live while someone watches, now and then otherwise, and once at the end."""

import logging
import time
from contextlib import closing
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Case, F, Q, QuerySet, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from gpuplatform.core import clock
from jobs import lifecycle
from jobs.backends import get_backend
from jobs.backends.base import BackendError
from jobs.logs import store
from jobs.logs.writer import LEASE, LeaseLost, Writer
from jobs.models import Log
from jobs.states import ENDED, LIVE, State

logger = logging.getLogger(__name__)

PAUSE = timedelta(seconds=2)  # between two reads of one log
GIVE_UP_AFTER = timedelta(days=7)  # SkyPilot keeps a log no longer
CHECK_EVERY_SECONDS = 3
TURN_SECONDS = 30  # after which a follower makes way, if logs are waiting for a reader


def pull_back_times() -> None:
    unfinished = Log.objects.filter(complete=False)
    clock.pull_back(unfinished, "leased_until", longest=LEASE)
    clock.pull_back(unfinished, "read_at")
    clock.pull_back(unfinished, "sent_at")


def _unleased(now: datetime) -> QuerySet[Log]:
    """While a job's machine keeps sending its output, the backend need not be asked for it."""
    unleased = Log.objects.filter(Q(leased_until=None) | Q(leased_until__lt=now), complete=False)
    return unleased.exclude(sent_at__gt=now - store.SENDING_FOR)


def _watched(now: datetime) -> Q:
    return Q(watched_at__gt=now - store.WATCHED_FOR)


def _urgent(now: datetime) -> Q:
    return _watched(now) | Q(job__state__in=ENDED)


def _free_readers(now: datetime) -> int:
    busy = Log.objects.filter(complete=False, leased_until__gte=now).count()
    return max(0, int(settings.LOG_READERS) - busy)


def due() -> list[int]:
    """The jobs whose logs to read now: watched and ended ones first, then the longest unread."""
    now = timezone.now()
    free = _free_readers(now)
    watched_first = Case(When(_watched(now), then=0), default=1)
    urgent = _unleased(now).filter(_urgent(now)).order_by(watched_first, F("read_at").asc(nulls_first=True))
    job_ids = list(urgent.values_list("job_id", flat=True)[:free])
    # Half of the readers stay free for people who open a page.
    spare = free - len(job_ids) - settings.LOG_READERS // 2
    return job_ids + _unwatched_due(now, spare) if spare > 0 else job_ids


def _unwatched_due(now: datetime, limit: int) -> list[int]:
    """Of running jobs that nobody watches, those whose logs have gone unread for longest."""
    unwatched = _unleased(now).filter(~_watched(now), job__state=State.RUNNING)
    logs = unwatched.annotate(since=Coalesce("read_at", "job__started_at", "job__created_at"))
    overdue = Q(pk__in=[])
    for name in unwatched.values_list("job__backend", flat=True).distinct():
        overdue |= Q(job__backend=name, since__lte=now - get_backend(name).log_interval)
    return list(logs.filter(overdue).order_by("since").values_list("job_id", flat=True)[:limit])


def copy(job_id: int) -> None:
    now = timezone.now()
    if not _free_readers(now) or not _unleased(now).filter(job_id=job_id).update(leased_until=now + LEASE):
        return
    log = Log.objects.select_related("job").get(job_id=job_id)
    job, backend = log.job, get_backend(log.job.backend)
    # Only a read that began after the end is sure to have seen everything.
    complete = not job.is_live
    follow = _is_followed(job_id, now)
    pause = PAUSE if job.is_live else timedelta(0)
    writer = Writer(log)
    try:
        with closing(backend.logs(job.ref, log.cursor, follow=follow)) as batches:
            began = checked = time.monotonic()
            for batch in batches:
                if batch.failure:
                    lifecycle.record_failed_commands(job_id, batch.failure)
                writer.add(batch)
                if follow and time.monotonic() - checked > CHECK_EVERY_SECONDS:
                    checked = time.monotonic()
                    if not _keeps_following(job_id, seconds=checked - began):
                        break
        writer.save()
    except BackendError as error:
        logger.warning("The log of %s could not be read: %s", job, error)
        complete = job.ended_at is not None and now - job.ended_at > GIVE_UP_AFTER
        pause = PAUSE * 5
    except LeaseLost:
        return
    # The lease also keeps it from being read again at once; a paused log counts as a busy reader.
    writer.own_row().update(complete=complete, read_at=timezone.now(), leased_until=timezone.now() + pause)
    if complete:
        backend.discard(job.ref)


def _is_followed(job_id: int, now: datetime) -> bool:
    return Log.objects.filter(_watched(now), job_id=job_id, job__state__in=LIVE).exists()


def _keeps_following(job_id: int, seconds: float) -> bool:
    now = timezone.now()
    if not _is_followed(job_id, now):
        return False
    waiting = _unleased(now).filter(_urgent(now))
    return seconds < TURN_SECONDS or _free_readers(now) > 0 or not waiting.exists()
