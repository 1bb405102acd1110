"""A sweep as someone may see it, for its page and the API alike."""

from dataclasses import dataclass

from django.http import Http404

from gpuplatform.accounts.models import User
from jobs import access
from jobs.models import Job
from jobs.sweeps.models import Sweep
from jobs.sweeps.points import Values, combinations, shown_matrix
from jobs.sweeps.summary import Summary, summaries


@dataclass(frozen=True)
class Row:
    job: Job
    values: Values  # empty for whoever may not read the spec

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """For templates, where a variable named `items` would hide the method."""
        return list(self.values.items())


@dataclass(frozen=True)
class SeenSweep:
    sweep: Sweep
    summary: Summary
    variables: list[str]
    rows: list[Row]  # one for each job, by point and then oldest first
    may_read_spec: bool


def visible_sweep(user: User, sweep_id: int) -> Sweep:
    if not Job.objects.visible_to(user).filter(sweep=sweep_id).exists():
        raise Http404
    return Sweep.objects.select_related("user").get(pk=sweep_id)


def values_of(user: User, job: Job) -> Values:
    """What sets a sweep's job apart from the others."""
    if job.sweep is None or not access.may_read_spec(user, job):
        return {}
    return dict(enumerate(combinations(shown_matrix(job.sweep.spec_text)), 1)).get(job.point or 0, {})


def seen_by(user: User, sweep: Sweep) -> SeenSweep:
    visible = Job.objects.visible_to(user).filter(sweep=sweep)
    related = visible.select_related("cost_record", "team", "cost_owner", "stop_requested_by")
    jobs = list(related.defer("spec_text", "decisions").order_by("point", "pk"))
    may_read = access.may_read_spec(user, jobs[0])
    matrix = shown_matrix(sweep.spec_text) if may_read else {}
    values = dict(enumerate(combinations(matrix), 1))
    rows = [Row(job, values.get(job.point or 0, {})) for job in jobs]
    return SeenSweep(sweep, summaries(visible)[sweep.pk], list(matrix), rows, may_read)
