"""What to do about the jobs whose GPUs were idle most."""

from collections.abc import Iterator
from decimal import Decimal

from costs.reports.selection import Selection
from jobs.models import Job, Kind
from jobs.states import StopReason
from reaper import waste
from reaper.models import Watch
from reaper.rules.decision import Condition
from reaper.waste import Usage

_WHILE_RUNNING: dict[str, str] = {
    Condition.IDLE: "It is idle now: stop it, unless its owner still needs it.",
    Condition.HUNG: "It is probably hung now: read its log, and stop it if it is stuck.",
    Condition.PARTIAL: "Only some of its GPUs work: ask for fewer, or start a process on each.",
}


def idle_jobs(selection: Selection, limit: int) -> Iterator[tuple[int, Decimal | None, Decimal, str]]:
    """In the order of the spend page's idle GPUs."""
    uses = dict(waste.grouped(waste.selected(selection), "job", limit))
    conditions = dict(Watch.objects.running().filter(job__in=uses).values_list("job", "condition"))
    for job in Job.objects.filter(pk__in=uses).defer("spec_text").order_by("pk"):
        use = uses[job.pk]
        usd = None if use.unpriced_idle_gpu_seconds and not use.idle_usd else use.idle_usd
        yield job.pk, usd, use.idle_gpu_hours, _advice(job, use, conditions.get(job.pk, ""))


def _advice(job: Job, use: Usage, condition: str) -> str:
    if job.is_dev:
        return "It is a dev environment: stop it between sittings, or give it fewer GPUs."
    if job.is_replica:
        return "It is a replica or a pool's worker: keep fewer of them."
    if condition in _WHILE_RUNNING:
        return _WHILE_RUNNING[condition]
    # Only hung GPUs count as idle and as used at once.
    if use.used_gpu_seconds + use.idle_gpu_seconds / 2 > use.measured_gpu_seconds:
        return "It probably hung: put a timeout on its collectives, or set max_duration."
    if job.kind == Kind.CLUSTER:
        return "A cluster is billed between its commands too: launch it with --down, or run a managed job."
    if job.stop_reason == StopReason.IDLE:
        return "It was stopped as idle: make its command exit when the work is done."
    return "Move downloads and preprocessing to a job without GPUs, or ask for fewer."
