import csv
import io
from datetime import datetime
from decimal import Decimal

from django.db.models import Sum
from django.utils import timezone

from costs import ledger
from costs.finance import retention
from costs.models import TOTAL_KEY, DailyTotal, Entry, MonthlyTotal, RetentionNotice
from gpuplatform.accounts.models import Organisation
from jobs.states import State
from tests.support.organisation import api_as, make_attempt, make_job


def at(text):
    return datetime.fromisoformat(f"{text}+00:00")


def set_zone(name):
    Organisation.objects.update_or_create(id=1, defaults={"timezone": name})


def billed(user, cost_owner, start, hours, rate="3.00", state=State.SUCCEEDED, name="train", **attempt):
    """An ended job of one attempt, posted."""
    job = make_job(user, cost_owner, state, name=name)
    make_attempt(job, at(start), hours, rate, **attempt)
    ledger.post([job.pk])
    return job


def revise(job, **changes):
    job.attempts.update(needs_posting=True, **changes)


def purge_after_notice():
    """As if finance had been told of the unsettled jobs a week ago."""
    retention.announce_unsettled(timezone.now())
    RetentionNotice.objects.update(at=timezone.now() - retention.NOTICE)
    return retention.purge()


def get(user, route, /, **query):
    response = api_as(user).get(f"/api/v1/costs/{route}/", query)
    assert response.status_code == 200, response.content
    return b"".join(response.streaming_content) if response.streaming else response.json()


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def exported(user, layout="records", /, **query):
    return rows_of(get(user, "export", layout=layout, **query))


def column_sum(rows, name):
    return sum((Decimal(row[name] or 0) for row in rows), Decimal(0))


def assert_totals_match_entries():
    def sums(model, key=TOTAL_KEY):
        rows = model.objects.values_list(*key).annotate(
            *map(Sum, ("seconds", "gpu_hours", "usd", "saved_usd"))
        )
        return {row for row in rows if any(row[-4:])}

    by_month = ["day__month_start", "usage_day__month_start", *TOTAL_KEY[2:]]
    for model, expected in ((DailyTotal, sums(Entry)), (MonthlyTotal, sums(Entry, by_month))):
        assert sums(model) == expected
        assert model.objects.count() == len(expected)
