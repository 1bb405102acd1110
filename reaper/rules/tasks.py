"""From the assessments of a job's tasks to the job's. A job is idle only if all its tasks are."""

from collections import defaultdict
from collections.abc import Sequence

from reaper.rules.decision import Assessment, Condition

# GPU readings cannot show that these tasks are idle.
WORKS_ON_CPUS = Assessment(Condition.BUSY, "It runs on CPUs.")
AWAITS_MACHINES = Assessment(Condition.STARTING, "It waits for machines.")


def combine(tasks: Sequence[tuple[str, Assessment]]) -> Assessment:
    """Each task comes with its name."""
    assessments = [assessment for _, assessment in tasks]
    names_by_reason = defaultdict(list)
    for name, assessment in tasks:
        names_by_reason[assessment.reason].append(name)
    condition = _condition({assessment.condition for assessment in assessments})
    return Assessment(
        condition,
        " ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()),
        tuple(gpu for assessment in assessments for gpu in assessment.gpus),
        in_bursts=condition == Condition.UNDERUSED and any(each.in_bursts for each in assessments),
    )


def _condition(conditions: set[Condition]) -> Condition:
    if conditions == {Condition.IDLE}:
        return Condition.IDLE
    if conditions <= {Condition.IDLE, Condition.UNDERUSED}:
        return Condition.UNDERUSED
    if Condition.HUNG in conditions:
        return Condition.HUNG
    if conditions & {Condition.IDLE, Condition.UNDERUSED, Condition.PARTIAL}:
        return Condition.PARTIAL
    return next(
        each for each in (Condition.UNKNOWN, Condition.STARTING, Condition.BUSY) if each in conditions
    )
