"""What a `stop` budget does to running jobs. Each function needs the budget locked."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from costs.budgets.enforcement import messages
from costs.budgets.models import Budget, StopWarning
from costs.budgets.rules import BudgetStatus
from gpuplatform.accounts.audit import audit
from jobs import lifecycle
from jobs.models import Attempt, Job, Origin, Task
from jobs.spec.model import Priority
from jobs.states import LIVE, State, StopReason, Stuck


def spending(budget: Budget) -> QuerySet[Job]:
    """Jobs that hold machines, or will get them without asking us again."""
    real = Job.objects.live().filter(_is_paid_from(budget), origin__in=[Origin.SUBMITTED, Origin.DISCOVERED])
    never_released = Q(stuck=Stuck.STOPPING, stop_requested_at=None)
    active = real.filter(~Q(state__in=[State.QUEUED, State.STOPPING]) | never_released)
    return active.defer("spec_text").order_by("pk")


def _is_paid_from(budget: Budget) -> Q:
    """One pays for a job with several tasks only while one's own is under way or holds machines."""
    if budget.owning_team is None:
        return budget.covers()
    tasks = Task.objects.filter(job=OuterRef("pk"))
    holds_machines = Exists(Attempt.objects.filter(task=OuterRef("pk"), ended_at=None))
    spending_tasks = tasks.filter(Q(state__in=LIVE) | holds_machines, budget.covers())
    return (budget.covers() & ~Exists(tasks)) | Exists(spending_tasks)


def warn(status: BudgetStatus) -> None:
    """Each job gets the whole grace, also one that is discovered later."""
    budget = status.budget
    stop_at = timezone.now() + timedelta(seconds=settings.BUDGET_GRACE_SECONDS)
    used_up = messages.used_up(status)
    warned = []
    for job in spending(budget).exclude(pk__in=budget.warnings.values("job")):
        if job.priority == Priority.EMERGENCY:
            budget.warnings.create(job=job)
            lifecycle.note(job, f"{used_up} As an emergency, this job runs on.")
            audit(None, "budget.emergency_spared", str(job), budget=str(budget), used_usd=status.used_usd)
        else:
            budget.warnings.create(job=job, stop_at=stop_at)
            when = messages.local_time(status, stop_at)
            lifecycle.note(job, f"{used_up} Unless it is raised, this job is stopped at {when}.")
            warned.append(job)
    if warned:
        messages.send_stop_warning(status, warned, stop_at, used_up)


def overdue(budget: Budget) -> QuerySet[Job]:
    return spending(budget).filter(pk__in=budget.warnings.filter(stop_at__lte=timezone.now()).values("job"))


def stop(status: BudgetStatus, job: Job) -> None:
    detail = f"Stopped by its budget. {messages.used_up(status)} {messages.how_to_continue(status)}"
    lifecycle.request_stop(job, StopReason.BUDGET, detail=detail)


def cancel_warnings(budget: Budget) -> None:
    for job in spending(budget).filter(pk__in=budget.warnings.exclude(stop_at=None).values("job")):
        lifecycle.note(job, f"The {budget} no longer stops this job.")
    StopWarning.objects.filter(budget=budget).delete()
