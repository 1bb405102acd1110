from datetime import timedelta

import pytest
from django.utils import timezone

from costs.imports import undoing
from costs.imports.importing import import_jobs
from gpuplatform.core.problems import Refusal
from jobs.models import Job

HEADER = (
    "job_id,name,user,cost_owner,provider,instance_type,zone,spot,accelerator,gpus,start,end,usd_per_hour"
)
NOW = timezone.now().replace(microsecond=0)


def row(job_id="1", days_ago=3, hours=2, **cells):
    """It ends `days_ago`."""
    end = NOW - timedelta(days=days_ago)
    usual = {"name": "train", "user": "eng1", "cost_owner": "search/ranking", "gpus": 8, "usd_per_hour": 24}
    times = {"start": (end - timedelta(hours=hours)).isoformat(), "end": end.isoformat()}
    cells = {"job_id": job_id, **usual, **times, **cells}
    return ",".join(str(cells.get(name, "")) for name in HEADER.split(","))


def csv_of(*rows):
    return "\n".join([HEADER, *rows, ""]).encode()


def imported(*rows, **options):
    return import_jobs(csv_of(*rows), **options)


def problems_of(*rows, **options):
    with pytest.raises(Refusal) as refusal:
        imported(*rows, **options)
    return [(problem.line, problem.field, problem.message) for problem in refusal.value.problems]


def ids_of_jobs():
    return set(Job.objects.values_list("origin_key", flat=True))


def undo(import_id, by=None):
    undoing.undo(undoing.request_undo(import_id, by))
