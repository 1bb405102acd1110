"""A small organisation with someone in every role."""

from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
from rest_framework.test import APIClient

from gpuplatform.accounts.models import CostOwner, Membership, Role, Team, User
from jobs.catalog.models import Cluster
from jobs.models import Attempt, Job
from jobs.states import State

PASSWORD = "correct horse battery"


def make_user(username, role=Role.ENGINEER, team=None, is_lead=False):
    user = User.objects.create_user(username, f"{username}@example.com", PASSWORD, role=role)
    if team:
        Membership.objects.create(user=user, team=team, is_lead=is_lead)
    return user


def make_organisation():
    search, vision = Team.objects.create(name="search"), Team.objects.create(name="vision")
    local = Cluster.objects.create(name="local")
    local.gpu_types.create(accelerator="H100", usd_per_gpu_hour=Decimal("3.00"))
    return SimpleNamespace(
        search=search,
        vision=vision,
        ranking=CostOwner.objects.create(name="search/ranking", team=search),
        detection=CostOwner.objects.create(name="vision/detection", team=vision),
        engineer=make_user("eng1", team=search),
        teammate=make_user("eng2", team=search),
        lead=make_user("lead1", team=search, is_lead=True),
        other_engineer=make_user("eng3", team=vision),
        other_lead=make_user("lead2", team=vision, is_lead=True),
        finance=make_user("fin1", Role.FINANCE),
        admin=make_user("admin1", Role.ADMIN),
        local=local,
    )


@pytest.fixture(autouse=True)
def platform_home(settings, tmp_path_factory):
    settings.GPUPLATFORM_HOME = tmp_path_factory.mktemp("home")


@pytest.fixture
def org(db):
    return make_organisation()


def api_as(user):
    client = APIClient()
    client.force_authenticate(user)
    return client


def make_job(user, cost_owner, state=State.RUNNING, **fields):
    """A job as it stands in the database, with no backend behind it."""
    fields = {"name": "train", "accelerator": "H100", "gpus": 1, **fields}
    return Job.objects.create(
        user=user,
        username=user.username if user else "",
        cost_owner=cost_owner,
        team=cost_owner.team if cost_owner else None,
        state=state,
        **fields,
    )


def make_task(job, name, cost_owner, **fields):
    fields = {"state": job.state, "owner_is_known": True, "team": cost_owner and cost_owner.team, **fields}
    return job.tasks.create(position=job.tasks.count(), name=name, cost_owner=cost_owner, **fields)


def make_attempt(job, started_at, hours=None, usd_per_hour="3.00", **fields):
    """Still running without `hours`; unpriced with `usd_per_hour=None`."""
    fields = {"provider": "local", "accelerator": job.accelerator, "gpus": job.gpus, **fields}
    if hours is not None:
        fields["ended_at"] = started_at + timedelta(hours=hours)
    attempt = Attempt.objects.create(
        job=job,
        number=job.attempts.count() + 1,
        started_at=started_at,
        usd_per_hour=usd_per_hour and Decimal(usd_per_hour),
        **fields,
    )
    job.started_at = job.started_at or started_at
    job.ended_at = None if job.is_live else attempt.ended_at
    job.save()
    attempt.refresh_from_db()
    return attempt
