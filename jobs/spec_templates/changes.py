"""Saving and deleting templates, each audited. The pages and the API share these."""

from typing import Any

from django.db import transaction

from gpuplatform.accounts.access import require
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles
from jobs.spec.masking import readable_root
from jobs.spec.parse import parse_spec
from jobs.spec_templates.models import Template, teams_of
from jobs.spec_templates.stripping import Stripped, without_secrets

WHO_MAY_CHANGE = "Only a template's author, its team's leads and admins can change or delete it."


def checked(text: str) -> Stripped:
    """Raises a Refusal unless it is a sound spec, apart from the values that it leaves open."""
    text = textfiles.normalise(text)
    problems = parse_spec(text).problems
    root = readable_root(text)
    if root is None or any(problem.code != "empty_value" for problem in problems):
        raise Refusal([problem for problem in problems if problem.code != "empty_value"])
    return without_secrets(text, root)


@transaction.atomic
def save(template: Template, by: User, **values: Any) -> Stripped:
    is_new = template.pk is None
    if is_new:
        template.author = by
    require(template.may_be_changed_by(by), WHO_MAY_CHANGE)
    for column, value in values.items():
        setattr(template, column, value)
    require(teams_of(by).filter(pk=template.team_id).exists(), "A template is for one of your own teams.")
    stripped = checked(template.spec)
    template.spec = stripped.text
    lock_for_transaction(f"templates of team {template.team_id}")
    if template.team.templates.filter(name__iexact=template.name).exclude(pk=template.pk).exists():
        message = f"Team {template.team} has a template of this name. Change that one, or use another name."
        raise Refusal(Problem("name_taken", message, "name"), 409)
    template.save()
    audit(by, "template.create" if is_new else "template.change", template.name, team=template.team.name)
    return stripped


@transaction.atomic
def delete(template: Template, by: User) -> None:
    require(template.may_be_changed_by(by), WHO_MAY_CHANGE)
    audit(by, "template.delete", template.name, team=template.team.name)
    template.delete()
