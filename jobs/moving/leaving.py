"""Following a launch that was cancelled for a move. The job is queued again only once that has ended."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import Max, Q

from jobs import lifecycle
from jobs.backends import SKYPILOT
from jobs.backends.base import Backend, Observation, Presence, Ref
from jobs.lifecycle.transition import locked
from jobs.models import Job, Origin
from jobs.moving import names, waits
from jobs.moving.models import Move
from jobs.states import ENDED, State

LEAVING = "Moving on: waiting until SkyPilot confirms that it holds nothing on {}."
MOVED = "It holds nothing on {}, and is placed afresh."
STAYS = "It got machines on {} while it was leaving, so it starts again there and moves no more."
MOVED_BEFORE = "It had moved on from {} before, so its later launch is followed."


def cancelled_among(remote_names: Collection[str]) -> set[str]:
    """Ask after the observation: a cancel is noted before it is sent, so any that it shows is here."""
    cancelled = Move.objects.under_way().exclude(cancelled_at=None)
    return set(cancelled.values_list("remote_name", flat=True)) & set(remote_names)


@transaction.atomic
def follow(job: Job, observation: Observation, polled_at: datetime) -> None:
    """In place of `apply_observation`, for which our own cancel would be the job's end."""
    current = locked(job.pk)
    if current.remote_name != job.remote_name or (current.observed_at or polled_at) > polled_at:
        return
    move = Move.objects.under_way().filter(job=current).first()
    is_cut_short = _is_cut_short(observation)
    has_ended_itself = observation.state in ENDED and not is_cut_short
    if move is None or has_ended_itself or observation.state in (State.RUNNING, State.RECOVERING):
        lifecycle.apply_observation(job.pk, observation, polled_at)
        return
    _record_machines(current, observation, polled_at)
    if is_cut_short:
        current.refresh_from_db()
        has_begun = current.attempts.exists()
        site = current.site if has_begun else move.to_site
        _queue_again(current, site, (STAYS if has_begun else MOVED).format(current.site))


def follow_later_launch(backend: Backend, job: Job, observation: Observation, polled_at: datetime) -> bool:
    """In a restored backup, a job can wait at a site that it has left since. False for any other end."""
    if job.state != State.PROVISIONING or not _is_cut_short(observation):
        return False
    ours = Job.objects.filter(pk=job.pk, origin=Origin.SUBMITTED, backend=SKYPILOT, state=State.PROVISIONING)
    if not ours.exists():
        return False
    later = Ref(names.following(job.remote_name), job.ref.is_cluster, username=job.username)
    if backend.find([later])[later.name].presence is Presence.ABSENT:
        return False
    with transaction.atomic():
        current = locked(job.pk)
        if ours.filter(remote_name=job.remote_name).exists():
            launch = {"remote_name": job.remote_name, "remote_id": job.remote_id}
            left = {"places": waits.current(current).places, "to_site": current.site}
            Move.objects.get_or_create(job=current, **launch, defaults=left)
            _record_machines(current, observation, polled_at)
            current.refresh_from_db()
            _queue_again(current, current.site, MOVED_BEFORE.format(current.site))
            lifecycle.look_up_queued(job.pk)
    return True


def awaits_its_job(remote_name: str, launched_at: datetime) -> bool:
    """Whether this is a later launch of a restored job, which a poll is about to follow.

    Anyone can copy a name, so it counts only until the job has been seen since that launch.
    """
    first, number = names.split(remote_name)
    if not number:
        return False
    unseen = Q(observed_at=None) | Q(observed_at__lt=launched_at)
    jobs = Job.objects.live().filter(unseen, origin=Origin.SUBMITTED, remote_name__startswith=first)
    sent = jobs.exclude(state=State.QUEUED, remote_name=first)
    return any(names.split(name)[0] == first for name in sent.values_list("remote_name", flat=True))


def _is_cut_short(observation: Observation) -> bool:
    """A cluster that never got its machines counts as failed, whatever ended it."""
    has_failed_to_start = observation.state == State.FAILED and not observation.attempts
    return observation.state == State.CANCELLED or has_failed_to_start


def _record_machines(job: Job, observation: Observation, polled_at: datetime) -> None:
    """Machines that were granted during the cancel are billed like any others."""
    staying = replace(observation, state=State(job.state), detail=LEAVING.format(job.site), exit_code=None)
    lifecycle.apply_observation(job.pk, staying, polled_at)


def _queue_again(job: Job, site: str, message: str) -> None:
    # A bill knows these machines by the name that the job now gives up.
    last_attempt = job.attempts.aggregate(last=Max("number"))["last"]
    job.moves.filter(remote_name=job.remote_name).update(last_attempt=last_attempt)
    lifecycle.queue_again(job, names.following(job.remote_name), site, message)
    waits.begin(job, [site])
