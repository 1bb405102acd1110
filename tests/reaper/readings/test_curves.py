"""A large job's panel is drawn from its curves and daily sums."""

import json
import re
from html import unescape

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reaper.models import UsageCurve
from reaper.waste import tally
from tests.support.gpus import at, gpu_job


@pytest.fixture
def large_job(org, client):
    """16 GPUs for 30 hours, of which one is idle. Nothing reports from the tenth hour to the twelfth."""

    def level(percent):
        return lambda m: None if 600 < m < 720 else percent

    with time_machine.travel(at(1800), tick=False):
        job = gpu_job(org, level(0), *[level(80)] * 15, minutes=1800)
        tally()
        client.force_login(org.engineer)
        yield job


def panel_of(client, job, **query):
    page = client.get(f"/reaper/jobs/{job.pk}/panel/", query)
    traces = json.loads(unescape(re.search(r'data-figure="([^"]*)"', page.text)[1]))["data"]
    return page.context["use"], {line["name"]: set(line["y"]) for line in traces[2:]}


@pytest.mark.parametrize("days", [1.25, 10])
def test_it_loads_no_readings_and_shows_the_spread_the_gap_and_the_sums(client, org, large_job, days):
    with time_machine.travel(at(days * 1440), tick=False), CaptureQueriesContext(connection) as queries:
        client.force_login(org.engineer)
        use, lines = panel_of(client, large_job)
    assert not any("reaper_readingblock" in query["sql"] for query in queries)
    assert lines == {"Least used GPU": {0, None}, "Mean of all GPUs": {75, None}, "Most used GPU": {80, None}}
    assert (round(use.mean), use.idle_usd) == (75, 84)


def test_one_day_shows_each_gpu(client, large_job):
    use, lines = panel_of(client, large_job, day="2026-03-15")
    assert (len(lines), lines["GPU 0"], use.idle_usd) == (16, {0}, 45)
    assert panel_of(client, large_job, day="9999-12-31")[1] == lines
    assert len(panel_of(client, large_job, day="soon")[1]) == 3


def test_days_that_were_tallied_without_curves_show_their_means(client, large_job):
    UsageCurve.objects.all().delete()
    assert panel_of(client, large_job)[1] == {"Mean of all GPUs": {75}}
