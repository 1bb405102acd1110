"""Reading a file of past jobs, with no database."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from costs.imports.reading import Options, read_history
from gpuplatform.core.problems import Refusal

NOW = datetime(2026, 12, 1, tzinfo=UTC)


def read(text, zone="UTC", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return read_history(data, Options(**options), ZoneInfo(zone), NOW)


def refused(text, **options):
    with pytest.raises(Refusal) as refusal:
        read(text, **options)
    return refusal.value.problems


def hours(row):
    return Decimal((row.end - row.start) // timedelta(seconds=1)) / 3600


def gpu_hours(history):
    return sum(row.machines.gpus * hours(row) for job in history.jobs for row in job.rows)


def usd(history):
    return sum(row.usd_per_hour * hours(row) for job in history.jobs for row in job.rows)
