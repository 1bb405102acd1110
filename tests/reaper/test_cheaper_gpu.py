"""Through the job's panel, from stored readings."""

import json
import re
from datetime import date
from decimal import Decimal
from html import unescape

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from costs.models import Commitment
from gpuplatform.accounts.orgfile.apply import apply_file
from jobs.models import Origin
from jobs.states import State
from reaper.readings import store
from reaper.waste import tally
from tests.support.catalog import load_catalogs
from tests.support.fake_backend import spec_text
from tests.support.gpus import START, at, points
from tests.support.organisation import make_attempt, make_job

PRICES = """\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,Price,SpotPrice,Region,AvailabilityZone
t4,T4,1,4,16,0.50,,us-east-1,use1-az1
l4,L4,1,4,16,1.00,0.30,us-east-1,use1-az1
a100,A100,1,12,85,2.00,,us-east-1,use1-az1
h100,H100,1,16,256,4.00,2.00,us-east-1,use1-az1
"""
SITES = """
clusters: [{name: hpc, infra: slurm/hpc, usd_per_gpu_hour: {H100: "4.00", A100: "3.00"}}]
providers: [aws, hpc]
datasets: [{name: clicks, replicas: {aws: "s3://data/clicks"}}]
"""
ON_HPC = {"provider": "hpc", "cluster": "hpc", "region": "hpc"}


@pytest.fixture(autouse=True)
def sites(org):
    load_catalogs(aws=PRICES)
    apply_file(SITES)


def ran(org, *nodes, hours=2, resources="", more="", attempt=None, **fields):
    """On an H100 for each node, at $4 each. A node is its GiB, or a script of them; None gives only use."""
    spec = spec_text(
        resources=f"{{accelerators: 'H100:1', {resources}}}", more=f"num_nodes: {len(nodes)}\n{more}"
    )
    job = make_job(
        org.engineer, org.ranking, **{"state": State.SUCCEEDED, **fields}, gpus=len(nodes), spec_text=spec
    )
    attempt = {"provider": "aws", "usd_per_hour": str(4 * len(nodes)), "nodes": len(nodes), **(attempt or {})}
    make_attempt(job, START, hours, **attempt)
    for node, script in enumerate(nodes):
        gib = dict(points(script, hours * 60))
        peaks = {
            second: {"0": gib[second] * 1024} if second in gib else {} for second, _ in points(0, hours * 60)
        }
        store.save(
            store.Frame(job.pk, f"node{node}", int(second), {"0": 90}, {}, None, peak, {"0": 81_559})
            for second, peak in peaks.items()
        )
    return job


def panel(client, job, **query):
    with time_machine.travel(at(100_000), tick=False):
        client.force_login(job.user)
        return client.get(f"/reaper/jobs/{job.pk}/panel/", query)


def advised(client, job):
    cheaper = panel(client, job).context["cheaper"]
    return cheaper and (cheaper.offer.placement.accelerator, cheaper.offer.site, cheaper.offer.usd_per_hour)


def memory_line(page):
    traces = json.loads(unescape(re.search(r'data-figure="([^"]*)"', page.text)[1]))["data"]
    return next((set(trace["y"]) for trace in traces if trace.get("name") == "Memory"), None)


def spike(gib, minute=70):
    return lambda m: gib if m == minute else 5


def test_the_panel_shows_the_peak_and_what_the_cheaper_gpu_saves(org, client):
    page = panel(client, ran(org, 5, spike(12)))
    text = " ".join(re.sub("<.*?>", "", page.text, flags=re.DOTALL).split())
    assert "Peak memory 12.0 of 80 GiB" in text
    assert "L4:1 on aws us-east-1 costs $2.00 an hour for 2 nodes, against $8.00" in text
    assert "less than 4.0 times as long" in text
    assert memory_line(page) == {5, 12}


@pytest.mark.parametrize(
    ("peak", "advice"),
    [(17.5, ("L4", "aws", 1)), (18, ("A100", "aws", 2)), (32, ("A100", "aws", 2)), (33, None)],
)
def test_one_minutes_peak_must_fit_with_headroom(org, client, peak, advice):
    assert advised(client, ran(org, spike(peak))) == advice


@pytest.mark.parametrize(
    ("nodes", "job"),
    [
        ([None], {}),
        ([0], {}),
        ([5, None], {}),
        ([5, lambda m: None if 40 < m < 60 else 5], {}),
        ([5], {"hours": 0.4}),
        ([5], {"state": State.FAILED}),
        ([5], {"attempt": {"usd_per_hour": None}}),
        ([5], {"attempt": {"usd_per_hour": "1.05"}}),
        ([5], {"attempt": {"gpus": Decimal("0.5")}}),
    ],
)
def test_in_doubt_there_is_no_advice(org, client, nodes, job):
    assert advised(client, ran(org, *nodes, **job)) is None


def test_memory_that_was_not_measured_is_not_shown_as_zero(org, client):
    page = panel(client, ran(org, None))
    assert ("Mean use" in page.text, "Peak memory" in page.text, memory_line(page)) == (True, False, None)


@pytest.mark.parametrize(
    ("job", "advice"),
    [
        ({"resources": "use_spot: true"}, ("L4", "aws", 1)),
        ({"resources": "use_spot: true", "attempt": {"spot": True}}, ("L4", "aws", Decimal("0.3"))),
        ({"attempt": {"accelerator": "V100"}}, ("T4", "aws", Decimal("0.5"))),
        ({"resources": "cpus: 8"}, ("A100", "aws", 2)),
        ({"resources": "cloud: hpc", "attempt": ON_HPC}, ("A100", "hpc", 3)),
        ({"attempt": ON_HPC}, ("L4", "aws", 1)),
        ({"attempt": ON_HPC, "origin": Origin.DISCOVERED}, ("A100", "hpc", 3)),
    ],
)
def test_it_compares_like_with_like_where_the_job_may_run(org, client, job, advice):
    assert advised(client, ran(org, 5, **job)) == advice


def test_a_job_is_not_sent_away_from_its_data(org, client):
    apply_file('clusters: [{name: hpc, infra: slurm/hpc, usd_per_gpu_hour: {A40: "0.10"}}]')
    assert advised(client, ran(org, 42 / 1.25)) == ("A40", "hpc", Decimal("0.1"))
    assert advised(client, ran(org, 42 / 1.25, more="file_mounts: {/data: s3://data/clicks}\n")) is None


def test_a_job_is_not_sent_away_from_gpus_that_are_paid_for(org, client):
    Commitment.objects.create(cluster="hpc", usd_per_month=1000, first_day=date(2026, 1, 1))
    assert advised(client, ran(org, 5, attempt=ON_HPC)) == ("A100", "hpc", 3)


def test_a_large_jobs_peak_comes_from_its_days_once_all_are_tallied(org, client, monkeypatch):
    monkeypatch.setattr("reaper.views.panels.MAX_GPU_HOURS_READ", 10)
    job = ran(org, spike(12, minute=1000), hours=30)
    tally()
    with CaptureQueriesContext(connection) as queries:
        page = panel(client, job)
    assert not any(re.search(r'readingblock"."(frames|memory)', query["sql"]) for query in queries)
    assert (memory_line(page), page.context["cheaper"].offer.placement.accelerator) == ({5, 12}, "L4")
    first_day = panel(client, job, day="2026-03-14").context
    assert (first_day["memory"].peak_gib, first_day["cheaper"]) == (5, None)

    store.save(
        [store.Frame(job.pk, "node0", int(at(1799.5).timestamp()), {"0": 90}, {}, None, {"0": 30_000})]
    )
    assert advised(client, job) is None
    tally()
    assert advised(client, job) == ("A100", "aws", 2)
