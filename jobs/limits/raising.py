"""Giving a running job more time or money, up to the ceiling."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from gpuplatform.accounts.access import require
from gpuplatform.accounts.audit import audit, old_and_new
from gpuplatform.accounts.models import User
from gpuplatform.core.hooks import check_spending
from gpuplatform.core.problems import Problem, Refusal
from jobs import lifecycle
from jobs.access import may_approve, may_stop
from jobs.lifecycle.transition import locked, run_change_hooks
from jobs.limits.in_force import in_force
from jobs.models import Job
from jobs.spec.limits import as_shown, as_written
from jobs.states import State

# Until a job is launched, its limits are read anew from its spec.
RAISABLE = (State.PROVISIONING, State.RUNNING, State.RECOVERING)

APPROVED = "It was approved with these limits, so only an admin or another lead of its team can raise them."


def needs_approver(user: User, job: Job) -> bool:
    """Its approver saw what it could cost in all."""
    was_approved = Job.objects.filter(pk=job.pk, approval__approved_by__isnull=False)
    return was_approved.exists() and not may_approve(user, job)


@transaction.atomic
def raise_limits(job_id: int, by: User, wanted: Mapping[str, Any]) -> Job:
    """Each value is the new whole, so a repeat adds nothing. None lifts a limit that has no ceiling."""
    lifecycle.lock_starts()  # Budgets take it, and others take it before a job's row.
    job = locked(job_id)
    require(may_stop(by, job), "Only a job's submitter, its team's leads and admins can raise its limits.")
    require(not needs_approver(by, job), APPROVED)
    if job.state not in RAISABLE:
        message = f"This job is {job.state}. Limits can be raised only between a job's launch and its stop."
        raise Refusal(Problem("not_running", message), 409)
    new = {key: limit for key, limit in wanted.items() if limit != getattr(job, key)}
    old = {key: getattr(job, key) for key in new}
    rules = in_force(job.home_team_id, job.user_id)
    problems = [_problem(key, old[key], new[key], getattr(rules, key)) for key in new]
    if any(problems):
        raise Refusal(filter(None, problems))
    if not new:
        return job
    for key, limit in new.items():
        setattr(job, key, limit)
        if limit:
            lifecycle.note(job, f"{by} raised its {key} from {as_shown(old[key])} to {as_shown(limit)}.")
        else:
            lifecycle.note(job, f"{by} lifted its {key} of {as_shown(old[key])}.")
    job.save(update_fields=list(new))
    check_spending(job)
    audit(by, "job.raise_limit", str(job), **old_and_new(written(old), written(new)))
    run_change_hooks(job)
    return job


def written(limits: Mapping[str, Any]) -> dict[str, str | None]:
    return {key: None if limit is None else as_written(limit) for key, limit in limits.items()}


def _problem(key: str, old: Any, new: Any, ceiling: Any) -> Problem | None:
    if old is None:
        return Problem("invalid", f"This job has no {key} to raise.", key)
    if new is not None and new < old:
        return Problem(
            "invalid", f"{key} is {as_shown(old)}, and can only be raised. Give the new total.", key
        )
    if ceiling and (new is None or new > ceiling):
        message = f"{key} may be at most {as_shown(ceiling)}. For more, ask an admin to raise the ceiling."
        return Problem("over_ceiling", message, key)
    return None
