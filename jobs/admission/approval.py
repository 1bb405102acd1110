"""Above a price an hour, a job waits until a lead of its team has approved that price.

A sweep's jobs count together, and one decision answers for all of them.
"""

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
    if threshold is not None and approval and approved is not None and approval.job.sweep_id:
        return approved  # The threshold is the whole sweep's, and not each job's.
    return None if threshold is None else max(threshold, approved or threshold)


def never_approved(sweep_id: int) -> int:
    """How many of a sweep's live jobs share what needs no approval."""
    return Job.objects.live().filter(sweep=sweep_id, approval__approved_usd_per_hour=None).count()


def decided_with(job: Job) -> QuerySet[Approval]:
    """The requests that one decision answers: the job's own, or all of its sweep's."""
    return pending().filter(Q(job__sweep=job.sweep_id) if job.sweep_id else Q(job=job))


def ask_if_needed(job: Job, price: Decimal) -> str:
    """For a locked, queued job whose demand is recorded. Returns why it waits, or nothing if it may run."""
    approval = Approval.objects.filter(job=job).first()
    allowed = allowed_price(job.team_id, job.user_id, approval)
    approved = approval.approved_usd_per_hour if approval else None
    counted = asked = {job.pk: price}
    if job.sweep_id and allowed is not None and (approved is None or price > approved):
        allowed = allowed_price(job.team_id, job.user_id, None)
        counted, asked = _counted(job.sweep_id), _unapproved(job.sweep_id)
    total = sum(counted.values(), Decimal(0))
    if allowed is None or total <= allowed:
        if approval:
            _withdraw(approval)
        return ""
    is_asked = decided_with(job).exists()
    queued = Job.objects.filter(pk__in=asked, state=State.QUEUED).values_list("pk", flat=True)
    Approval.objects.bulk_create(
        [Approval(job_id=pk, asked_usd_per_hour=asked[pk]) for pk in sorted(queued)],
        update_conflicts=True,
        unique_fields=["job"],
        update_fields=["asked_usd_per_hour"],
    )
    above = f"the {dollars(allowed)} that {'was approved' if allowed == approved else 'needs none'}"
    who = f"{len(counted)} jobs of the sweep together" if len(counted) > 1 else "it"
    why = f"{who} may cost {dollars(total)} an hour, more than {above}"
    deciders = approvers(job)
    if not is_asked:
        lifecycle.note(job, f"Approval was requested: {why}.")
        _tell(job, deciders, total, allowed, len(counted))
    names = " or ".join(user.username for user in deciders[:APPROVERS_NAMED]) or "an admin"
    return f"Waiting for approval by {names}: {why}."


def _unapproved(sweep_id: int) -> dict[int, Decimal]:
    """By job, the prices of a sweep's live jobs that no approval covers."""
    is_open = Q(approval__approved_usd_per_hour=None)
    is_open |= Q(approval__approved_usd_per_hour__lt=F("demand__usd_per_hour"))
    jobs = Job.objects.live().filter(is_open, sweep=sweep_id, demand__isnull=False)
    return dict(jobs.values_list("pk", "demand__usd_per_hour"))


def _counted(sweep_id: int) -> dict[int, Decimal]:
    """What is held against the threshold. Once a price has passed its approval, that is the whole sweep."""
    jobs = Job.objects.live().filter(sweep=sweep_id, demand__isnull=False)
    if jobs.filter(approval__approved_usd_per_hour__lt=F("demand__usd_per_hour")).exists():
        return dict(jobs.values_list("pk", "demand__usd_per_hour"))
    return _unapproved(sweep_id)


def _withdraw(approval: Approval) -> None:
    if approval.approved_usd_per_hour is None:
        approval.delete()
    else:
        approval.asked_usd_per_hour = approval.approved_usd_per_hour
        approval.save()


def _tell(job: Job, deciders: list[User], price: Decimal, allowed: Decimal, jobs: int) -> None:
    machines = f"{plain(job.gpus)} × {job.accelerator}" if job.gpus else "CPUs"
    name = f"The sweep {job.sweep.name}" if job.sweep else job.name
    if jobs > 1:
        machines = f"{jobs} jobs with {machines}"
    notify(
        key=f"approval:{job.pk}:{job.events.count()}",  # A job can ask more than once.
        kind="job.approval_requested",
        to=deciders,
        title=f"{name} waits for approval",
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
    requests = _open_requests(job, by)
    total, reason = total_asked(requests), job.mask(reason)
    if price_seen is not None and total > price_seen:
        message = f"Its price has risen to {dollars(total)} an hour. Look again before you approve."
        raise Refusal(Problem("price_changed", message), status=409)
    ids = [request.pk for request in requests]
    Approval.objects.filter(pk__in=ids).update(approved_usd_per_hour=F("asked_usd_per_hour"), approved_by=by)
    for request in requests:
        price = dollars(request.asked_usd_per_hour)
        lifecycle.note(request.job, f"{by} approved up to {price} an hour{_because(reason)}")
    audit(by, "job.approve", str(job.sweep or job), usd_per_hour=total, reason=reason)
    lifecycle.release(lifecycle.held_by(APPROVAL).filter(pk__in=ids))
    enqueue_on_commit("jobs.tasks.launch_ready")
    job.refresh_from_db()


@transaction.atomic
def decline(job: Job, by: User, reason: str = "") -> None:
    """Cancels what waits, which tells its owner, and refreshes `job`."""
    requests, reason = _open_requests(job, by), job.mask(reason)
    audit(by, "job.decline", str(job.sweep or job), usd_per_hour=total_asked(requests), reason=reason)
    detail = f"Declined by {by}{_because(reason)}"
    for request in requests:
        lifecycle.request_stop(request.job, StopReason.USER, by=by, detail=detail)
    job.refresh_from_db()


def total_asked(requests: list[Approval]) -> Decimal:
    return sum((request.asked_usd_per_hour for request in requests), Decimal(0))


def _open_requests(job: Job, by: User) -> list[Approval]:
    access.require(may_approve(by, job), APPROVAL_REFUSAL)
    jobs = Job.objects.live().filter(Q(sweep=job.sweep_id) if job.sweep_id else Q(pk=job.pk))
    list(jobs.order_by("pk").select_for_update(no_key=True).values_list("pk"))
    requests = list(decided_with(job).select_related("job").order_by("pk"))
    if not requests:
        raise Refusal(Problem("not_awaiting_approval", "This job is not waiting for approval."), status=409)
    # Finance may have moved some of a sweep's jobs to another team.
    of_each_team = {request.job.team_id: request.job for request in requests}.values()
    access.require(all(may_approve(by, each) for each in of_each_team), APPROVAL_REFUSAL)
    return requests


def _because(reason: str) -> str:
    return f". They wrote: “{reason}”" if reason else "."


def release_unneeded() -> None:
    """For a price limit that was raised or lifted while jobs waited, or a sweep that has lost jobs."""
    held = pending().filter(job__held_by=APPROVAL)
    for approval in held.filter(job__sweep=None).select_related("job").defer("job__spec_text"):
        allowed = allowed_price(approval.job.team_id, approval.job.user_id, approval)
        if allowed is None or approval.asked_usd_per_hour <= allowed:
            lifecycle.release(lifecycle.held_by(APPROVAL).filter(pk=approval.pk))
    sweeps = held.filter(job__sweep__isnull=False).values_list("job__sweep", "job__team", "job__user")
    for sweep_id, team_id, user_id in sweeps.distinct():
        allowed = allowed_price(team_id, user_id, None)
        if allowed is None or sum(_counted(sweep_id).values()) <= allowed:
            lifecycle.release(lifecycle.held_by(APPROVAL).filter(sweep=sweep_id, team=team_id))
