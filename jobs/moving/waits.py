"""How long a job has waited where it is, and how long it should."""

from datetime import timedelta

from django.utils import timezone

from gpuplatform.core import clock
from jobs.models import Job
from jobs.moving.models import Move, Wait
from jobs.moving.places import is_among
from jobs.states import LIVE, STUCK_AFTER

MOST_DOUBLINGS = 6


def begin(job: Job, places: list[str]) -> None:
    fields = ["places", "since", "checked_at", "is_explained"]
    wait = Wait(job_id=job.pk, places=places)
    Wait.objects.bulk_create([wait], update_conflicts=True, unique_fields=["job"], update_fields=fields)


def current(job: Job) -> Wait:
    """Of a job whose launch noted none, only the site is known."""
    return Wait.objects.get_or_create(job=job, defaults={"places": [job.site], "since": job.created_at})[0]


def patience_at(wait: Wait, usual: timedelta) -> timedelta:
    """It doubles with each return, or a job would never reach the head of either of two long queues."""
    earlier = Move.objects.filter(job=wait.job_id).values_list("places", flat=True)
    returns = sum(is_among(wait.places[0], places) for places in earlier)
    return usual * (1 << min(returns, MOST_DOUBLINGS))


def leaving_for_too_long() -> list[int]:
    """The jobs whose launch has not ended long after it was cancelled."""
    overdue = Move.objects.under_way().filter(began_at__lt=timezone.now() - STUCK_AFTER)
    return list(overdue.exclude(cancelled_at=None).values_list("job", flat=True))


def pull_back_times() -> None:
    for field in ("since", "checked_at"):
        clock.pull_back(Wait.objects.filter(job__state__in=LIVE), field)
    clock.pull_back(Move.objects.under_way(), "cancelled_at")
