"""Last month's bills of the sample's clouds, loaded and left for finance to book."""

import csv
import json
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from costs import clock, periods
from costs.invoices.files import REQUIRED
from costs.invoices.loading import load
from costs.invoices.vocabulary import MACHINE_TAG
from gpuplatform.accounts.models import Organisation, User
from jobs.models import Attempt, Job
from jobs.spec.labels import encode_label
from jobs.spec.model import COST_OWNER_LABEL

HOUR = timedelta(hours=1)
# Each cloud's name on its bill, and its price as a share of ours.
CLOUDS = {"aws": ("AWS", Decimal("0.94")), "gcp": ("Google Cloud", Decimal("1.02"))}
COLUMNS = [*REQUIRED, "Tags", "ConsumedUnit", "ConsumedQuantity"]
Row = dict[str, object]


def add_invoices() -> None:
    month = periods.previous_month(clock.today())
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{cloud}-{month:%Y-%m}.csv") for cloud in CLOUDS]
        for path, (cloud, (name, _)) in zip(paths, CLOUDS.items(), strict=True):
            shared = {"ProviderName": name, "BillingCurrency": "USD", "BillingPeriodStart": month}
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, COLUMNS)
                writer.writeheader()
                writer.writerows(shared | row for row in _rows(cloud, month))
        load([(path.name, path) for path in paths], by=User.objects.get(username="fin1"))


def _rows(cloud: str, month: date) -> Iterator[Row]:
    zone, share = Organisation.current().zone, CLOUDS[cloud][1]
    first, last = periods.midnight(month, zone), periods.midnight(periods.next_month(month), zone)
    attempts = Attempt.objects.filter(provider=cloud, started_at__lt=last).exclude(ended_at__lte=first)
    jobs: dict[int, Job] = {}
    for number, attempt in enumerate(attempts.select_related("job__cost_owner")):
        job = jobs.setdefault(attempt.job_id, attempt.job)
        job.name_on_cloud = job.name_on_cloud or f"{job.name}-{job.pk}-5a3e01c7"
        tags = _tags(job.cost_owner.name if job.cost_owner else "", job.name_on_cloud)
        rate = (attempt.usd_per_hour or 0) * share
        start, end = max(attempt.started_at, first), min(attempt.ended_at or last, last)
        yield _machine(start, end, rate, tags)
        yield _row(start, end, rate / 20, tags) | {"ConsumedUnit": "GB-Months"}
        if number % 60 == 20 and end == job.ended_at and end + 9 * HOUR < last:  # Its teardown failed.
            yield _machine(end, end + 9 * HOUR, rate, tags)
    Job.objects.bulk_update(jobs.values(), ["name_on_cloud"])

    forgotten = _tags("vision/detection", "scratch-9d41b2e0")
    yield _machine(first + 200 * HOUR, first + 262 * HOUR, Decimal("4.60") * share, forgotten)
    yield _row(first, last, Decimal(1840) * share, "") | {"ConsumedUnit": "GB-Months"}
    yield _row(first, last, Decimal(-250), "") | {"ChargeCategory": "Credit"}


def _tags(cost_owner: str, machine: str) -> str:
    return json.dumps({COST_OWNER_LABEL: cost_owner and encode_label(cost_owner), MACHINE_TAG: machine})


def _machine(start: datetime, end: datetime, rate: Decimal, tags: str) -> Row:
    hours = Decimal(f"{(end - start) / HOUR:.9f}")
    return _row(start, end, rate * hours, tags) | {"ConsumedUnit": "Hours", "ConsumedQuantity": hours}


def _row(start: datetime, end: datetime, usd: Decimal, tags: str) -> Row:
    return {
        "ChargePeriodStart": start.isoformat(),
        "ChargePeriodEnd": end.isoformat(),
        "ChargeCategory": "Usage",
        "BilledCost": usd,
        "EffectiveCost": usd,
        "Tags": tags,
    }
