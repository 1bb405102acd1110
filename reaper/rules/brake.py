"""An exporter or driver that breaks can read zero for a whole cluster, which no one job's readings show."""

from collections import defaultdict
from collections.abc import Iterable

from reaper.rules.decision import Assessment
from reaper.rules.summary import GpuSummary

# Percent of the limit. With a model loaded and nothing to do, a small GPU such as a T4 comes near this.
IDLE_POWER = 40


def braked_sites(assessments: Iterable[tuple[str, Assessment]], least_jobs: int) -> dict[str, str]:
    """The sites where most of the jobs that report read a zero that is in doubt, each with a sentence."""
    doubts: dict[str, list[bool]] = defaultdict(list)
    for site, assessment in assessments:
        if gpus := assessment.gpus:
            reads_zero = all(gpu.latest == 0 for gpu in gpus)
            doubts[site].append(reads_zero and not all(map(_draws_idle_power, gpus)))
    return {
        site: f"{sum(jobs)} of the {len(jobs)} measured jobs on {site} read zero at once, and their power "
        "draw does not confirm it, so the metrics may be at fault. No job there is warned or stopped until "
        "that ends."
        for site, jobs in doubts.items()
        if sum(jobs) >= least_jobs and sum(jobs) > len(jobs) / 2
    }


def _draws_idle_power(gpu: GpuSummary) -> bool:
    """No GPU that is switched on draws nothing: that zero is as doubtful as the other."""
    return 0 < (gpu.latest_power or 0) < IDLE_POWER
