"""Find the jobs behind the bill's `skypilot-cluster-name` tags."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from django.db.models import F, OuterRef, Subquery, Sum

from costs import periods
from costs.accrual import ZERO
from costs.models import Entry
from jobs.backends.cloud_names import shortened
from jobs.models import Job, Kind, Task
from jobs.moving.models import Move

# SkyPilot's limits on a name, where ours can reach them. It ends with a dash and a hash of the user.
_MAX_LENGTH = {"gcp": 35, "azure": 42, "nebius": 50}
_USER_SUFFIX_LENGTH, _MAX_TASK_NAME_LENGTH = 9, 25


@dataclass
class Use:
    """What the month's ledger holds for a job or a task, and one cost owner."""

    job_id: int
    owner_id: int | None
    ended_at: datetime | None  # of the job
    usd: Decimal = ZERO
    hours: Decimal = ZERO  # of all nodes
    is_named: bool = False  # An imported job, for one, cannot be found on a bill.
    machine: str = ""  # its name on the bill, if it is there


class _Row(NamedTuple):
    job_id: int
    owner_id: int | None
    ended_at: datetime | None
    kind: str
    remote_name: str
    remote_id: str
    name_on_cloud: str
    task_remote_name: str | None
    task_name_on_cloud: str | None
    move_id: int | None  # if the machines were those of a launch that the job gave up
    usd: Decimal
    node_seconds: int


def _stem(row: _Row, provider: str) -> str:
    """SkyPilot forgets a job's name on the cloud at its end, and has another for each cloud that it tried."""
    if row.task_remote_name:
        cluster = row.task_remote_name
    elif row.kind == Kind.MANAGED and row.remote_id:
        cluster = f"{shortened(row.remote_name, _MAX_TASK_NAME_LENGTH)}-{row.remote_id}"
    elif row.name_on_cloud:
        return ""  # Another user may have a cluster of the same name.
    else:
        cluster = row.remote_name
    return shortened(cluster, _MAX_LENGTH.get(provider, 248) - _USER_SUFFIX_LENGTH)


def uses(provider: str, month: date, machines: Collection[str]) -> list[Use]:
    """With one of nothing for each machine whose job cost nothing there in this month."""
    entries = Entry.objects.filter(
        provider=provider, day__gte=month, usage_day__range=(month, periods.month_end(month))
    )
    moves = Move.objects.filter(job=OuterRef("job"), last_attempt__gte=OuterRef("attempt__number"))
    rows = (
        entries.annotate(move=Subquery(moves.values("pk")[:1]))
        .values_list(
            "job",
            "cost_owner",
            "job__ended_at",
            "job__kind",
            "job__remote_name",
            "job__remote_id",
            "job__name_on_cloud",
            "attempt__task__remote_name",
            "attempt__task__name_on_cloud",
            "move",
        )
        .annotate(Sum("usd"), node_seconds=Sum(F("seconds") * F("attempt__nodes"), default=0))
    )
    by_stem = {machine.rpartition("-")[0]: machine for machine in machines}
    found = []
    for row in map(_Row._make, rows):
        if not (row.usd or row.node_seconds):
            continue
        if row.move_id:
            move = Move.objects.get(pk=row.move_id)
            row = row._replace(remote_name=move.remote_name, remote_id=move.remote_id, name_on_cloud="")
        name = row.name_on_cloud if row.task_name_on_cloud is None else row.task_name_on_cloud
        stem = _stem(row, provider)
        machine = name if name in machines else by_stem.get(stem, "") if stem else ""
        hours = Decimal(row.node_seconds) / 3600
        found.append(Use(row.job_id, row.owner_id, row.ended_at, row.usd, hours, bool(name or stem), machine))
    return found + _of_other_months(set(machines) - {use.machine for use in found})


def _of_other_months(machines: set[str]) -> list[Use]:
    """The latest job of each name."""
    jobs = Job.objects.filter(name_on_cloud__in=machines, tasks=None).order_by("pk")
    tasks = Task.objects.filter(name_on_cloud__in=machines).order_by("job_id")
    rows = [
        *jobs.values_list("name_on_cloud", "pk", "cost_owner", "ended_at"),
        *tasks.values_list("name_on_cloud", "job", "cost_owner", "job__ended_at"),
    ]
    latest = {name: Use(job, owner, end, is_named=True, machine=name) for name, job, owner, end in rows}
    return list(latest.values())


def by_machine(found: list[Use]) -> dict[str, list[Use]]:
    grouped = defaultdict(list)
    for use in found:
        if use.machine:
            grouped[use.machine].append(use)
    return dict(grouped)
