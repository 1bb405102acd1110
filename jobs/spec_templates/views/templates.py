"""The list of templates, and the page that saves one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from gpuplatform.accounts.access import cost_owners_of, require
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Team, User
from gpuplatform.core.problems import Refusal
from gpuplatform.formats import textfiles
from gpuplatform.web.forms import OptimisticLockMixin, editing
from jobs.spec.form import COST_OWNER, form_values
from jobs.spec.masking import HIDDEN, readable_root
from jobs.spec_templates import changes
from jobs.spec_templates.builtin import builtin_templates
from jobs.spec_templates.models import Template, teams_of
from jobs.spec_templates.stripping import Stripped


class NewTemplateForm(forms.Form):
    name = forms.CharField(max_length=100)
    team = forms.ModelChoiceField(Team.objects.none(), empty_label="Choose one")
    description = forms.CharField(max_length=200, required=False, help_text="One line, for the list.")
    spec = forms.CharField(
        strip=False,
        widget=forms.Textarea({"rows": 20, "spellcheck": "false", "wrap": "off"}),
        help_text="The team and admins can read all of this. Attached files are not saved.",
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["team"].queryset = teams_of(user).order_by("name")  # type: ignore[attr-defined]

    def refuse(self, refusal: Refusal) -> None:
        for problem in refusal.problems:
            if problem.line:
                self.add_error("spec", f"Line {problem.line}: {problem.message}")
            else:
                self.add_error("name" if problem.code == "name_taken" else "spec", problem.message)


class TemplateForm(NewTemplateForm, OptimisticLockMixin):
    pass


@require_safe
def templates(request: PageRequest) -> HttpResponse:
    saved = Template.objects.visible_to(request.user).defer("spec").order_by("team__name", Lower("name"))
    context = {
        "saved": [(template, template.may_be_changed_by(request.user)) for template in saved],
        "builtin": builtin_templates().values(),
    }
    return render(request, "spec_templates/list.html", context)


@never_cache  # A refused spec comes back as it was sent, with its secrets.
def new(request: PageRequest) -> HttpResponse:
    """The submit page posts its text as `draft`. That saves nothing, and shows what would be saved."""
    require(teams_of(request.user).exists(), "A template is for a team, and you can run jobs in none.")
    if "draft" in request.POST:
        return _show_draft(request, textfiles.normalise(request.POST["draft"]))
    form = NewTemplateForm(request.user, request.POST if request.method == "POST" else None)
    return _save(request, form, Template())


@never_cache
def edit(request: PageRequest, template_id: int) -> HttpResponse:
    template = get_object_or_404(Template.objects.visible_to(request.user), pk=template_id)
    require(template.may_be_changed_by(request.user), changes.WHO_MAY_CHANGE)
    with editing(request, template):
        initial = forms.model_to_dict(template, ["name", "team", "description", "spec"])
        form = TemplateForm(request.user, request.POST if request.method == "POST" else None, initial=initial)
        return _save(request, form, template)


@require_POST
def delete(request: PageRequest, template_id: int) -> HttpResponse:
    template = get_object_or_404(Template.objects.visible_to(request.user), pk=template_id)
    changes.delete(template, request.user)
    messages.success(request, f"Deleted {template}.")
    return redirect("spec_templates:list")


def _show_draft(request: PageRequest, text: str) -> HttpResponse:
    try:
        stripped = changes.checked(text)
        text, notice = stripped.text, _what_went(stripped)
    except Refusal as refusal:
        notice = f"It cannot be saved yet, so its secrets are still here. {refusal}"
    values = form_values(readable_root(text))
    owners = cost_owners_of(request.user)
    teams = {owner.team_id for owner in owners.filter(name=values[COST_OWNER]) or owners}
    initial = {"name": values["name"], "team": teams.pop() if len(teams) == 1 else None, "spec": text}
    form = NewTemplateForm(request.user, initial=initial)
    return render(request, "spec_templates/edit.html", {"form": form, "notice": notice})


def _save(request: PageRequest, form: NewTemplateForm, template: Template) -> HttpResponse:
    context = {"form": form, "template_id": template.pk, "name": template.name}
    if form.is_valid():
        try:
            stripped = changes.save(template, request.user, **form.cleaned_data)
            messages.success(request, f"Saved {template} for team {template.team}. {_what_went(stripped)}")
            return redirect("spec_templates:list")
        except Refusal as refusal:
            form.refuse(refusal)
    return render(request, "spec_templates/edit.html", context)


def _what_went(stripped: Stripped) -> str:
    sentences = []
    if stripped.names:
        names = ", ".join(stripped.names)
        sentences.append(f"Left out the value of {names}: a job takes the stored secret of that name.")
    if stripped.has_gaps:
        sentences.append(f"A secret stood where {HIDDEN} is now. Use a $VARIABLE there.")
    return " ".join(sentences)
