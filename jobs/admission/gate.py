"""The last check before a queued job starts: approval first, and then room under the caps."""

from dataclasses import asdict

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from jobs import lifecycle
from jobs.admission import approval, caps, local_turns
from jobs.admission.amounts import of_plan
from jobs.admission.holdings import Holding
from jobs.admission.models import Demand
from jobs.lifecycle.transition import locked
from jobs.models import Job
from jobs.policy.pipeline import PipelineRun
from jobs.spec.model import Priority
from jobs.states import State


def may_start(job_id: int, result: PipelineRun) -> bool:
    """Holds a job that may not. Call it under `lock_starts`, in the transaction that begins the launch."""
    job = locked(job_id)
    if job.state != State.QUEUED:
        return False
    if result.plan.priority is Priority.EMERGENCY:
        if local_turns.must_wait(job, result.plan):  # No urgency gives the machine more memory.
            lifecycle.keep_waiting(job, result, local_turns.LOCAL_TURN, local_turns.WAITING)
            return False
        audit_emergency(job.user, str(job), _record_demand(job, result))
        return True
    return not hold_if_needed(job, result)


def hold_if_needed(job: Job, result: PipelineRun) -> bool:
    """For a locked or a new job, so that its submitter learns at once that it waits."""
    wants = _record_demand(job, result)
    if result.plan.priority is Priority.EMERGENCY:
        return False
    if why := approval.ask_if_needed(job, wants.amount.usd_per_hour):
        lifecycle.keep_waiting(job, result, approval.APPROVAL, why)
    elif why := caps.shortage(wants, caps.place_in_line(job.priority, job.created_at)):
        lifecycle.keep_waiting(job, result, caps.CAPS, caps.waiting_text(why))
    elif local_turns.must_wait(job, result.plan):
        why = local_turns.WAITING
        lifecycle.keep_waiting(job, result, local_turns.LOCAL_TURN, why)
    return bool(why)


def hold_together_if_needed(reviewed: list[tuple[Job, PipelineRun]]) -> None:
    """For a sweep's new jobs. Each is checked against the caps when its turn comes."""
    demands = Demand.objects.bulk_create(
        Demand(job_id=job.pk, **asdict(of_plan(result.plan))) for job, result in reviewed
    )
    job, result = reviewed[0]
    if result.plan.priority is Priority.EMERGENCY:
        return
    if why := approval.ask_if_needed(job, demands[0].usd_per_hour):
        new = Job.objects.filter(pk__in=[demand.job_id for demand in demands])
        lifecycle.hold_together(new, approval.APPROVAL, why)


def _record_demand(job: Job, result: PipelineRun) -> Holding:
    amount = of_plan(result.plan)
    Demand.objects.bulk_create(
        [Demand(job_id=job.pk, **asdict(amount))],
        update_conflicts=True,
        unique_fields=["job"],
        update_fields=["gpus", "usd_per_hour"],
    )
    return Holding(job.user_id, job.team_id, amount, job.pk)


def audit_emergency(user: User | None, target: str, wants: Holding) -> None:
    """Records each rule that would have held any other job."""
    allowed = approval.allowed_price(wants.team_id, wants.user_id, None)
    if allowed is not None and wants.amount.usd_per_hour > allowed:
        audit(user, "approval.emergency_passed", target, usd_per_hour=wants.amount.usd_per_hour)
    if short_of := caps.shortage(wants, caps.FIRST_PLACE):
        audit(user, "cap.emergency_passed", target, over=short_of)
