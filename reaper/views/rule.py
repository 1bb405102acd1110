"""Admins try a rule on the last week, and then save it."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_http_methods

from gpuplatform.accounts.access import is_admin, require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team, User
from gpuplatform.web.forms import VERSION, editing
from reaper.models import ReaperSettings, TeamRule
from reaper.replay.trial import try_rules
from reaper.rules.rule import RULE_FIELDS, Rule
from reaper.team_rules import TeamRules, rule_values
from reaper.views.forms import RuleForm


@require_http_methods(["GET", "HEAD", "POST"])
def rule(request: PageRequest) -> HttpResponse:
    require(is_admin(request.user), "Only admins set the idle rule.")
    name = request.GET.get("team", "").replace("\0", "")
    team = get_object_or_404(Team, name=name) if name else None
    with editing(request, ReaperSettings.current()):
        rules = TeamRules.saved()
        form = _form(request, rules, team)
        if request.method == "POST" and form.is_valid():
            return _save_if_tried(request, form, rules, team)
    context: dict[str, Any] = {"form": form, "team": team, "team_name": name, "teams": Team.objects.all()}
    if form.is_valid():
        draft, team_id = _draft(form, rules, team), team.pk if team else None
        context["trial"] = try_rules(draft, team_id)
        context |= {"tried": draft.of(team_id), "trial_token": _trial_token(draft, team)}
    overridden = Team.objects.filter(pk__in=[pk for pk, values in rules.overrides.items() if values])
    context["saved"] = [(None, rules.default), *((one, rules.of(one.pk)) for one in overridden)]
    return render(request, "reaper/rule.html", context, status=400 if form.errors else 200)


def _form(request: PageRequest, rules: TeamRules, team: Team | None) -> RuleForm:
    saved = {key: value if key == "mode" else f"{value:g}" for key, value in _values(rules, team).items()}
    initial = dict.fromkeys(RULE_FIELDS, "") | saved
    form = partial(RuleForm, initial=initial, inherited=rules.default if team else None)
    if request.method == "POST":
        return form(request.POST)
    if "mode" not in request.GET:
        return form()
    # A link to a trial names no version, and so starts from the rule as it is now.
    return form({VERSION: form()[VERSION].value()} | request.GET.dict())


def _values(rules: TeamRules, team: Team | None) -> dict[str, Any]:
    return dict(rules.overrides.get(team.pk, {})) if team else rule_values(vars(rules.default))


def _draft(form: RuleForm, rules: TeamRules, team: Team | None) -> TeamRules:
    given = rule_values(form.cleaned_data)
    if team:
        return replace(rules, overrides={**rules.overrides, team.pk: given})
    return replace(rules, default=Rule(**given))


def _trial_token(draft: TeamRules, team: Team | None) -> str:
    """It names the rule that a trial showed, with what a team inherits."""
    team_id = team.pk if team else None
    return salted_hmac("reaper.trial", repr((team_id, draft.of(team_id)))).hexdigest()[:16]


def _save_if_tried(request: PageRequest, form: RuleForm, rules: TeamRules, team: Team | None) -> HttpResponse:
    if request.POST.get("trial_token") != _trial_token(_draft(form, rules, team), team):
        messages.warning(request, "Nothing was saved, as this rule had not been tried. Here is its trial.")
        query = {name: request.POST.get(name, "") for name in form.fields}
        return redirect(reverse("reaper:rule", query={**query, "team": team.name if team else ""}))
    _save(form.cleaned_data, _values(rules, team), team, request.user)
    messages.success(request, f"The rule of {team or 'the organisation'} is saved.")
    return redirect("reaper:rule")


def _save(values: dict[str, Any], was: dict[str, Any], team: Team | None, by: User) -> None:
    if team is None:
        ReaperSettings.objects.update_or_create(id=1, defaults=values)
    elif rule_values(values):
        TeamRule.objects.update_or_create(team=team, defaults=values)
    else:
        TeamRule.objects.filter(team=team).delete()
    audit(by, "reaper.rule", f"team {team}" if team else "organisation", was=was, now=rule_values(values))
