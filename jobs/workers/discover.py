"""Jobs and clusters that were started with `sky`, or before we were installed, become jobs like any other."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from django.conf import settings
from django.db import DataError, IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.core import clock
from jobs import lifecycle
from jobs.admission import launches, restarts
from jobs.backends import SKYPILOT, get_backend
from jobs.backends.base import BackendError, Description, Observation, Ref
from jobs.catalog.rates import offer_at
from jobs.dev.models import DevRule
from jobs.lifecycle import duplicates
from jobs.limits.discovered import set_limits
from jobs.models import Attempt, DiscoveryCursor, Job, JobQuerySet, Kind, Origin
from jobs.moving import leaving, names
from jobs.moving.models import Move
from jobs.policy.builtin.priority import class_of
from jobs.sky_launch.users import find_user
from jobs.spec.labels import own_labels
from jobs.spec.model import COST_OWNER_LABEL, DEV_LABEL
from jobs.states import ENDED, LIVE, State

logger = logging.getLogger(__name__)

OVERLAP = timedelta(hours=1)
BATCH = 25
ROUND_SECONDS = 300


def server_cursor() -> DiscoveryCursor | None:
    """None without a SkyPilot server. The first call for a server records when it was connected."""
    if not settings.SKYPILOT_API_SERVER_ENDPOINT:
        return None
    server = sha256(settings.SKYPILOT_API_SERVER_ENDPOINT.encode()).hexdigest()[:16]
    return DiscoveryCursor.objects.get_or_create(server=server)[0]


def discover() -> None:
    cursor = server_cursor()
    if cursor is None:
        return
    now = timezone.now()
    cutoff = duplicates.earliest_discoverable(now - timedelta(days=retention_days(now)))
    since = cutoff
    if cursor.caught_up_at and not clock.is_future(cursor.caught_up_at):
        since = max(cutoff, cursor.caught_up_at - OVERLAP)
    try:
        if _record_all(get_backend(SKYPILOT).list_since(since), cutoff, cursor.connected_at):
            cursor.caught_up_at = now
            cursor.save(update_fields=["caught_up_at"])
    except BackendError as error:
        logger.warning("SkyPilot did not answer: %s", error)


def _record_all(refs: Sequence[Ref], cutoff: datetime, connected_at: datetime) -> bool:
    """False if some are left for the next round."""
    backend = get_backend(SKYPILOT)
    deadline = time.monotonic() + ROUND_SECONDS
    complete = True
    for job_id in _jobs_of_same_name(refs).filter(state=State.QUEUED).values_list("pk", flat=True):
        lifecycle.look_up_queued(job_id)
    for unknown in _batches(_unknown(refs)):
        if time.monotonic() > deadline:
            return False
        batch = _without_live_predecessor(unknown)
        complete &= batch == unknown
        polled_at = timezone.now()
        descriptions, observations = backend.describe(batch), backend.observe(batch)
        for ref in batch:
            description, observation = descriptions.get(ref.name), observations.get(ref.name)
            if description is None or observation is None:
                continue
            if ref.is_cluster and observation.state == State.STOPPING:
                complete = False  # it has ended, and when is not known yet
            elif _is_later_launch(ref, description):
                complete = False
            elif _is_worth_listing(ref, observation, cutoff):
                job = _new_job(ref, description)
                job.predates_platform = job.created_at < connected_at
                _attribute(job, description.labels.get(COST_OWNER_LABEL, ""))
                if not (observation.is_replica or observation.in_pool):
                    set_limits(job, description.labels, is_live=observation.state not in ENDED)
                try:
                    if not duplicates.is_counted_already(job, observation):
                        _record(job, observation, polled_at)
                except (DataError, IntegrityError):
                    logger.exception("%s could not be recorded.", ref.name)
    return complete


@transaction.atomic
def _record(job: Job, observation: Observation, polled_at: datetime) -> None:
    lifecycle.record_discovered(job, observation, polled_at)
    if not launches.hand_over(job):
        restarts.record(job)


def _origin_key(ref: Ref) -> str:
    return f"cluster:{ref.remote_id}" if ref.is_cluster else f"job:{ref.name}"


def _launched_as(ref: Ref) -> str:
    return ref.name if ref.is_cluster else ref.name.rpartition("@")[0]


def _unknown(refs: Sequence[Ref]) -> list[Ref]:
    """Asked after the listing: a job of ours is in the database before it is launched."""
    keys = Job.objects.filter(origin=Origin.DISCOVERED, origin_key__in=[_origin_key(ref) for ref in refs])
    known = set(keys.values_list("origin_key", flat=True))
    refs = [ref for ref in refs if _origin_key(ref) not in known]
    same_name = _jobs_of_same_name(refs)
    # Anyone can copy a name, so it counts alone only while our job's id is unknown.
    managed = same_name.filter(~Q(remote_id="") | Q(state__in=LIVE), kind=Kind.MANAGED)
    our_jobs = set(managed.values_list("remote_name", "remote_id"))
    clusters = same_name.filter(kind=Kind.CLUSTER)
    followed = clusters.live() | clusters.reopenable()
    our_clusters = set(followed.filter(origin=Origin.SUBMITTED).values_list("remote_name", flat=True))
    # Read last, as a job gives up its name only once its move is stored.
    moves = list(_moves_from(refs))
    our_jobs |= {(move.remote_name, move.remote_id) for move in moves}
    of_clusters = Q(job__in=clusters) | Q(job__in=[move.job_id for move in moves])
    billed = set(Attempt.objects.filter(of_clusters).values_list("key", flat=True))

    def is_ours(ref: Ref) -> bool:
        if ref.is_cluster:
            return ref.name in our_clusters or ref.remote_id in billed
        return (_launched_as(ref), ref.remote_id) in our_jobs or (_launched_as(ref), "") in our_jobs

    return [ref for ref in refs if not is_ours(ref)]


def _jobs_of_same_name(refs: Sequence[Ref]) -> JobQuerySet:
    return Job.objects.filter(backend=SKYPILOT, remote_name__in={_launched_as(ref) for ref in refs})


def _moves_from(refs: Sequence[Ref]) -> QuerySet[Move]:
    return Move.objects.filter(remote_name__in={_launched_as(ref) for ref in refs} - {""})


def _is_later_launch(ref: Ref, description: Description) -> bool:
    """Of a job that moved on after the backup that was restored. A poll may have followed it just now."""
    name = _launched_as(ref)
    if not names.split(name)[1]:
        return False
    return leaving.awaits_its_job(name, description.created_at) or not _unknown([ref])


def _without_live_predecessor(refs: Sequence[Ref]) -> list[Ref]:
    """A cluster waits until the live job of its name has ended, since a backend answers by name."""
    taken = set(
        _jobs_of_same_name(refs).live().filter(kind=Kind.CLUSTER).values_list("remote_name", flat=True)
    )
    return [ref for ref in refs if not ref.is_cluster or ref.name not in taken]


def _batches(refs: Sequence[Ref]) -> Iterator[list[Ref]]:
    """No name twice in one, since a backend answers by name."""
    batch: dict[str, Ref] = {}
    for ref in refs:
        if len(batch) == BATCH or ref.name in batch:
            yield list(batch.values())
            batch = {}
        batch[ref.name] = ref
    if batch:
        yield list(batch.values())


def _is_worth_listing(ref: Ref, observation: Observation, cutoff: datetime) -> bool:
    if observation.state not in ENDED:
        return True
    # A launch that fails over leaves clusters without machines, and an interrupted one of ours a job.
    if not observation.attempts and (
        ref.is_cluster or _jobs_of_same_name([ref]).exists() or _moves_from([ref]).exists()
    ):
        return False
    return observation.ended_at is None or observation.ended_at >= cutoff


def _new_job(ref: Ref, description: Description) -> Job:
    placement = description.placement
    is_dev = description.labels.get(DEV_LABEL, "").lower() == "true"
    return Job(
        name=description.name[:200],
        kind=Kind.CLUSTER if ref.is_cluster else Kind.MANAGED,
        origin=Origin.DISCOVERED,
        origin_key=_origin_key(ref),
        user=find_user(ref.username),
        username=ref.username[:150],
        labels=own_labels(description.labels),
        priority=class_of(description.priority).value,
        # Over the GPU limit, the label buys no exemption from the reaper.
        is_dev=is_dev and placement.gpus <= DevRule.current().max_gpus,
        site=offer_at(placement).site if placement.region else "",
        accelerator=placement.accelerator,
        gpus=placement.gpus,
        created_at=description.created_at,
        backend=SKYPILOT,
        remote_name=ref.name,
        remote_id=ref.remote_id,
    )


def _attribute(job: Job, label: str) -> None:
    if owner := lifecycle.labelled_owner(job, label):
        job.cost_owner, job.team = owner, owner.team
