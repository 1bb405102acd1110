"""In the job list, a sweep's newest job stands for all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q

from jobs.models import Job, JobQuerySet
from jobs.sweeps.models import Sweep
from jobs.sweeps.summary import Summary, summaries


@dataclass(frozen=True)
class ListRow:
    job: Job
    sweep: Sweep | None = None  # None: the row is the job itself
    summary: Summary | None = None


def folded(matching: JobQuerySet) -> JobQuerySet:
    """It costs a look into an index for each sweep's job that the page passes, and nothing for others."""
    newer = matching.filter(sweep=OuterRef("sweep"), pk__gt=OuterRef("pk"))
    return matching.filter(Q(sweep=None) | ~Exists(newer))


def rows_of(page: Sequence[Job], visible: JobQuerySet, filtered: JobQuerySet | None) -> list[ListRow]:
    """Where a filter finds only one job of a sweep, as a search for its id does, that job is shown."""
    sweep_ids = {job.sweep_id for job in page if job.sweep_id}
    if filtered is not None:
        matches = filtered.filter(sweep__in=sweep_ids).order_by().values("sweep").annotate(count=Count("pk"))
        sweep_ids = set(matches.filter(count__gt=1).values_list("sweep", flat=True))
    sweeps = Sweep.objects.only("name").in_bulk(sweep_ids)
    sums = summaries(visible.filter(sweep__in=sweep_ids))
    return [ListRow(job, sweeps.get(job.sweep_id), sums.get(job.sweep_id or 0)) for job in page]
