"""What admitted jobs may still spend. It is worked out from live jobs, so no reserve can outlive its job."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Q

from costs.accrual import ZERO
from costs.budgets.models import Budget, OwnerKey, owner_keys
from gpuplatform.core.money import to_micro
from jobs.admission.amounts import priced
from jobs.admission.holdings import unseen_launches
from jobs.admission.models import UnseenLaunch
from jobs.models import Attempt, Job, Origin, Task
from jobs.states import State

FIRST_HOUR = timedelta(hours=1)


class Reserve(NamedTuple):
    usd: Decimal
    job_id: int | None = None
    launch: UnseenLaunch | None = None  # in place of a job that discovery has not found yet


class Price(NamedTuple):
    """As budgets count it."""

    usd_per_hour: Decimal
    is_known: bool = True


def price_of(usd_per_hour: Decimal | None, gpus: Decimal) -> Price:
    return Price(priced(gpus, usd_per_hour).usd_per_hour, is_known=usd_per_hour is not None)


def cost_ahead(
    price: Price,
    max_duration: timedelta | None,
    max_cost: Decimal | None,
    seconds_held: int = 0,
    spent_usd: Decimal = ZERO,
) -> Decimal:
    """Up to the nearer of its limits or, with neither, to the end of its first hour."""
    usd = price.usd_per_hour * (int((max_duration or FIRST_HOUR).total_seconds()) - seconds_held) / 3600
    if max_cost is not None and price.is_known:
        usd = min(usd, max_cost - spent_usd) if max_duration else max_cost - spent_usd
    elif max_cost is not None and not max_duration:  # Without a price, that limit cannot end it in time.
        usd = max(usd, max_cost - spent_usd)
    return to_micro(max(ZERO, usd))


def reserves_of(budgets: Sequence[Budget], with_queued: bool = True) -> dict[OwnerKey, list[Reserve]]:
    """Read these before what is used. A cost that is posted in between then counts twice, and not never."""
    found: dict[OwnerKey, list[Reserve]] = defaultdict(list)
    if not budgets:
        return found
    # Launches come first for the same reason: one that is discovered meanwhile is not missed.
    for launch in unseen_launches():
        price = price_of(launch.quoted_usd_per_hour, launch.gpus)
        reserve = Reserve(cost_ahead(price, launch.max_duration, launch.max_cost), launch=launch)
        for key in owner_keys(launch.user_id, launch.team_id, launch.cost_owner_id):
            found[key].append(reserve)

    user_ids = {budget.user.username: budget.user_id for budget in budgets if budget.user}
    jobs = Job.objects.live().filter(origin__in=[Origin.SUBMITTED, Origin.DISCOVERED])
    if not any(budget.organisation for budget in budgets):
        paid = Q(team__in=_ids(budgets, "team")) | Q(cost_owner__in=_ids(budgets, "cost_owner"))
        theirs = Q(user__in=user_ids.values()) | Q(user=None, username__in=user_ids)
        for_a_task = Task.objects.filter(paid, job__in=jobs).values_list("job", flat=True)
        jobs = jobs.filter(paid | theirs | Q(pk__in=list(for_a_task)))
    if not with_queued:
        jobs = jobs.exclude(state=State.QUEUED)

    running = defaultdict(list)
    attempts = Attempt.objects.filter(job__in=jobs, ended_at=None).order_by()
    for attempt in attempts.values_list(*_OF_ATTEMPT, named=True):
        running[attempt.job].append(attempt)
    for job in jobs.values_list(*_OF_JOB, named=True):
        user_id = job.user or user_ids.get(job.username)
        for usd, team_id, cost_owner_id in _shares(job, running[job.id]):
            reserve = Reserve(usd, job.id)
            for key in owner_keys(user_id, team_id, cost_owner_id):
                found[key].append(reserve)
    return found


def _ids(budgets: Sequence[Budget], column: str) -> list[int | None]:
    return [pk for kind, pk in (budget.owner_key for budget in budgets) if kind == column]


_OF_ATTEMPT = ["job", "usd_per_hour", "gpus", "task", "task__team", "task__cost_owner"]
_OF_JOB = [
    "id",
    "origin",
    "user",
    "username",
    "team",
    "cost_owner",
    "gpus",
    "quoted_usd_per_hour",
    "demand__usd_per_hour",
    "max_duration",
    "max_cost",
    "cost_record__seconds",
    "cost_record__usd",
    "cost_record__priced",
    "cost_record__unpriced_gpu_hours",
]


def _shares(job: Any, running: list[Any]) -> Iterator[tuple[Decimal, int | None, int | None]]:
    """A job's reserve, with the team and cost owner of each task that runs.

    It shrinks by what the ledger has posted, not by the clock, so it still holds while workers are down.
    """
    own = (job.team, job.cost_owner)
    prices = []
    for attempt in running:
        payer = (attempt.task__team, attempt.task__cost_owner) if attempt.task else own
        prices.append((price_of(attempt.usd_per_hour, attempt.gpus), payer))
    # A discovered job has no quote, and its demand is the price that its launch was admitted at.
    quote = job.demand__usd_per_hour if job.origin == Origin.DISCOVERED else None
    prices = prices or [(price_of(job.quoted_usd_per_hour if quote is None else quote, job.gpus), own)]
    rate = sum((price.usd_per_hour for price, _ in prices), ZERO)
    whole = Price(rate, all(price.is_known for price, _ in prices))
    # The record adds up the seconds of tasks that run side by side.
    held = (job.cost_record__seconds or 0) // len(prices)
    if usd := cost_ahead(whole, job.max_duration, job.max_cost, held, _spent(job)):
        for price, payer in prices:
            yield to_micro(usd * price.usd_per_hour / rate if rate else usd / len(prices)), *payer


def _spent(job: Any) -> Decimal:
    spent: Decimal = job.cost_record__usd or ZERO
    if job.cost_record__unpriced_gpu_hours:
        spent += job.cost_record__unpriced_gpu_hours * settings.BUDGET_UNPRICED_USD_PER_GPU_HOUR
    elif job.cost_record__priced is False:
        spent += job.cost_record__seconds * settings.BUDGET_UNPRICED_USD_PER_CPU_JOB_HOUR / 3600
    return spent
