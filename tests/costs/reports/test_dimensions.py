"""One declaration is all that a new grouping or column takes."""

import pytest

from costs import ledger
from costs.reports import columns, dimensions, totals
from costs.reports.columns import RecordColumn
from costs.reports.dimensions import Dimension
from costs.reports.selection import Selection
from tests.costs.support import billed, exported, get


def test_a_dimension_that_the_totals_lack_still_adds_up_after_retention(org, monkeypatch):
    monkeypatch.setitem(dimensions.DIMENSIONS, "region", Dimension("region", "Region", "attempt__region"))
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 1, region="us-east-1")
    billed(org.engineer, org.ranking, "2026-01-01T00:00", 2, region="")
    ledger.forget([billed(org.engineer, org.ranking, "2026-01-01T00:00", 4).pk])
    assert {key: spend.usd for key, spend in totals.breakdown(Selection(), "team", "region").items()} == {
        ("search", "us-east-1"): 3,
        ("search", "none"): 6,
        ("search", "(expired)"): 12,
    }


@pytest.fixture
def _priority_column():
    columns.RECORD_COLUMNS.append(RecordColumn("priority", "job.priority"))
    yield
    columns.RECORD_COLUMNS.pop()


@pytest.mark.usefixtures("_priority_column")
def test_a_column_reaches_the_api_and_the_export(org):
    job = billed(org.engineer, org.ranking, "2026-01-01T00:00", 1)
    assert get(org.lead, "records")["results"][0]["priority"] == job.priority
    assert exported(org.lead)[0]["priority"] == job.priority
