"""An exporter or driver that breaks can read zero for a whole cluster, which no one job's readings show."""

from collections import defaultdict
from collections.abc import Iterable

from reaper.rules.decision import Assessment


def braked_sites(assessments: Iterable[tuple[str, Assessment]], least_jobs: int) -> dict[str, str]:
    """The sites where most of the jobs that report read zero on every GPU, each with a sentence."""
    zeros: dict[str, list[bool]] = defaultdict(list)
    for site, assessment in assessments:
        if assessment.gpus:
            zeros[site].append(all(gpu.latest == 0 for gpu in assessment.gpus))
    return {
        site: f"{sum(jobs)} of the {len(jobs)} measured jobs on {site} read zero at once, which may be "
        "a fault in the metrics. No job there is warned or stopped until that ends."
        for site, jobs in zeros.items()
        if sum(jobs) >= least_jobs and sum(jobs) > len(jobs) / 2
    }
