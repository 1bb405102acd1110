"""Adding, replacing and deleting a secret, each audited. No message here quotes what was entered."""

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.http import Http404
from django.utils import timezone

from gpuplatform.accounts import access
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Team, User
from gpuplatform.core.problems import Problem, Refusal
from jobs import lifecycle
from jobs.models import Job
from jobs.secrets.models import Secret
from jobs.secrets.policy import SecretsPolicy
from jobs.spec.secrets import secrets_within
from jobs.spec.variables import MAX_VARIABLE_BYTES, NAME, NAME_RULE, is_too_large

WHO_MAY = "Only a team's leads and admins can change its secrets."


def may_change(user: User, secret: Secret) -> bool:
    return access.manages_team(user, secret.team_id) if secret.team_id else secret.user_id == user.pk


@transaction.atomic
def add(name: str, value: str, team: Team | None, by: User) -> Secret:
    """With no team, it is the user's own."""
    owner = {"team": team} if team else {"user": by}
    access.require(team is None or access.manages_team(by, team.pk), WHO_MAY)
    _check_name(name, value)
    _check_value(name, value)
    secret, is_new = Secret.objects.get_or_create(name=name, **owner, defaults={"value": value, "set_by": by})
    if not is_new:
        message = f"There is a secret {secret} already. Replace its value instead."
        raise Refusal(Problem("exists", message, "name"), status=409)
    audit(by, "secret.add", str(secret))
    _release_waiting_jobs(secret)
    return secret


@transaction.atomic
def replace(secret: Secret, value: str, by: User) -> None:
    access.require(may_change(by, secret), WHO_MAY)
    _check_value(secret.name, value)
    secret.set_at, secret.set_by = timezone.now(), by
    if not Secret.objects.filter(pk=secret.pk).update(value=value, set_at=secret.set_at, set_by=by):
        raise Http404
    secret.used_by.clear()
    audit(by, "secret.replace", str(secret))
    _release_waiting_jobs(secret)


@transaction.atomic
def delete(secret: Secret, by: User) -> None:
    access.require(may_change(by, secret), WHO_MAY)
    _delete(secret, by)


@transaction.atomic
def delete_those_of_deactivated_users() -> None:
    """Nobody else may delete them. They wait for the user's last job, which takes them at each launch."""
    live_jobs = Job.objects.live().filter(user=OuterRef("user"))
    for secret in Secret.objects.filter(~Exists(live_jobs), user__is_active=False).defer("value"):
        _delete(secret, None)


def _delete(secret: Secret, by: User | None) -> None:
    # The lock comes first, or a launch could record a use that the deletion does not see.
    if Secret.objects.filter(pk=secret.pk).select_for_update().exists():
        audit(by, "secret.delete", str(secret))
        secret.delete()


def _check_name(name: str, value: str) -> None:
    if not NAME.fullmatch(name):
        raise Refusal(Problem("invalid", f"That is no variable name. {NAME_RULE}", "name"))
    if name == value or secrets_within(name):
        message = "That looks like the value, and names are shown. Enter a name such as HF_TOKEN."
        raise Refusal(Problem("invalid", message, "name"))


def _check_value(name: str, value: str) -> None:
    if not value.strip():
        raise Refusal(Problem("blank", "The value is empty. Enter one.", "value"))
    if is_too_large(name, value):
        message = f"The value is over the limit of {MAX_VARIABLE_BYTES // 1024} KB for a variable."
        raise Refusal(Problem("too_large", message, "value"))


def _release_waiting_jobs(secret: Secret) -> None:
    held = lifecycle.held_by(SecretsPolicy.name)
    owners_jobs = {"cost_owner__team": secret.team_id} if secret.team_id else {"user": secret.user_id}
    lifecycle.release(held.filter(**owners_jobs))
