"""Launches with `sky` have no queue here: what would wait is refused, and what passes counts at once."""

from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from decimal import Decimal

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from gpuplatform.accounts.models import User
from gpuplatform.core import hooks
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Problem, Refusal
from jobs import lifecycle
from jobs.admission import approval, caps, gate
from jobs.admission.amounts import Amount, most, of_plan
from jobs.admission.holdings import FORGOTTEN_AFTER, Holding
from jobs.admission.models import Demand, UnseenLaunch
from jobs.admission.policy import team_id_of
from jobs.limits.models import DEFAULT_OF
from jobs.models import Job, JobQuerySet, Kind
from jobs.policy.base import Plan
from jobs.spec.limits import as_shown
from jobs.spec.model import Priority, Spec
from jobs.states import State

CLOCK_SKEW = timedelta(minutes=1)  # between SkyPilot's server and ours
MAX_JOBS_COUNTED = 10_000  # of one request, until they are discovered


@dataclass(frozen=True)
class SkyLaunch:
    user: User
    cluster_name: str = ""  # empty for a managed job or a service
    request: str = ""  # the same for the tasks of one job
    is_group: bool = False  # Its tasks run side by side, and not one after another.
    copies: int = 1  # a service's replicas or a pool's workers; 0 for a job that runs on those
    jobs: int = 1  # `--num-jobs`
    is_preview: bool = False


def live_cluster(name: str) -> JobQuerySet:
    clusters = Job.objects.live().filter(kind=Kind.CLUSTER, remote_name=name).exclude(remote_name="")
    return clusters.exclude(state__in=[State.QUEUED, State.STOPPING])


def _earlier_task(user: User, request: str) -> UnseenLaunch | None:
    launches = UnseenLaunch.objects.filter(user=user, request=request, is_cluster=False)
    return launches.first() if request else None


def with_its_jobs_limits(spec: Spec, user: User, request: str) -> Spec:
    """A job has one pair of limits, its first task's. The others need them too, to get time to save."""
    first = _earlier_task(user, request)
    if first is None:
        return spec
    return replace(spec, **{key: getattr(spec, key) or getattr(first, key) for key in DEFAULT_OF})


def _check_same_limits(launch: SkyLaunch, spec: Spec) -> None:
    first = _earlier_task(launch.user, launch.request)
    for key in DEFAULT_OF:
        own = getattr(spec, key)
        if first and own and own != getattr(first, key):
            message = (
                f"This task has a {key} of {as_shown(own)}, and its job's first task does not. "
                f"One limit covers all the tasks together, so write {key} as a label of the first alone."
            )
            raise Refusal(Problem("conflict", message, f"resources.labels.{key}"))


def admit(launch: SkyLaunch, plan: Plan) -> None:
    """Raises a Refusal. Call it in a transaction, which takes back what it wrote."""
    lifecycle.lock_starts()
    _check_same_limits(launch, plan.spec)
    team_id, amount = team_id_of(plan), of_plan(plan) * launch.copies
    name, is_cluster = launch.cluster_name or plan.spec.name, bool(launch.cluster_name)
    # A launch takes the place of an earlier try under its name, and a task joins its job's earlier tasks.
    own = UnseenLaunch.objects.filter(user=launch.user)
    if is_cluster:
        own = own.filter(is_cluster=True, name=name)
    else:
        own = own.filter(request=launch.request, team=team_id).exclude(request="")
    earlier = list(own)
    own.delete()
    if earlier and not is_cluster and not launch.is_preview:
        so_far, name = Amount(earlier[0].gpus, earlier[0].usd_per_hour), earlier[0].name
        amount = amount + so_far if launch.is_group else most([amount, so_far])

    wants = Holding(launch.user.pk, team_id, amount * launch.jobs)
    if plan.priority is not Priority.EMERGENCY:
        _check(wants, plan, launch.cluster_name)
    elif not launch.is_preview:
        gate.audit_emergency(launch.user, name or "(no name)", wants)

    if launch.is_preview:
        UnseenLaunch.objects.bulk_create(earlier)
        return
    fields = {
        "user": launch.user,
        "team_id": team_id,
        "name": name,
        "is_cluster": is_cluster,
        "request": launch.request,
        "cost_owner": plan.cost_owner,
        "quoted_usd_per_hour": _quote(launch, plan, [] if is_cluster else earlier),
        "max_duration": plan.spec.max_duration,
        "max_cost": plan.spec.max_cost and plan.spec.max_cost * launch.copies,
        **asdict(amount),
    }
    count = min(launch.jobs, MAX_JOBS_COUNTED)
    unseen = UnseenLaunch.objects.bulk_create(UnseenLaunch(**fields) for _ in range(count))
    if plan.priority is not Priority.EMERGENCY and launch.copies:
        hooks.check_spending(unseen[-1])  # The policies saw one task, replica or job, and this is all so far.


def _quote(launch: SkyLaunch, plan: Plan, earlier_tasks: list[UnseenLaunch]) -> Decimal | None:
    price = plan.options[0].offer.usd_per_hour
    so_far = earlier_tasks[0].quoted_usd_per_hour if earlier_tasks else Decimal(0)
    if price is None or so_far is None:
        return None
    return so_far + price if launch.is_group else max(so_far, price * launch.copies)


def _check(wants: Holding, plan: Plan, cluster_name: str) -> None:
    """The jobs of `--num-jobs` count together for approval, as a sweep's do."""
    price = wants.amount.usd_per_hour
    page = f"{settings.PUBLIC_URL}{reverse('jobs:new')}"
    allowed = approval.allowed_price(wants.team_id, wants.user_id, None)
    if allowed is not None and price > allowed:
        message = (
            f"It may cost {dollars(price)} an hour, and above {dollars(allowed)} a job needs approval. "
            f"Ask for less, or submit it at {page}, where a lead of your team can approve it."
        )
        raise Refusal(Problem("needs_approval", message))
    resized = live_cluster(cluster_name).values_list("pk", flat=True).first()
    if short_of := caps.shortage(wants, caps.place_in_line(plan.priority, timezone.now()), resized):
        message = (
            f"There is no room under {short_of} Stop a job or ask for less, or submit it at {page}, "
            "where it waits its turn."
        )
        raise Refusal(Problem("cap_full", message))


def withdraw(request: str) -> None:
    """One task was refused, so its job's earlier tasks will not start either."""
    if request:
        UnseenLaunch.objects.filter(request=request).delete()


def hand_over(job: Job) -> bool:
    """Give a job just discovered the demand of its launch. False if the policies saw no such launch."""
    is_cluster = job.kind == Kind.CLUSTER
    launches = UnseenLaunch.objects.filter(
        is_cluster=is_cluster, admitted_at__lte=job.created_at + CLOCK_SKEW
    )
    if is_cluster:
        # A cluster keeps its first owner's name, whoever launches on it.
        launch = launches.filter(name=job.remote_name).last()
    else:
        # SkyPilot names a job after its first task unless it is given another name.
        launches = launches.filter(user=job.user_id or 0)
        named, large_enough = launches.filter(name=job.name), launches.filter(gpus__gte=job.gpus)
        launch = named.first() or large_enough.first() or launches.first()
    if launch is None:
        return False
    Demand.objects.create(job=job, gpus=launch.gpus, usd_per_hour=launch.usd_per_hour)
    launch.delete()
    return True


def forget_old() -> None:
    UnseenLaunch.objects.filter(admitted_at__lt=timezone.now() - FORGOTTEN_AFTER).delete()
