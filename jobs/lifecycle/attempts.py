"""Bringing a job's attempts in line with what its backend reports.

A backend reports a resized cluster under the same key, with its first start and its latest machines. Here a
change of machines ends one attempt and begins the next, so several attempts can share a key.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from jobs.backends.base import ObservedAttempt
from jobs.catalog.placement import Placement
from jobs.catalog.rates import offer_at
from jobs.lifecycle.transition import note
from jobs.models import Attempt, Job, Task
from jobs.status_text import describe_machines


def attempts_differ(stored: Sequence[Attempt], observed: Sequence[ObservedAttempt]) -> bool:
    for seen in observed:
        same_key = [attempt for attempt in stored if attempt.key == seen.key]
        if not same_key or _has_moved(same_key[-1], seen.placement) or _changed_fields(same_key, seen):
            return True
    return False


def record_attempts(
    job: Job,
    tasks: Sequence[Task],
    observed: Sequence[ObservedAttempt],
    polled_at: datetime,
    job_ended_at: datetime | None,
) -> list[Attempt]:
    """For a locked job. Returns all its attempts, earliest first."""
    attempts = list(job.attempts.all())
    for seen in sorted(observed, key=lambda seen: seen.started_at):
        same_key = [attempt for attempt in attempts if attempt.key == seen.key]
        task = tasks[seen.task] if tasks else None
        if task and same_key and same_key[-1].task_id is None:
            _give_task(same_key, task)
        if not same_key:
            attempts.append(_begin(job, task, len(attempts) + 1, seen))
        elif _has_moved(same_key[-1], seen.placement):
            # The backend does not say when the machines changed, so it counts from when we saw it.
            moved_at = max(same_key[-1].started_at, min(polled_at, seen.ended_at or polled_at))
            _save(same_key[-1], {"ended_at": moved_at, "estimated": True})
            moved = replace(seen, started_at=moved_at, estimated=True)
            attempts.append(_begin(job, task, len(attempts) + 1, moved))
        elif changes := _changed_fields(same_key, seen):
            # The rate stays frozen, unless it was set before the machines were fully known.
            if _newly_known(same_key[-1], seen.placement):
                changes |= _rate_fields(seen.placement)
            _save(same_key[-1], changes)

    attempts.sort(key=lambda attempt: attempt.started_at)
    for task_id in {attempt.task_id for attempt in attempts}:
        _end_superseded([attempt for attempt in attempts if attempt.task_id == task_id], job_ended_at)
    return attempts


def _end_superseded(attempts: Sequence[Attempt], job_ended_at: datetime | None) -> None:
    """A task holds one placement at a time, and none after its job's end."""
    limits = [*(attempt.started_at for attempt in attempts[1:]), job_ended_at]
    for attempt, limit in zip(attempts, limits, strict=False):
        if attempt.ended_at is None and limit is not None:
            _save(attempt, {"ended_at": max(limit, attempt.started_at), "estimated": True})


def _give_task(same_key: Sequence[Attempt], task: Task) -> None:
    """For attempts that were stored before jobs had tasks."""
    for attempt in same_key:
        _save(attempt, {"task": task})
    # Its end may be only the start of another task's attempt. The backend's report now sets it anew.
    if same_key[-1].estimated:
        _save(same_key[-1], {"ended_at": None})


def _begin(job: Job, task: Task | None, number: int, seen: ObservedAttempt) -> Attempt:
    attempt = Attempt(job=job, task=task, number=number, key=seen.key, started_at=seen.started_at)
    attempt.labels = attempt.task_or_job.labels
    _save(
        attempt,
        _time_fields(attempt, seen) | _placement_fields(seen.placement) | _rate_fields(seen.placement),
    )
    in_task = f" ({task})" if task else ""
    note(job, f"Attempt {number}{in_task} got {describe_machines(attempt)}.")
    return attempt


def _has_moved(attempt: Attempt, placement: Placement) -> bool:
    """Whether a running attempt is reported on other machines. A blank is unknown, and so no difference."""
    # A backend that has no instance type is telling the request, or has forgotten the machines.
    if attempt.ended_at or bool(attempt.instance_type) != bool(placement.instance_type):
        return False
    reported = _placement_fields(placement)
    del reported["accelerator"]  # Ours is in the catalog's spelling, and the instance type implies it.
    known = [name for name, value in reported.items() if value and getattr(attempt, name)]
    return any(not _same(getattr(attempt, name), reported[name]) for name in [*known, "spot"])


def _newly_known(attempt: Attempt, placement: Placement) -> dict[str, Any]:
    reported = _placement_fields(placement)
    if placement.instance_type and not attempt.instance_type:
        return reported
    if attempt.instance_type.lower() != placement.instance_type.lower():
        return {}
    del reported["spot"]
    return {name: value for name, value in reported.items() if value and not getattr(attempt, name)}


def _changed_fields(same_key: Sequence[Attempt], seen: ObservedAttempt) -> dict[str, Any]:
    """Of the last of these attempts."""
    attempt = same_key[-1]
    if len(same_key) > 1:  # It began at a change of machines, not at the start that is reported.
        seen = replace(seen, started_at=attempt.started_at, estimated=True)
    wanted = _time_fields(attempt, seen) | _newly_known(attempt, seen.placement)
    return {name: value for name, value in wanted.items() if not _same(getattr(attempt, name), value)}


def _time_fields(attempt: Attempt, seen: ObservedAttempt) -> dict[str, Any]:
    # A backend forgets how long a job waited, and then estimates too early a start. The later one stands.
    started_at = max(seen.started_at, attempt.started_at) if seen.estimated else seen.started_at
    if attempt.ended_at and not seen.ended_at:
        return {"started_at": started_at} if started_at <= attempt.ended_at else {}
    ended_at = max(seen.ended_at, started_at) if seen.ended_at else None
    return {"started_at": started_at, "ended_at": ended_at, "estimated": seen.estimated}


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
        "rate_estimated": offer.is_estimated,
        "on_demand_usd_per_hour": offer.on_demand_usd_per_hour,
        "list_usd_per_hour": offer.list_usd_per_hour,
    }


def _save(attempt: Attempt, fields: dict[str, Any]) -> None:
    fields = {**fields, "needs_posting": True}
    for name, value in fields.items():
        setattr(attempt, name, value)
    attempt.save(update_fields=list(fields) if attempt.pk else None)
