"""What finance may change about a cost. Each change keeps its author and reason, and is posted at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db import transaction
from django.db.models import F, QuerySet

from costs import ledger
from costs.models import Correction
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, User
from gpuplatform.core import hooks
from gpuplatform.core.money import decimal_string
from gpuplatform.core.problems import Problem, Refusal
from jobs.models import Attempt, Job


@dataclass(frozen=True)
class Signature:
    author: User
    reason: str


def _hold(job_ids: Iterable[int]) -> None:
    """The ledger, and then the jobs as `jobs.lifecycle` locks them, so that it overwrites nothing of ours."""
    ledger.lock()
    ids = sorted(set(job_ids))
    list(Job.objects.filter(id__in=ids).order_by("id").select_for_update(no_key=True).values_list("id"))
    ledger.post(ids)  # what was due anyway is no part of the correction


def _record(job_ids: Iterable[int], action: str, change: str, signed: Signature) -> Correction:
    ids = sorted(set(job_ids))
    if not ids:
        raise Refusal(Problem("nothing_to_correct", "Nothing would change. It may be settled already."), 409)
    if len(ids) > 1:
        change = f"{change} ({len(ids):,} jobs)"
    correction = Correction.objects.create(author=signed.author, change=f"{change}.", reason=signed.reason)
    ledger.post(ids, correction)
    for app in hooks.installed():
        for on_correction in app.on_correction:
            on_correction(ids)
    target = f"job {ids[0]}" if len(ids) == 1 else f"{len(ids)} jobs"
    audit(signed.author, action, target, change=change, reason=signed.reason)
    return correction


def _held(attempts: QuerySet[Attempt]) -> tuple[QuerySet[Attempt], list[int]]:
    """These attempts, pinned by id, since a change takes them out of a filter such as "unpriced"."""
    _hold(attempts.values_list("job", flat=True))
    found = dict(attempts.values_list("id", "job"))
    return Attempt.objects.filter(id__in=found), list(found.values())


@transaction.atomic
def set_rate(attempts: QuerySet[Attempt], usd: Decimal, per_gpu: bool, signed: Signature) -> Correction:
    """`usd` is for an hour of one GPU, or else of one node."""
    attempts, job_ids = _held(attempts)
    attempts.update(usd_per_hour=usd * F("gpus" if per_gpu else "nodes"), needs_posting=True)
    change = f"Rate set to ${decimal_string(usd)} a {'GPU' if per_gpu else 'node'}-hour"
    return _record(job_ids, "cost.rate", change, signed)


@transaction.atomic
def accept_estimates(attempts: QuerySet[Attempt], signed: Signature) -> Correction:
    attempts, job_ids = _held(attempts.filter(estimated=True, job__ended_at__isnull=False))
    attempts.update(estimated=False, needs_posting=True)
    return _record(job_ids, "cost.accept", "Estimated times accepted", signed)


@transaction.atomic
def assign_owner(jobs: QuerySet[Job], cost_owner: CostOwner, signed: Signature) -> Correction:
    """The jobs move to the cost owner's team, with all their days."""
    moving = jobs.exclude(cost_owner=cost_owner, team=cost_owner.team_id).values_list("id", flat=True)
    _hold(moving.all())
    job_ids = list(moving.all())
    Job.objects.filter(id__in=job_ids).update(cost_owner=cost_owner, team=cost_owner.team_id)
    return _record(job_ids, "cost.owner", f"Assigned to {cost_owner.name}", signed)


@transaction.atomic
def revise_attempt(
    attempt: Attempt,
    usd_per_hour: Decimal | None,
    started_at: datetime,
    ended_at: datetime | None,
    signed: Signature,
) -> Correction:
    """A live job's times are still its backend's to say, so only its rate is changed."""
    _hold([attempt.job_id])
    attempt = Attempt.objects.select_related("job").get(pk=attempt.pk)
    changes = []
    if usd_per_hour != attempt.usd_per_hour:
        old, new = (
            "unpriced" if rate is None else f"${decimal_string(rate)} an hour"
            for rate in (attempt.usd_per_hour, usd_per_hour)
        )
        changes.append(f"rate from {old} to {new}")
        attempt.usd_per_hour = usd_per_hour
    if (
        ended_at
        and not attempt.job.is_live
        and (started_at, ended_at) != (attempt.started_at, attempt.ended_at)
    ):
        before = attempt.duration
        attempt.started_at, attempt.ended_at, attempt.estimated = started_at, ended_at, False
        changes.append(
            f"times, from {before.total_seconds():,.0f} to {attempt.duration.total_seconds():,.0f} seconds"
        )
    attempt.needs_posting = True
    attempt.save()
    change = f"Attempt {attempt.number} changed: {'; '.join(changes)}"
    return _record([attempt.job_id] if changes else [], "cost.attempt", change, signed)
