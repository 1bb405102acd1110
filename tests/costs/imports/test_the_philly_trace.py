"""82,247 real jobs, against sums in whole seconds that share no code with the ledger."""

import calendar
import csv
import time
from collections import Counter
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import call_command

from costs.reports import totals
from costs.reports.selection import Selection
from gpuplatform.accounts.changes.tier import change_tier
from tests.costs.support import get
from tests.support.needs import shared_data

DAY = 86400


def shifted_trace():
    """Start, end, GPUs and team, moved by whole weeks to end about a month ago."""
    with shared_data("traces", "philly_jobs.csv").open() as file:
        jobs = [
            (start, start + int(float(row["duration"])), int(row["num_gpus"]), row["cluster"])
            for row in csv.DictReader(file)
            for start in [calendar.timegm(time.strptime(row["timestamp"], "%Y-%m-%d %H:%M:%S"))]
        ]
    shift = (int(time.time()) - 30 * DAY - max(end for _, end, *_ in jobs)) // (7 * DAY) * 7 * DAY
    return [(start + shift, end + shift, gpus, team) for start, end, gpus, team in jobs]


def by_month(start, end):
    while start < end:
        year, month = time.gmtime(start)[:2]
        until = min(end, calendar.timegm((year + month // 12, month % 12 + 1, 1, 0, 0, 0)))
        yield f"{year}-{month:02}", until - start
        start = until


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@pytest.mark.slow
def test_it_imports_to_its_gpu_hours_in_each_team_and_month(org, tmp_path):
    change_tier("scale", None)
    jobs, path, output = shifted_trace(), tmp_path / "philly.csv", StringIO()
    # At $3.60 a GPU-hour a GPU-second is a tenth of a cent, so dollars must agree exactly.
    rows = [
        f"{number},{team},{gpus},{iso(start)},{iso(end)},{gpus * Decimal('3.60')}"
        for number, (start, end, gpus, team) in enumerate(jobs)
    ]
    path.write_text("\n".join(["job_id,cost_owner,gpus,start,end,usd_per_hour", *rows]))
    call_command("import_jobs", path, stdout=output)
    assert output.getvalue().startswith("Imported 82,247 jobs (82,247 rows): 978,078.47 GPU-hours")

    gpu_seconds, parts = Counter(), Counter()
    for start, end, gpus, team in jobs:
        for month, seconds in by_month(start, end):
            gpu_seconds[team, month] += gpus * seconds
            parts[team, month] += 1
    assert sum(len(list(by_month(start, end))) > 1 for start, end, *_ in jobs) > 100

    found = totals.breakdown(Selection(), "team", "month")
    assert {key: spend.usd * 1000 for key, spend in found.items()} == gpu_seconds
    for key, spend in found.items():  # each job's GPU-hours are rounded to a millionth
        assert abs(spend.gpu_hours - Decimal(gpu_seconds[key]) / 3600) <= parts[key] * Decimal("1e-6")

    dates = {"from": iso(min(jobs)[0])[:10], "to": iso(time.time())[:10]}
    summary = get(org.finance, "summary", group_by="team", **dates)
    assert (len(summary["rows"]), round(Decimal(summary["gpu_hours"]), 2)) == (15, Decimal("978078.47"))
