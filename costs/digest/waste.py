"""The jobs that wasted most: by idle GPUs, or by failing."""

from decimal import Decimal
from typing import NamedTuple

from costs.reports import records, totals
from costs.reports.selection import Selection
from gpuplatform.core import hooks
from gpuplatform.core.money import dollars
from gpuplatform.web.templatetags.ui import hours
from jobs.models import Job
from jobs.states import State

MOST_JOBS = 5
FAILED_ADVICE = "Read its log, try the fix on a small run, and save checkpoints."


class Waste(NamedTuple):
    job_id: int
    usd: Decimal | None  # None: unpriced
    gpu_hours: Decimal
    text: str

    @property
    def size(self) -> tuple[Decimal, Decimal]:
        return self.usd or Decimal(0), self.gpu_hours

    @property
    def is_worth_telling(self) -> bool:
        return (self.gpu_hours if self.usd is None else self.usd) >= 1


def most_wasteful(week: Selection) -> list[tuple[Job, Waste]]:
    """A job that was idle and failed too is listed once, with the larger waste."""
    ranked = sorted([*_idle(week), *_failed(week)], key=lambda waste: waste.size, reverse=True)
    worst: dict[int, Waste] = {}
    for waste in ranked:
        if waste.is_worth_telling and len(worst) < MOST_JOBS:
            worst.setdefault(waste.job_id, waste)
    jobs = Job.objects.defer("spec_text").in_bulk(worst)
    return [(jobs[pk], waste) for pk, waste in worst.items() if pk in jobs]


def _idle(week: Selection) -> list[Waste]:
    found = []
    for idle_jobs in (each for app in hooks.installed() for each in app.idle_jobs):
        for job_id, usd, gpu_hours, advice in idle_jobs(week, MOST_JOBS):
            text = f"{_amount(usd)} went to {hours(gpu_hours)} idle GPU-hours. {advice}"
            found.append(Waste(job_id, usd, gpu_hours, text))
    return found


def _failed(week: Selection) -> list[Waste]:
    # By job, since a job with several cost owners has a cost record for each.
    failed = week.but(state=State.FAILED, corrections=False)
    job_ids = dict.fromkeys(record.job_id for record in records.listed(failed, "cost", MOST_JOBS * 2))
    found = []
    for job_id in job_ids:
        spend = totals.total(failed.but(job=job_id))
        text = f"{_amount(spend.known_usd)} went to a run that failed. {FAILED_ADVICE}"
        found.append(Waste(job_id, spend.known_usd, spend.gpu_hours, text))
    return found


def _amount(usd: Decimal | None) -> str:
    return "An unknown amount" if usd is None else dollars(usd)
