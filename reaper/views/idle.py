"""The idle GPUs page, its history and its buttons."""

from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from gpuplatform.accounts.access import require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team
from gpuplatform.core.problems import Refusal
from jobs.access import may_stop, visible_job
from jobs.models import Job
from reaper.models import CONDITIONS, Alarm, IdleStop, Watch
from reaper.rules.decision import Condition
from reaper.sweep import actions
from reaper.team_rules import TeamRules
from reaper.views.forms import SnoozeForm

ROWS = 50
_ADVICE = {
    Condition.HUNG: "They read as fully used but draw idle power. Look at the log.",
    Condition.UNDERUSED: "They work now and then, and mostly rest. Fewer or smaller GPUs may do.",
    Condition.PARTIAL: "Some of their GPUs work and others do not. Ask for fewer next time.",
    Condition.UNKNOWN: "Their metrics are missing or have gaps, so nobody knows whether they work.",
}


def _team_filter(request: PageRequest) -> tuple[Q, dict[str, Any]]:
    teams = list(Team.objects.visible_to(request.user))
    name = request.GET.get("team", "").replace("\0", "")
    team = next((team for team in teams if team.name == name), None)
    jobs = Job.objects.visible_to(request.user)
    return Q(job__in=jobs.of_team(name) if name else jobs), {
        "teams": teams,
        "team": team,
        "team_name": name,
    }


@require_safe
def idle(request: PageRequest) -> HttpResponse:
    shown_jobs, context = _team_filter(request)
    watches = Watch.objects.running().filter(shown_jobs)
    sums = watches.values("condition").annotate(
        jobs=Count("pk"),
        gpus=Sum("wasted_gpus"),
        wasted=Sum("wasted_usd_per_hour", default=Decimal(0)),
        spend=Sum("usd_per_hour", default=Decimal(0)),
        unpriced=Count("pk", Q(usd_per_hour=None)),
    )
    totals = {row["condition"]: row for row in sums}

    def section(condition: Condition) -> dict[str, Any]:
        shown = _rows(request, watches, condition) if condition in totals else []
        return {"jobs": 0, **totals.get(condition, {})} | {
            "watches": shown,
            "condition": condition,
            "label": CONDITIONS[condition],
            "advice": _ADVICE.get(condition),
        }

    context |= {
        "idle": section(Condition.IDLE),
        "apart": [section(condition) for condition in _ADVICE],
        "fine": sum(totals[name]["jobs"] for name in (Condition.BUSY, Condition.STARTING) if name in totals),
        "measured_at": watches.aggregate(at=Max("measured_at"))["at"],
        **_rule([context["team"]] if context["team"] else context["teams"]),
        "alarms": Alarm.objects.order_by("since"),
    }
    return render(request, "reaper/idle.html#live" if request.htmx else "reaper/idle.html", context)


def _rule(teams: list[Team]) -> dict[str, Any]:
    """The rule of the one team shown; of several, the organisation's and the teams that differ from it."""
    rules = TeamRules.saved()
    if len(teams) == 1:
        return {"rule": rules.of(teams[0].pk)}
    return {"rule": rules.default, "differing": [one for one in teams if rules.of(one.pk) != rules.default]}


def _rows(request: PageRequest, watches: Any, condition: Condition) -> list[tuple[Watch, bool]]:
    """Each with whether the viewer may act on it."""
    rows: QuerySet[Watch] = watches.filter(condition=condition).ranked()
    if condition == Condition.UNKNOWN:
        rows = rows.order_by("-usd_per_hour", "job")
    rows = rows.select_related("job__team").defer("job__spec_text")
    shown = list(rows if request.GET.get("all") == condition else rows[:ROWS])
    allowed: dict[tuple[object, ...], bool] = {}  # The answer depends only on the teams and the owner.
    result = []
    for watch in shown:
        key = (watch.job.team_id, watch.job.home_team_id, watch.job.user_id == request.user.pk)
        if key not in allowed:
            allowed[key] = may_stop(request.user, watch.job)
        result.append((watch, allowed[key]))
    return result


@require_safe
def history(request: PageRequest) -> HttpResponse:
    shown_jobs, context = _team_filter(request)
    stops = IdleStop.objects.filter(shown_jobs).order_by("-id")
    rows = stops.select_related("job__team", "by").defer("job__spec_text")
    context["page"] = Paginator(rows, ROWS).get_page(request.GET.get("page"))
    return render(request, "reaper/history.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def snooze(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    require(may_stop(request.user, job), actions.SNOOZE_REFUSAL)
    form = SnoozeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            actions.snooze(job, request.user, **form.cleaned_data)
        except Refusal as refusal:
            form.add_error(refusal.problems[0].field, str(refusal))
        else:
            done = f"{job.name} is snoozed. If it is idle after that, it gets a new warning."
            messages.success(request, done)
            return redirect(_back(request))
    watch = Watch.objects.filter(job=job).first()
    context = {"job": job, "form": form, "watch": watch, "back": _back(request)}
    return render(request, "reaper/snooze.html", context, status=400 if form.errors else 200)


@require_POST
def end_snooze(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    actions.end_snooze(job, request.user)
    messages.success(request, f"{job.name} is no longer snoozed.")
    return redirect(_back(request))


@require_POST
def stop(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    if actions.stop_now(job, request.user):
        messages.success(request, f"{job.name} is being stopped.")
    else:
        messages.info(request, f"{job.name} has ended or is being stopped already.")
    return redirect(_back(request))


@require_POST
def put_under_rules(request: PageRequest, job_id: int) -> HttpResponse:
    job = visible_job(request, job_id)
    actions.put_under_rules(job, request.user)
    messages.success(request, f"{job.name} is under the rules. It is warned before anything stops it.")
    return redirect(_back(request))


def _back(request: PageRequest) -> str:
    wanted = request.GET.get("next", "")
    is_path = wanted.startswith("/") and wanted.isprintable()
    is_ours = is_path and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours else reverse("reaper:idle")
