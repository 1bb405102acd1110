"""What one team's digest says. Its figures come from the queries of the spend page."""

from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import Q

from costs import periods
from costs.budgets import usage
from costs.budgets.enforcement.messages import short_date
from costs.budgets.models import Budget, Period
from costs.budgets.rules import BudgetStatus
from costs.digest import unusual, waste
from costs.models import USAGE
from costs.periods import DAY
from costs.reports import records, totals
from costs.reports.links import team_url
from costs.reports.selection import Selection
from costs.reports.totals import Spend
from gpuplatform.accounts.models import Team
from gpuplatform.core.money import dollars
from gpuplatform.notifications.models import Item, Section
from gpuplatform.web.templatetags.ui import hours
from jobs.models import Job


def compose(team: Team, monday: date) -> dict[str, Any]:
    """The arguments of `notify` that make up the text."""
    sunday = monday + 6 * DAY
    week = Selection(start=monday, end=sunday, team=team.name)
    spend = totals.total(week)
    before = totals.total(week.but(start=monday - 7 * DAY, end=monday - DAY, kind=USAGE))
    statuses = usage.statuses(Budget.objects.filter(Q(team=team) | Q(cost_owner__team=team)).with_owners())
    wasteful = [_job_item(job, found.text) for job, found in waste.most_wasteful(week)]
    sections = [
        Section(heading="Budget", items=[_budget_item(status, spend) for status in statuses]),
        Section(heading="Days far above the usual", items=_unusual_days(week, monday)),
        Section(heading="Most wasteful jobs", items=wasteful),
    ]
    amount = "an unknown amount" if spend.known_usd is None else dollars(spend.usd)
    return {
        "title": f"Team {team} spent {amount} from {short_date(monday)} to {short_date(sunday)}",
        "body": _summary(spend, before),
        "path": team_url(week, team.name),
        "sections": [section for section in sections if section["items"]],
    }


def _summary(spend: Spend, before: Spend) -> str:
    of_jobs = spend._replace(usd=spend.jobs_usd).known_usd
    change = None if of_jobs is None else totals.percent_change(of_jobs, before.usd)
    if change is None:
        against = "against"
    elif change == 0:
        against = "about the same as"
    else:
        against = f"{'up' if change > 0 else 'down'} {abs(change):,}% from"
    now, then = ("an unknown amount" if usd is None else dollars(usd) for usd in (of_jobs, before.known_usd))
    sentences = [
        f"Its jobs used {hours(spend.gpu_hours)} GPU-hours and cost {now}, {against} {then} the week before."
    ]
    if spend.unpriced_gpu_hours:
        sentences.append(
            f"The cost leaves out {hours(spend.unpriced_gpu_hours)} GPU-hours that have no price."
        )
    if spend.charges_usd:
        sentences.append(f"Charges that belong to no job came to {dollars(spend.charges_usd)}.")
    return " ".join(sentences)


def _budget_item(status: BudgetStatus, spend: Spend) -> Item:
    budget = status.budget
    text = (
        f"{dollars(status.used_usd)} ({status.percent}%) is used since {short_date(status.start)}. "
        f"The forecast to {short_date(status.end)} is {dollars(status.forecast_usd)}."
    )
    if status.assumed_usd:
        text += f" Both include {dollars(status.assumed_usd)} that is assumed for unpriced use."
    if status.runs_out_on:
        text += f" At this pace it runs out on {short_date(status.runs_out_on)}."
    if budget.period == Period.WEEK and budget.team_id and spend.jobs_usd:  # It has only just begun again.
        text = f"Last week's jobs cost {int(spend.jobs_usd * 100 / budget.usd)}% of it. Now {text}"
    label = f"{budget.period.capitalize()}ly budget of {dollars(budget.usd)}"
    if budget.cost_owner:
        label += f" for {budget.cost_owner}"
    return Item(label=label, path=budget.get_absolute_url(), text=text)


def _unusual_days(week: Selection, monday: date) -> list[Item]:
    # A month's charges and corrections are booked on one day, on which nothing unusual has happened.
    jobs = week.but(start=monday - unusual.HISTORY_DAYS * DAY, kind=USAGE, corrections=False)
    by_day = {date.fromisoformat(day): spend.usd for (day,), spend in totals.breakdown(jobs, "day").items()}
    usual = unusual.usual_day(usd for day, usd in by_day.items() if day < monday)
    items = []
    for day in periods.days(monday, monday + 6 * DAY):
        usd = by_day.get(day, Decimal(0))
        if usual and usd > usual.at_most_usd:
            that_day = jobs.but(start=day, end=day)
            text = f"Jobs cost {dollars(usd)}, against {dollars(usual.usd)} on a usual day."
            for record in records.listed(that_day, "cost", limit=1):
                text += f" The costliest was {record.name}, at {dollars(record.total_usd)}."
            path = team_url(that_day, week.team)
            items.append(Item(label=f"{day:%A} {short_date(day)}", path=path, text=text))
    return items


def _job_item(job: Job, text: str) -> Item:
    owner = f" of {job.username}" if job.username else ""
    return Item(label=f"{job.name} (job {job.pk}{owner})", path=job.get_absolute_url(), text=text)
