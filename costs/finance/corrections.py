"""What finance may change about a cost. Each change keeps its author and reason, and is posted at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from costs import ledger
from costs.accrual import ZERO
from costs.charges import commitments
from costs.models import Correction, Import
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import CostOwner, User
from gpuplatform.core import hooks
from gpuplatform.core.money import decimal_string, to_micro
from gpuplatform.core.problems import Problem, Refusal
from jobs.models import Attempt, Job, Origin, Task


@dataclass(frozen=True)
class Signature:
    author: User
    reason: str


def _lock_and_post(job_ids: Iterable[int]) -> None:
    """Lock the ledger, and the jobs as `jobs.lifecycle` does, so that it overwrites no correction."""
    ledger.lock()
    ids = sorted(set(job_ids))
    _refuse_undone(Job.objects.filter(id__in=ids))
    list(Job.objects.filter(id__in=ids).order_by("id").select_for_update(no_key=True).values_list("id"))
    ledger.post(ids)  # what was due anyway is no part of the correction


def _refuse_undone(jobs: QuerySet[Job]) -> None:
    being_undone = Import.objects.filter(state=Import.State.UNDOING).values("pk")
    if job := jobs.filter(Q(origin=Origin.UNDONE) | Q(import_id__in=being_undone)).first():
        message = f"The import of {job} has been undone, so it cannot be corrected."
        raise Refusal(Problem("import_undone", message), 409)


def _post_correction(job_ids: Iterable[int], action: str, change: str, signature: Signature) -> Correction:
    ids = sorted(set(job_ids))
    if not ids:
        raise Refusal(Problem("nothing_to_correct", "Nothing would change. It may be settled already."), 409)
    if len(ids) > 1:
        change = f"{change} ({len(ids):,} jobs)"
    correction = Correction.objects.create(
        author=signature.author, change=f"{change}.", reason=signature.reason
    )
    ledger.post(ids, correction)
    commitments.post_due()
    for app in hooks.installed():
        for on_correction in app.on_correction:
            on_correction(ids)
    target = f"job {ids[0]}" if len(ids) == 1 else f"{len(ids)} jobs"
    audit(signature.author, action, target, change=change, reason=signature.reason)
    return correction


def _locked(attempts: QuerySet[Attempt]) -> tuple[QuerySet[Attempt], list[int]]:
    """These attempts, pinned by id, since a change takes them out of a filter such as "unpriced"."""
    _lock_and_post(attempts.values_list("job", flat=True))
    found = dict(attempts.values_list("id", "job"))
    return Attempt.objects.filter(id__in=found), list(found.values())


def _change_rate(attempt: Attempt, usd_per_hour: Decimal | None) -> None:
    """A discount or a write-off is not something that spot saved, so the saving can only shrink."""
    old, on_demand = attempt.usd_per_hour, attempt.on_demand_usd_per_hour
    attempt.usd_per_hour, attempt.rate_estimated = usd_per_hour, False
    if not attempt.spot or on_demand is None:
        return
    if old is None or usd_per_hour is None:
        attempt.on_demand_usd_per_hour = None
    else:
        saving = min(on_demand - old, on_demand - usd_per_hour)
        attempt.on_demand_usd_per_hour = usd_per_hour + max(saving, ZERO)


def _refuse_overlap(attempt: Attempt, started_at: datetime, ended_at: datetime) -> None:
    """The same hours would be billed twice. An overlap that is stored already may stay, to be shortened."""

    def during(start: datetime, end: datetime) -> Q:
        return Q(started_at__lt=end) & (Q(ended_at=None) | Q(ended_at__gt=start))

    others = attempt.job.attempts.filter(task=attempt.task_id).exclude(pk=attempt.pk)
    others = others.exclude(during(attempt.started_at, attempt.ended_at or ended_at))
    if other := others.filter(during(started_at, ended_at)).first():
        start = f"{timezone.localtime(other.started_at):%Y-%m-%d %H:%M:%S}"
        end = f"{timezone.localtime(other.ended_at):%Y-%m-%d %H:%M:%S}"
        message = (
            f"These times overlap attempt {other.number}, which ran from {start} to {end}. "
            "Give times outside it, or shorten that attempt first."
        )
        field = "ended_at" if started_at < other.started_at else "started_at"
        raise Refusal(Problem("overlap", message, field), 409)


@transaction.atomic
def set_rate(attempts: QuerySet[Attempt], usd: Decimal, per_gpu: bool, signature: Signature) -> Correction:
    """`usd` is for an hour of one GPU, or else of one node."""
    attempts, job_ids = _locked(attempts)
    changed = list(attempts)
    for attempt in changed:
        _change_rate(attempt, to_micro(usd * (attempt.gpus if per_gpu else attempt.nodes)))
    Attempt.objects.bulk_update(changed, ["usd_per_hour", "on_demand_usd_per_hour"], batch_size=500)
    attempts.update(rate_estimated=False, needs_posting=True)
    change = f"Rate set to ${decimal_string(usd)} a {'GPU' if per_gpu else 'node'}-hour"
    return _post_correction(job_ids, "cost.rate", change, signature)


@transaction.atomic
def accept_estimates(attempts: QuerySet[Attempt], signature: Signature) -> Correction:
    estimated = attempts.filter(Q(estimated=True) | Q(rate_estimated=True))
    attempts, job_ids = _locked(estimated.filter(job__ended_at__isnull=False))
    attempts.update(estimated=False, rate_estimated=False, needs_posting=True)
    return _post_correction(job_ids, "cost.accept", "Estimates accepted", signature)


@transaction.atomic
def assign_owner(
    jobs: QuerySet[Job], cost_owner: CostOwner, signature: Signature, tasks: QuerySet[Task] | None = None
) -> Correction:
    """The jobs' costs move to the cost owner's team, with all their days. Their specs and logs do not.

    Of a job with several tasks, only these `tasks` move, if any are given.
    """
    owner = {"cost_owner": cost_owner, "team": cost_owner.team_id}
    chosen = Task.objects.all() if tasks is None else tasks
    moving_tasks = chosen.filter(job__in=jobs).exclude(**owner)
    moving_jobs = jobs.filter(tasks=None).exclude(**owner).values_list("id", flat=True)
    _lock_and_post([*moving_jobs.all(), *moving_tasks.values_list("job", flat=True)])

    moved_tasks, moved_jobs = list(moving_tasks), list(moving_jobs.all())
    job_ids = [*moved_jobs, *(task.job_id for task in moved_tasks)]
    Job.objects.filter(id__in=job_ids).add_payer(cost_owner.team_id)
    Task.objects.filter(id__in=[task.pk for task in moved_tasks]).update(**owner, owner_is_known=True)
    with_first_task = [task.job_id for task in moved_tasks if task.position == 0]
    Job.objects.filter(id__in=[*moved_jobs, *with_first_task]).update(**owner)
    is_one_task = len(moved_tasks) == len(job_ids) == 1
    subject = f"Task {moved_tasks[0]} assigned" if is_one_task else "Assigned"
    return _post_correction(job_ids, "cost.owner", f"{subject} to {cost_owner.name}", signature)


def _rate_text(usd_per_hour: Decimal | None) -> str:
    return "unpriced" if usd_per_hour is None else f"${decimal_string(usd_per_hour)} an hour"


@transaction.atomic
def revise_attempt(
    attempt: Attempt,
    usd_per_hour: Decimal | None,
    started_at: datetime,
    ended_at: datetime | None,
    signature: Signature,
) -> Correction:
    """A live job's times are still its backend's to say, so only its rate is changed."""
    _lock_and_post([attempt.job_id])
    attempt = Attempt.objects.select_related("job").get(pk=attempt.pk)
    changes = []
    if usd_per_hour != attempt.usd_per_hour:
        changes.append(f"rate from {_rate_text(attempt.usd_per_hour)} to {_rate_text(usd_per_hour)}")
        _change_rate(attempt, usd_per_hour)
    times_changed = (started_at, ended_at) != (attempt.started_at, attempt.ended_at)
    if times_changed and ended_at and not attempt.job.is_live:
        _refuse_overlap(attempt, started_at, ended_at)
        before = attempt.duration.total_seconds()
        attempt.started_at, attempt.ended_at, attempt.estimated = started_at, ended_at, False
        changes.append(f"times, from {before:,.0f} to {attempt.duration.total_seconds():,.0f} seconds")
    attempt.needs_posting = True
    attempt.save()
    change = f"Attempt {attempt.number} changed: {'; '.join(changes)}"
    return _post_correction([attempt.job_id] if changes else [], "cost.attempt", change, signature)
