"""Above a price an hour, a job waits until a lead of its team has approved that price."""

from decimal import Decimal

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.urls import reverse

from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Role, User
from gpuplatform.core.money import decimal_string, dollars, plain
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.core.tasks import enqueue_on_commit
from gpuplatform.notifications.outbox import notify
from jobs import lifecycle
from jobs.access import APPROVAL_REFUSAL, may_approve
from jobs.admission.models import Approval
from jobs.lifecycle.news import event_data
from jobs.lifecycle.transition import locked
from jobs.limits.in_force import in_force
from jobs.models import Job
from jobs.states import State, StopReason

APPROVAL = "approval"  # in a job's `held_by`
APPROVERS_NAMED = 3


def pending() -> QuerySet[Approval]:
    is_open = Q(approved_usd_per_hour=None) | Q(approved_usd_per_hour__lt=F("asked_usd_per_hour"))
    return Approval.objects.filter(is_open, job__state=State.QUEUED)


def approvers(job: Job) -> list[User]:
    """The team's other leads or, with none, the admins."""
    users = User.objects.filter(is_active=True).order_by("username")
    leads = users.filter(memberships__team=job.team_id, memberships__is_lead=True).exclude(
        pk=job.user_id or 0
    )
    return list(leads) or list(users.filter(role=Role.ADMIN))


def allowed_price(team_id: int | None, user_id: int | None, approval: Approval | None) -> Decimal | None:
    """The most that a job may cost an hour without asking. None where nobody has to be asked."""
    threshold = in_force(team_id, user_id).approval_over_usd_per_hour
    approved = approval.approved_usd_per_hour if approval else None
    return None if threshold is None else max(threshold, approved or threshold)


def ask_if_needed(job: Job, price: Decimal) -> str:
    """For a locked, queued job. Returns why it waits, or nothing if it may run at this price."""
    approval = Approval.objects.filter(job=job).first()
    allowed = allowed_price(job.team_id, job.user_id, approval)
    if allowed is None or price <= allowed:
        if approval:
            _withdraw(approval)
        return ""
    approved = approval.approved_usd_per_hour if approval else None
    is_asked = pending().filter(job=job).exists()
    Approval.objects.update_or_create(job=job, defaults={"asked_usd_per_hour": price})
    above = f"the {dollars(allowed)} that {'was approved' if allowed == approved else 'needs none'}"
    why = f"may cost {dollars(price)} an hour, more than {above}"
    deciders = approvers(job)
    if not is_asked:
        lifecycle.note(job, f"Approval was requested: it {why}.")
        _tell(job, deciders, price, allowed)
    names = " or ".join(user.username for user in deciders[:APPROVERS_NAMED]) or "an admin"
    return f"Waiting for approval by {names}: it {why}."


def _withdraw(approval: Approval) -> None:
    if approval.approved_usd_per_hour is None:
        approval.delete()
    else:
        approval.asked_usd_per_hour = approval.approved_usd_per_hour
        approval.save()


def _tell(job: Job, deciders: list[User], price: Decimal, allowed: Decimal) -> None:
    machines = f"{plain(job.gpus)} × {job.accelerator}" if job.gpus else "CPUs"
    notify(
        key=f"approval:{job.pk}:{job.events.count()}",  # A job can ask more than once.
        kind="job.approval_requested",
        to=deciders,
        title=f"{job.name} waits for approval",
        body=(
            f"{job.username} asks for {machines} on {job.site}, at up to {dollars(price)} an hour. "
            f"It needs approval above {dollars(allowed)}."
        ),
        path=reverse("jobs:approval", args=[job.pk]),
        team=job.team,
        job_id=job.pk,
        data={"usd_per_hour": decimal_string(price), "job": event_data(job)},
    )


@transaction.atomic
def approve(job: Job, by: User, reason: str = "", price_seen: Decimal | None = None) -> None:
    """Refreshes `job`. `price_seen` guards against a price that rose while the page was open."""
    approval = _open_request(job, by)
    price, reason = approval.asked_usd_per_hour, job.mask(reason)
    if price_seen is not None and price > price_seen:
        message = f"Its price has risen to {dollars(price)} an hour. Look again before you approve."
        raise Refusal(Problem("price_changed", message), status=409)
    approval.approved_usd_per_hour, approval.approved_by = price, by
    approval.save()
    lifecycle.note(job, f"{by} approved up to {dollars(price)} an hour{_because(reason)}")
    audit(by, "job.approve", str(job), usd_per_hour=price, reason=reason)
    lifecycle.release(lifecycle.held_by(APPROVAL).filter(pk=job.pk))
    enqueue_on_commit("jobs.tasks.launch_ready")
    job.refresh_from_db()


@transaction.atomic
def decline(job: Job, by: User, reason: str = "") -> None:
    """Cancels the job, which tells its owner, and refreshes `job`."""
    approval = _open_request(job, by)
    reason = job.mask(reason)
    audit(by, "job.decline", str(job), usd_per_hour=approval.asked_usd_per_hour, reason=reason)
    lifecycle.request_stop(job, StopReason.USER, by=by, detail=f"Declined by {by}{_because(reason)}")


def _open_request(job: Job, by: User) -> Approval:
    access.require(may_approve(by, job), APPROVAL_REFUSAL)
    locked(job.pk)
    approval = pending().filter(job=job).first()
    if approval is None:
        raise Refusal(Problem("not_awaiting_approval", "This job is not waiting for approval."), status=409)
    return approval


def _because(reason: str) -> str:
    return f". They wrote: “{reason}”" if reason else "."


def release_unneeded() -> None:
    """For a price limit that was raised or lifted while jobs waited."""
    for approval in pending().filter(job__held_by=APPROVAL).select_related("job").defer("job__spec_text"):
        allowed = allowed_price(approval.job.team_id, approval.job.user_id, approval)
        if allowed is None or approval.asked_usd_per_hour <= allowed:
            lifecycle.release(lifecycle.held_by(APPROVAL).filter(pk=approval.pk))
