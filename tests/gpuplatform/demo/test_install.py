import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from costs import clock, ledger, periods
from costs.invoices.reconciling import reconcile
from costs.models import Commitment, Statement
from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.first_user import make_first_user
from gpuplatform.accounts.models import Organisation, Team, User
from gpuplatform.core import hooks
from gpuplatform.core.problems import Refusal
from gpuplatform.demo import install, schedule
from gpuplatform.demo.install import install_sample
from gpuplatform.demo.tasks import generate_readings
from gpuplatform.operations.management.commands import prepare
from jobs import lifecycle, submit
from jobs.catalog.models import Cloud, Machine
from jobs.catalog.prices import sync
from jobs.catalog.prices.load import store_machines
from jobs.catalog.prices.rows import CatalogRow
from jobs.catalog.rates import offer_at
from jobs.catalog.sites import provider_names, set_providers
from jobs.kueue.models import KubernetesAccess, Workload
from jobs.kueue.workloads.watch import read_all
from jobs.models import Job, Origin
from jobs.states import State, StopReason
from reaper.models import IdleStop, Watch
from tests.costs.support import assert_totals_match_entries
from tests.support.needs import ROOT
from tests.support.organisation import make_job


@pytest.fixture
def prepare_demo(db, monkeypatch):
    monkeypatch.setattr(prepare, "redis_fault", lambda: None)
    monkeypatch.setattr(prepare, "call_command", lambda *args, **options: None)

    def run():
        call_command("prepare", "--demo", stdout=(output := StringIO()))
        return output.getvalue()

    return run


@pytest.mark.slow
def test_the_sample_fills_every_page_and_behaves_like_real_data(prepare_demo, client, settings):
    output = prepare_demo()
    assert re.findall(r"step \d+ of \d+: (.+) \.\.\.", output) == [name for name, _ in install.STEPS]
    password = re.search(r"eng1 \(engineer\).* password (\w+)", output)[1]
    users = User.objects.in_bulk(field_name="username")
    assert all(users[name].check_password(password) for name in ("eng1", "lead1", "fin1"))
    assert not users["admin"].check_password(password)

    jobs = Job.objects.count()
    assert jobs > 900
    assert not Job.objects.exclude(origin=Origin.SAMPLE, backend="").exists()
    assert all(totals.total(Selection())), "unpriced, unattributed, estimated, spot and charges all show"
    assert_totals_match_entries()
    aws, _ = reconcile(periods.previous_month(clock.today()))
    assert {"price", "disks_and_network", "after_end", "unknown_machines"} <= aws.parts.keys()
    lines = Statement.objects.latest("month").lines
    assert lines.filter(kind="unused_commitment").exclude(gl_code="").exists()
    assert totals.total(Selection(kind="adjustment")).usd == -250
    assert {"idle", "busy", "partial", "hung"} <= set(Watch.objects.values_list("condition", flat=True))
    assert {stop.evidence["condition"] for stop in IdleStop.objects.all()} == {"idle"}
    assert users["lead1"].inbox.filter(notification__kind="digest.weekly").exists()

    client.force_login(users["admin"])
    for url_name in [link.url_name for app in hooks.installed() for link in app.links]:
        if url_name != "api-docs":  # Swagger UI's page has no shell.
            assert "Sample data" in client.get(reverse(url_name)).text, url_name
    assert "Sweep of 6" in client.get("/jobs/?q=lr-search").text
    assert "too few GPUs are free" in client.get("/queues/").text

    for username in ("eng1", "admin"):
        example = submit.preview((ROOT / "examples/hello.yaml").read_text(), users[username])
        assert example.result.plan.options[0].offer.site == "local"

    running = Job.objects.filter(state=State.RUNNING, site="onprem").first()
    lifecycle.request_stop(running, StopReason.USER, by=users["admin"])
    ledger.post_due()
    read_all()
    generate_readings()
    assert KubernetesAccess.objects.get().error == ""
    assert running.state == State.CANCELLED
    assert not running.entries.filter(running=True).exists()
    assert not Workload.objects.filter(job=running).exists()

    settings.PRICE_SOURCE = "/a/folder"
    assert not sync.is_scheduled()
    assert prepare_demo() == ""
    assert Job.objects.count() == jobs


@pytest.mark.parametrize(
    ("add", "named"),
    [
        (lambda: make_job(None, None), "jobs"),
        (lambda: User.objects.create_user("eng7"), "users"),
        (lambda: Team.objects.create(name="search"), "teams"),
    ],
)
def test_real_data_is_refused_and_left_alone(prepare_demo, add, named):
    make_first_user("a password")
    add()
    with pytest.raises(CommandError, match=f"this one holds {named}\\."):
        prepare_demo()
    assert not Organisation.current().is_sample
    assert not User.objects.filter(username="fin1").exists()


def test_real_data_gets_no_banner(org, client):
    with pytest.raises(Refusal):
        install_sample(print)
    client.force_login(org.admin)
    assert "Sample data" not in client.get("/jobs/").text


@pytest.fixture
def without_history(monkeypatch):
    monkeypatch.setattr(install, "STEPS", [step for step in install.STEPS if step[0] in ("prices", "queues")])


@pytest.mark.parametrize("connected_later", [False, True])
def test_a_real_skypilot_server_gets_no_made_up_prices_or_providers(
    prepare_demo, without_history, settings, connected_later
):
    machine = schedule.cloud("aws", "p5.48xlarge")
    if connected_later:
        prepare_demo()
        assert offer_at(machine).usd_per_hour == 55
    settings.SKYPILOT_API_SERVER_ENDPOINT, settings.PRICE_SOURCE = settings.PUBLIC_URL, "/a/folder"
    assert "withdrawn: onprem, aws, gcp, lambda." in prepare_demo()
    assert (provider_names(), offer_at(machine).usd_per_hour) == (["local"], None)
    assert sync.is_scheduled()
    assert [(cloud.discount_percent, cloud.usd_per_hour) for cloud in Cloud.objects.all()] == [(0, {})] * 2

    set_providers(["aws"])
    assert (prepare_demo(), provider_names()) == ("", ["aws"])


def test_the_made_up_commitment_ends_when_skypilot_is_connected(prepare_demo, without_history, settings):
    prepare_demo()
    Commitment.objects.create(cluster="onprem", usd_per_month=1, first_day=clock.today())
    settings.SKYPILOT_API_SERVER_ENDPOINT = settings.PUBLIC_URL
    prepare_demo()
    assert Commitment.objects.get().last_day == clock.today()


def test_real_prices_that_replaced_the_made_up_ones_stay(prepare_demo, without_history, settings):
    prepare_demo()
    store_machines(
        "aws", [CatalogRow("us-east-1", "", "g6.xlarge", "L4", Decimal(1), 4, 16, Decimal(1), None)]
    )
    settings.SKYPILOT_API_SERVER_ENDPOINT = settings.PUBLIC_URL
    prepare_demo()
    assert (provider_names(), Machine.objects.get().cloud) == (["local", "aws"], "aws")


def test_the_work_is_repeatable_in_the_past_and_quieter_at_weekends():
    now = datetime(2026, 3, 1, 0, 10, tzinfo=UTC)
    runs = schedule.runs(now)
    assert runs == schedule.runs(now)
    assert now - runs[0].created_at > timedelta(days=89)
    assert all(attempt.start < (attempt.end or now) <= now for run in runs for attempt in run.attempts)
    assert sum(run.created_at.weekday() >= 5 for run in runs) < len(runs) / 7
