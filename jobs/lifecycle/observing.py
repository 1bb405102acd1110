"""Bringing a job and its attempts in line with what its backend reports."""

from datetime import datetime
from typing import Any

from django.db import transaction

from jobs.backends.base import Observation, ObservedAttempt
from jobs.catalog.placement import Placement
from jobs.catalog.rates import offer_at
from jobs.lifecycle.transition import change_state, clean_detail, locked, note, run_change_hooks
from jobs.models import Attempt, Job, JobEvent, Log
from jobs.states import ENDED, State, may_follow
from jobs.status_text import describe_machines


def has_changes(job: Job, observation: Observation) -> bool:
    """Whether applying it would change anything. Reads only the job and its prefetched attempts."""
    known = {attempt.key: attempt for attempt in job.attempts.all()}
    return (
        may_follow(job.state, observation.state)
        or (job.state == observation.state and job.detail != clean_detail(observation.detail))
        or observation.name_on_cloud not in ("", job.name_on_cloud)
        or any(seen.key not in known for seen in observation.attempts)
        or any(_changed_fields(known[seen.key], seen) for seen in observation.attempts)
    )


@transaction.atomic
def confirm_unchanged(job_ids: list[int], polled_at: datetime) -> None:
    # A row that someone holds is skipped: waiting for many rows at once invites a deadlock.
    free = Job.objects.filter(pk__in=job_ids).select_for_update(skip_locked=True, no_key=True)
    behind = Job.objects.filter(pk__in=free.values("pk")).exclude(observed_at__gt=polled_at)
    behind.update(observed_at=polled_at)


@transaction.atomic
def record_discovered(job: Job, observation: Observation, polled_at: datetime) -> None:
    """Save a job that its backend already has. One that has ended is never seen as live."""
    job.state = State.PROVISIONING
    job.save()
    message = f"Started with sky by {job.username or 'an unknown user'}."
    JobEvent.objects.create(job=job, at=job.created_at, state=job.state, message=message)
    apply_observation(job.pk, observation, polled_at)


@transaction.atomic
def apply_observation(job_id: int, observation: Observation, polled_at: datetime) -> None:
    """`polled_at` is when the backend was asked: an answer older than the last one is dropped."""
    job = locked(job_id)
    if not job.is_live or (job.observed_at and job.observed_at > polled_at):
        return
    job.observed_at = polled_at
    job.name_on_cloud = observation.name_on_cloud or job.name_on_cloud
    job.exit_code = observation.exit_code
    ended_at = (observation.ended_at or polled_at) if observation.state in ENDED else None
    attempts = _record_attempts(job, observation.attempts, ended_at)
    if attempts:
        job.started_at = min(attempt.started_at for attempt in attempts)
        latest = attempts[-1]
        job.site = latest.cluster or latest.provider
        job.accelerator, job.gpus = latest.accelerator, latest.gpus
    if ended_at:
        ended_at = max([ended_at, *(attempt.ended_at for attempt in attempts if attempt.ended_at)])
    else:
        Log.objects.get_or_create(job=job)

    if may_follow(job.state, observation.state):
        change_state(job, observation.state, observation.detail, at=ended_at)
        return
    if job.state == observation.state:
        job.detail = clean_detail(observation.detail)
    job.save()
    run_change_hooks(job)


def _record_attempts(
    job: Job, observed: tuple[ObservedAttempt, ...], ended_at: datetime | None
) -> list[Attempt]:
    attempts = {attempt.key: attempt for attempt in job.attempts.all()}
    for seen in sorted(observed, key=lambda seen: seen.started_at):
        attempt = attempts.get(seen.key)
        if attempt is None:
            attempt = attempts[seen.key] = Attempt(job=job, number=len(attempts) + 1, key=seen.key)
            _save(attempt, _changed_fields(attempt, seen) | _rate_fields(seen.placement))
            note(job, f"Attempt {attempt.number} got {describe_machines(attempt)}.")
        elif changes := _changed_fields(attempt, seen):
            # The rate stays frozen, unless it was the rate of other machines.
            if changes.keys() & _placement_fields(seen.placement).keys():
                changes |= _rate_fields(seen.placement)
            _save(attempt, changes)

    # A job holds one placement at a time, and none after its end.
    ordered = sorted(attempts.values(), key=lambda attempt: attempt.started_at)
    limits = [*(attempt.started_at for attempt in ordered[1:]), ended_at]
    for attempt, limit in zip(ordered, limits, strict=False):
        if attempt.ended_at is None and limit is not None:
            _save(attempt, {"ended_at": max(limit, attempt.started_at), "estimated": True})
    return ordered


def _changed_fields(attempt: Attempt, seen: ObservedAttempt) -> dict[str, Any]:
    wanted = {**_placement_fields(seen.placement), "started_at": seen.started_at}
    if seen.estimated and attempt.pk:
        # A backend forgets: how long the job waited, or which machines it got. What it said before stands.
        wanted["started_at"] = max(seen.started_at, attempt.started_at)
        if attempt.instance_type and not seen.placement.instance_type:
            wanted = {"started_at": wanted["started_at"]}
    if seen.ended_at or attempt.ended_at is None:
        wanted["ended_at"] = max(seen.ended_at, wanted["started_at"]) if seen.ended_at else None
        wanted["estimated"] = seen.estimated
    elif attempt.ended_at < seen.started_at:
        del wanted["started_at"]
    return {name: value for name, value in wanted.items() if not _same(getattr(attempt, name), value)}


def _same(stored: object, reported: object) -> bool:
    if isinstance(stored, str) and isinstance(reported, str):
        return stored.lower() == reported.lower()
    return stored == reported


def _placement_fields(placement: Placement) -> dict[str, Any]:
    return {
        "region": placement.region,
        "zone": placement.zone,
        "instance_type": placement.instance_type,
        "nodes": placement.nodes,
        "accelerator": placement.accelerator,
        "gpus": round(placement.gpus, 4),
        "spot": placement.spot,
    }


def _rate_fields(placement: Placement) -> dict[str, Any]:
    offer = offer_at(placement)
    return {
        "provider": offer.provider,
        "cluster": offer.cluster,
        "accelerator": offer.placement.accelerator,  # in the catalog's spelling
        "usd_per_hour": offer.usd_per_hour,
        "on_demand_usd_per_hour": offer.on_demand_usd_per_hour,
    }


def _save(attempt: Attempt, fields: dict[str, Any]) -> None:
    fields = {**fields, "needs_posting": True}
    for name, value in fields.items():
        setattr(attempt, name, value)
    attempt.save(update_fields=list(fields) if attempt.pk else None)
