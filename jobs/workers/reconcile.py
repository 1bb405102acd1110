"""Following live jobs: one poll of a backend for all of them, and the stops that are due."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.utils import timezone

from jobs import lifecycle
from jobs.backends import get_backend
from jobs.backends.base import Backend, BackendError
from jobs.models import Attempt, Job, Kind
from jobs.moving import leaving, waits
from jobs.states import State, StopReason

logger = logging.getLogger(__name__)

STOP_AGAIN_AFTER = timedelta(seconds=60)
# What a poll reads of every job, to ask about it and to see whether it has changed.
_COMPARED = [
    "kind",
    "username",
    "remote_name",
    "remote_id",
    "request_id",
    "name_on_cloud",
    "state",
    "detail",
    "stop_requested_at",
    "predates_platform",
]


def at_backends() -> QuerySet[Job]:
    """The jobs that a backend has, or may have."""
    jobs = Job.objects.live().exclude(state=State.QUEUED) | Job.objects.reopenable()
    return jobs.exclude(backend="").defer("spec_text", "decisions")


def stops_due() -> QuerySet[Job]:
    unsent = Q(stop_sent_at=None) | Q(stop_sent_at__lt=timezone.now() - STOP_AGAIN_AFTER)
    requested = at_backends().filter(unsent, state=State.STOPPING, stop_requested_at__isnull=False)
    # A second `down` would not wait for the hook in which the first lets the job save its work.
    grace_began = timezone.now() - STOP_AGAIN_AFTER - timedelta(seconds=settings.LIMIT_GRACE_SECONDS)
    has_limit = Q(max_duration__isnull=False) | Q(max_cost__isnull=False)
    is_saving = has_limit & Q(kind=Kind.CLUSTER, stop_sent_at__gt=grace_began)
    return requested.exclude(remote_id="", request_id="").exclude(is_saving)


def poll(backend_name: str) -> None:
    """A backend that does not answer ends no job: their `observed_at` just grows old."""
    backend = get_backend(backend_name)
    jobs = at_backends().filter(backend=backend_name)
    answered = True
    for step, batch in ((_find, jobs.filter(remote_id="")), (_observe, jobs.exclude(remote_id=""))):
        try:
            step(backend, batch)
        except BackendError as error:
            logger.warning("%s did not answer: %s", backend.label, error)
            answered = False
        except (InterfaceError, OperationalError):
            raise
        except Exception:
            logger.exception("The answer of %s could not be understood.", backend.label)
            answered = False
    lifecycle.mark_stuck(jobs, answered, waits.leaving_for_too_long())


def send_stops(backend_name: str) -> None:
    for job in stops_due().filter(backend=backend_name).order_by("stop_requested_at"):
        # Marked first, so that one job whose stop always fails does not stand in the others' way.
        Job.objects.filter(pk=job.pk, remote_id=job.remote_id).update(stop_sent_at=timezone.now())
        try:
            get_backend(backend_name).stop(job.ref)
        except BackendError as error:
            logger.warning("The stop of %s was not sent: %s", job, error)
            return


def _find(backend: Backend, unconfirmed: QuerySet[Job]) -> None:
    asked_at = timezone.now()
    jobs = {job.remote_name: job for job in unconfirmed}
    if not jobs:
        return
    for name, lookup in backend.find([job.ref for job in jobs.values()]).items():
        job = jobs[name]
        with log_and_skip_errors(job):
            lifecycle.apply_lookup(job, lookup, asked_at)


def _observe(backend: Backend, confirmed: QuerySet[Job]) -> None:
    polled_at = timezone.now()
    # An abandoned cluster gives way to a live one of its name.
    live_last = sorted(confirmed.only(*_COMPARED), key=lambda job: job.is_live)
    jobs = {job.remote_name: job for job in live_last}
    if not jobs:
        return
    # For thousands of jobs, `prefetch_related` would take longer than all the rest.
    attempts = defaultdict(list)
    for attempt in Attempt.objects.filter(job__in=confirmed):
        attempts[attempt.job_id].append(attempt)
    observations = backend.observe([job.ref for job in jobs.values()])
    prefetch_related_objects([jobs[name] for name, seen in observations.items() if seen.tasks], "tasks")
    moving = leaving.cancelled_among(observations)
    unchanged = []
    for name, observation in observations.items():
        job = jobs[name]
        with log_and_skip_errors(job):
            if name in moving:
                leaving.follow(job, observation, polled_at)
                continue
            if leaving.follow_later_launch(backend, job, observation, polled_at):
                continue
            if observation.has_leftovers and not job.stop_requested_at and not job.predates_platform:
                lifecycle.request_stop(job, StopReason.LEFTOVER)
            if job.is_live and not lifecycle.has_changes(job, attempts[job.pk], observation):
                unchanged.append(job.pk)
                continue
            apply = lifecycle.apply_observation if job.is_live else lifecycle.reopen
            apply(job.pk, observation, polled_at)
    lifecycle.confirm_unchanged(unchanged, polled_at)


@contextmanager
def log_and_skip_errors(job: Job) -> Iterator[None]:
    """One job's fault must not keep the others from being updated."""
    try:
        yield
    except (InterfaceError, OperationalError):
        raise
    except Exception:
        logger.exception("The work on %s failed, and is tried again.", job)
