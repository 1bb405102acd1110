"""Fill an empty installation with the sample, once."""

import secrets
from collections.abc import Callable
from pathlib import Path

import yaml
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import connection, transaction

from costs import clock
from costs.budgets.models import Budget
from costs.digest import sending
from costs.models import Charge, Commitment, DailyTotal, Statement
from gpuplatform.accounts.changes.first_user import FIRST_COST_OWNER, FIRST_TEAM, FIRST_USER
from gpuplatform.accounts.models import CostOwner, Membership, Organisation, Team, User
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.demo.history import add_jobs
from gpuplatform.demo.invoices import add_invoices
from gpuplatform.demo.ledger import add_costs
from gpuplatform.demo.prices import MACHINES, add_prices, remove_prices
from gpuplatform.demo.queues import CLUSTER, add_workloads, sample_clusters
from gpuplatform.demo.secrets import add_secrets
from gpuplatform.demo.sweeps import add_sweep
from gpuplatform.demo.templates import add_templates
from gpuplatform.demo.utilisation import add_sample_utilisation
from gpuplatform.notifications.models import Channel
from jobs.catalog.models import Cloud, Cluster, Dataset, Machine, Provider
from jobs.catalog.placement import LOCAL
from jobs.catalog.sites import provider_names, set_providers
from jobs.models import Job

ORGANISATION = Path(__file__).with_name("organisation.yaml")
SIGN_INS = {"eng1": "engineer", "lead1": "team lead", "fin1": "finance"}
STEPS: list[tuple[str, Callable[[], None]]] = [
    ("prices", add_prices),
    ("jobs", add_jobs),
    ("a sweep", add_sweep),
    ("templates", add_templates),
    ("queues", add_workloads),
    ("costs and budgets", add_costs),
    ("invoices", add_invoices),
    ("GPU readings", add_sample_utilisation),
]


@transaction.atomic
def install_sample(say: Callable[[str], None]) -> str | None:
    """The password of the sample's users, or None if the sample is there already."""
    if Organisation.current().is_sample:
        return None
    if found := _real_data():
        message = (
            f"--demo is for an empty installation, and this one holds {', '.join(found)}. "
            "Nothing was changed. Leave --demo out, or give the sample a home of its own: "
            "set GPUPLATFORM_HOME to a new folder, with no DATABASE_URL."
        )
        raise Refusal(Problem("real_data", message), 409)
    Organisation.objects.update(is_sample=True)
    apply_file(ORGANISATION.read_text(), source="the sample")
    password = secrets.token_hex(10)
    User.objects.exclude(username=FIRST_USER).update(password=make_password(password))
    for admin in User.objects.filter(username=FIRST_USER):  # so that the example specs run as they are
        Membership.objects.create(user=admin, team=Team.objects.get(name="search"))
    set_providers([LOCAL, CLUSTER, *MACHINES])
    add_secrets()
    for number, (name, step) in enumerate(STEPS, start=1):
        say(f"Generating the sample, step {number} of {len(STEPS)}: {name} ...")
        step()
    sending.send_due()
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    return password


def withdraw_made_up_sites() -> list[str]:
    """A real SkyPilot server must neither rent machines nor have its jobs priced at made-up prices."""
    if not (settings.SKYPILOT_API_SERVER_ENDPOINT and Organisation.current().is_sample):
        return []
    sites = [name for name in sample_clusters() if name in provider_names()]
    Commitment.objects.filter(cluster__in=sites, last_day=None).update(last_day=clock.today())
    sites += remove_prices()
    Provider.objects.filter(name__in=sites).delete()
    if sites:
        for agreed in yaml.safe_load(ORGANISATION.read_text())["clouds"]:
            Cloud.objects.filter(**agreed).update(discount_percent=0, usd_per_hour={})
    return sites


def _real_data() -> list[str]:
    """What the first start makes by itself does not count."""
    rows = {
        "jobs": Job.objects.all(),
        "costs": DailyTotal.objects.all(),
        "charges": Charge.objects.all(),
        "closed months": Statement.objects.all(),
        "users": User.objects.exclude(username=FIRST_USER),
        "teams": Team.objects.exclude(name=FIRST_TEAM),
        "cost owners": CostOwner.objects.exclude(name=FIRST_COST_OWNER),
        "clusters": Cluster.objects.exclude(name=LOCAL),
        "clouds": Cloud.objects.all(),
        "providers": Provider.objects.exclude(name=LOCAL),
        "prices": Machine.objects.all(),
        "budgets": Budget.objects.all(),
        "webhooks": Channel.objects.all(),
        "datasets": Dataset.objects.all(),
    }
    return [name for name, found in rows.items() if found.exists()]
