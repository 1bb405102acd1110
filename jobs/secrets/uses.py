"""Giving stored values to a job, and keeping them for as long as its output must be masked."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q

from gpuplatform.accounts.audit import audit
from jobs.models import Job
from jobs.policy.base import Plan
from jobs.secrets.models import Secret, SecretUse
from jobs.secrets.resolving import resolve
from jobs.spec.masking import stored_names
from jobs.states import ENDED, State

KEPT_AFTER_END = timedelta(days=1)


class SecretGone(Exception):
    """It was deleted after the policies ran. Nothing was sent."""


@transaction.atomic
def with_stored_secrets(plan: Plan, job: Job) -> Plan:
    """The plan with today's values, for one launch. They are masked from before the job has them."""
    if not plan.spec.stored:
        return plan
    values = _take(job, plan.spec.stored, plan.cost_owner.team_id if plan.cost_owner else None)
    if missing := [name for name in plan.spec.stored if name not in values]:
        raise SecretGone(f"The secret {missing[0]} was deleted just before the launch.")
    return replace(plan, spec=replace(plan.spec, secrets={**plan.spec.secrets, **values}))


def mask_adopted(job_id: int) -> None:
    """In a restored backup, a job can turn out to be running that has no record of its launch."""
    unrecorded = Q(secret_uses=None) | Q(request_id="", observed_at=None)
    job = Job.objects.filter(unrecorded, pk=job_id, state=State.PROVISIONING).first()
    if job and (names := stored_names(job.spec_text)):
        _take(job, names, job.home_team_id)


def _take(job: Job, names: Collection[str], team_id: int | None) -> dict[str, str]:
    """A job that is sent again with the same value is recorded once."""
    chosen = [secret.pk for secret in resolve(names, job.user_id, team_id).values()]
    # The lock makes a deletion or a replacement come wholly before this use, or after it.
    secrets = Secret.objects.filter(pk__in=chosen).order_by("pk").select_for_update(no_key=True)
    recorded = set(job.secret_uses.values_list("secret", "value"))
    for secret in secrets:
        if job.user_id:
            secret.used_by.add(job.user_id)
        if (secret.pk, secret.value) not in recorded:
            SecretUse.objects.create(job=job, secret=secret, value=secret.value)
            audit(job.user, "secret.use", str(secret), job=job.pk)
    return {secret.name: secret.value for secret in secrets}


def forget_values(now: datetime) -> None:
    """Or a deleted secret would live on with every job that used it."""
    of_ended = SecretUse.objects.filter(job__state__in=ENDED, job__ended_at__lt=now - KEPT_AFTER_END)
    finished = of_ended.exclude(job__log__complete=False).exclude(job__sought_until__gt=now)
    finished.filter(value__gt="").update(value=None)
