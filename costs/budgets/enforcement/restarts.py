"""`sky start` asks no policy, so a restarted cluster is judged afterwards, as its launch would have been."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from costs.accrual import ZERO
from costs.budgets import usage
from costs.budgets.enforcement import messages
from costs.budgets.models import Action, Budget, RestartCheck
from costs.budgets.rules import BudgetStatus
from gpuplatform.accounts.audit import audit
from jobs import lifecycle
from jobs.admission.restarts import restarted
from jobs.models import Job
from jobs.spec.model import Priority
from jobs.states import StopReason


def check_restarts() -> None:
    """One that its budgets once covered is left alone, like any job that was admitted."""
    unsettled = Q(budget_check=None) | Q(budget_check__stop_at__isnull=False)
    jobs = list(restarted().filter(unsettled, stop_requested_at=None).order_by("pk"))
    for position, job in enumerate(jobs):
        _judge(job, _short_budget(job, {later.pk for later in jobs[position + 1 :]}))


def _short_budget(job: Job, later_ids: set[int]) -> BudgetStatus | None:
    budgets = Budget.objects.covering(job.user_id, job.team_id, job.cost_owner_id)
    for status in usage.statuses(budgets.exclude(action=Action.ALERT).with_owners()):
        need = sum((each.usd for each in status.reserves if each.job_id == job.pk), ZERO)
        if status.without(lambda each: each.job_id == job.pk or each.job_id in later_ids).refuses(need):
            return status
    return None


@transaction.atomic
def _judge(job: Job, short: BudgetStatus | None) -> None:
    check, is_new = RestartCheck.objects.select_for_update().get_or_create(job=job)
    if short is None:
        if check.stop_at:
            lifecycle.note(job, "Its budgets now cover this restart, so it is not stopped.")
            RestartCheck.objects.filter(job=job).update(stop_at=None)
        return
    reason = messages.used_up(short) if short.is_used_up else f"The {short.budget} cannot cover it."
    why = f"The cluster was restarted without the check that a launch gets. {reason}"
    if job.priority == Priority.EMERGENCY:
        lifecycle.note(job, f"{why} As an emergency, it runs on.")
        audit(None, "budget.emergency_spared", str(job), budget=str(short.budget), used_usd=short.used_usd)
    elif is_new:
        check.stop_at = timezone.now() + timedelta(seconds=settings.BUDGET_GRACE_SECONDS)
        check.save()
        if not short.budget.warnings.filter(job=job).exists():  # A spent `stop` budget has said so.
            when = messages.local_time(short, check.stop_at)
            lifecycle.note(job, f"{why} Unless it is raised, this job is stopped at {when}.")
            messages.send_stop_warning(short, [job], check.stop_at, why)
    elif check.stop_at and check.stop_at <= timezone.now():
        detail = f"Stopped by its budget. {why} {messages.how_to_continue(short)}"
        lifecycle.request_stop(job, StopReason.BUDGET, detail=detail)
