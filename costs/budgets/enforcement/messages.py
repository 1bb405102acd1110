"""What a budget's alerts say, and to whom."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from django.conf import settings
from django.urls import reverse

from costs.budgets.models import Action, Alert, Budget, Cause
from costs.budgets.rules import BudgetStatus
from costs.budgets.usage import TopJob
from gpuplatform.accounts.models import Role, User
from gpuplatform.core.money import decimal_string, dollars
from gpuplatform.notifications.models import Event
from gpuplatform.notifications.outbox import notify
from jobs.models import Job

MAX_JOBS_NAMED = 20


def short_date(when: date) -> str:
    return f"{when.day} {when:%b}"


def local_time(status: BudgetStatus, moment: datetime) -> str:
    return f"{moment.astimezone(status.pace.zone):%H:%M:%S %Z}"


def used_up(status: BudgetStatus) -> str:
    """Jobs' owners read this, and what the organisation spends is not theirs to see."""
    if status.budget.organisation:
        return f"The {status.budget} is used up."
    return f"The {status.budget} is used up: {dollars(status.used_usd)} of {dollars(status.budget.usd)}."


def how_to_continue(status: BudgetStatus) -> str:
    who = "A lead" if status.budget.owning_team else "An admin"
    return f"{who} can raise it; it starts afresh on {short_date(status.renews_on)}."


def _situation(status: BudgetStatus) -> str:
    budget = status.budget
    sentences = [
        f"{dollars(status.used_usd)} of {dollars(budget.usd)} is used since {short_date(status.start)}."
    ]
    if status.assumed_usd:
        sentences.append(f"Of that, {dollars(status.assumed_usd)} is assumed for unpriced use.")
    sentences.append(f"The forecast to {short_date(status.end)} is {dollars(status.forecast_usd)}.")
    if status.runs_out_on:
        sentences.append(f"At this pace it runs out on {short_date(status.runs_out_on)}.")
    if budget.is_enforced:
        also = " and running ones are stopped" if budget.action == Action.STOP else ""
        when = "Now" if status.is_used_up else "Once it is used,"
        sentences.append(f"{when} new jobs are refused{also}.")
    return " ".join(sentences)


def _responsible_users(budget: Budget) -> set[User]:
    """The leads who may set it, or else the admins; also whoever set it, and its own user."""
    active = User.objects.filter(is_active=True)
    if budget.organisation:
        return set(active.filter(role__in=[Role.ADMIN, Role.FINANCE]))
    teams = budget.user.memberships.values("team") if budget.user else [budget.owning_team]
    leads = active.filter(memberships__team__in=teams, memberships__is_lead=True)
    found = {lead for lead in leads if budget.user is None or budget.may_be_set_by(lead)}
    found = found or set(active.filter(role=Role.ADMIN))
    if budget.set_by and budget.may_be_set_by(budget.set_by):
        found.add(budget.set_by)
    return found | {budget.user} if budget.user else found


def _job_owners(budget: Budget, jobs: Iterable[Job]) -> set[User]:
    """Someone who has left the team is not told what it spends."""
    owners = User.objects.filter(pk__in={job.user_id for job in jobs})
    return set(owners.filter(memberships__team=budget.owning_team)) if budget.owning_team else set()


def _job_data(job: Job) -> dict[str, Any]:
    url = settings.PUBLIC_URL + job.get_absolute_url()
    return {"id": job.pk, "name": job.name, "user": job.username, "state": job.state, "url": url}


def _label(job: Job) -> str:
    by = f", {job.username}" if job.username else ""
    return f"{job.name} (job {job.pk}{by})"


def _send(status: BudgetStatus, data: dict[str, Any], **message: Any) -> None:
    budget = status.budget
    shared = {
        "budget": {
            "id": budget.pk,
            "team": budget.team.name if budget.team else None,
            "user": budget.user.username if budget.user else None,
            "cost_owner": budget.cost_owner.name if budget.cost_owner else None,
            "organisation": budget.organisation,
            "usd": decimal_string(budget.usd),
            "period": budget.period,
            "action": budget.action,
            "url": settings.PUBLIC_URL + budget.get_absolute_url(),
        },
        "period_start": status.start.isoformat(),
        "period_end": status.end.isoformat(),
        "timezone": status.pace.zone.key,
        "used_usd": decimal_string(status.used_usd),
        "assumed_usd": decimal_string(status.assumed_usd),
        "forecast_usd": decimal_string(status.forecast_usd),
        "runs_out_on": status.runs_out_on and status.runs_out_on.isoformat(),
    }
    path = budget.get_absolute_url()
    notify(path=path, team=budget.owning_team, data=shared | data, inbox_only=budget.is_sample, **message)


def send_alert(status: BudgetStatus, alert: Alert, top: Sequence[TopJob]) -> None:
    budget = status.budget
    data: dict[str, Any] = {
        "top_jobs": [_job_data(each.job) | {"usd": decimal_string(each.usd)} for each in top]
    }
    kind, title = "budget.used_up", f"The {budget} is used up"
    if alert.cause == Cause.THRESHOLD:
        kind, title = Event.THRESHOLD.value, f"The {budget} has reached {alert.percent}%"
        data["threshold"] = alert.percent
    elif alert.cause == Cause.FORECAST:
        kind, title = Event.FORECAST.value, f"The {budget} is forecast to run out"
    to = _responsible_users(budget) | _job_owners(budget, (each.job for each in top))
    if status.blocks and budget.owning_team and alert.percent == 100:  # everyone's next job will be refused
        to |= set(User.objects.filter(memberships__team=budget.owning_team))
    _send(
        status,
        data,
        key=f"budget-alert:{alert.pk}",
        kind=kind,
        to=to,
        title=title,
        body=_situation(status) + (" The jobs that spend most:" if top else ""),
        links=[(f"{_label(each.job)}: {dollars(each.usd)}", each.job.get_absolute_url()) for each in top],
    )


def send_stop_warning(status: BudgetStatus, jobs: Sequence[Job], stop_at: datetime, why: str) -> None:
    """One message for all of them, so that a sweep of 500 jobs does not send 500."""
    budget, named = status.budget, jobs[:MAX_JOBS_NAMED]
    count = "1 job" if len(jobs) == 1 else f"{len(jobs)} jobs"
    which = f"The first {len(named)}:" if len(jobs) > len(named) else "To be stopped:"
    key, when = f"budget-stop:{budget.pk}:{stop_at.isoformat()}:{jobs[0].pk}", local_time(status, stop_at)
    if budget.organisation:  # The message below names every team's jobs, so their owners get another.
        for team_id in {job.team_id for job in jobs}:
            own = [job for job in jobs if job.team_id == team_id]
            notify(
                key=f"{key}:owners:{team_id}",
                kind="budget.stopping_own_jobs",
                to=User.objects.filter(pk__in={job.user_id for job in own}),
                title=f"The {budget} stops your jobs at {when}",
                body=f"{why} {how_to_continue(status)}",
                path=reverse("jobs:list"),
                team=own[0].team,
            )
    _send(
        status,
        {"stop_at": stop_at.isoformat(), "job_count": len(jobs), "jobs": [_job_data(job) for job in named]},
        key=key,
        kind=Event.STOPPING.value,
        to=_responsible_users(budget) | _job_owners(budget, jobs),
        title=f"The {budget} stops {count} at {when}",
        body=f"{why} Raising it before then keeps them running. {which}",
        links=[(_label(job), job.get_absolute_url()) for job in named],
    )
