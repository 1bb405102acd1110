"""Submitting a sweep, stopping it, and running its failed jobs again. Each is all or none."""

from collections.abc import Mapping, Sequence

from django.db import transaction

from gpuplatform.accounts.access import require
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs import access, lifecycle
from jobs import submit as single
from jobs.admission import approval, gate
from jobs.models import Job, Upload
from jobs.policy.base import Stage, Submission
from jobs.states import State
from jobs.sweeps.models import Sweep
from jobs.sweeps.points import Point, has_matrix, read_points
from jobs.sweeps.review import review_points


def submit_any(
    text: str, user: User, uploads: Mapping[str, bytes] | None = None, idempotency_key: str = ""
) -> Job | Sweep:
    return (submit_sweep if has_matrix(text) else single.submit)(text, user, uploads, idempotency_key)


@transaction.atomic
def submit_sweep(
    text: str, user: User, uploads: Mapping[str, bytes] | None = None, idempotency_key: str = ""
) -> Sweep:
    """Queue a job for each point, or raise Refusal. A repeat with the same key returns the first sweep."""
    origin_key = single.lock_key(user, idempotency_key)
    if origin_key and (earlier := Sweep.objects.filter(origin_key=origin_key).first()):
        single.check_repeat(f"sweep {earlier.pk}", earlier.spec_text, text)
        return earlier
    files = uploads or {}
    points = read_points(text, files)
    sweep = Sweep.objects.create(name=points[0].spec.name, user=user, spec_text=text, origin_key=origin_key)
    Upload.objects.bulk_create(Upload(sweep=sweep, path=path, content=data) for path, data in files.items())
    _admit(sweep, points, together=len(points))
    return sweep


@transaction.atomic
def run_failed_again(sweep: Sweep, user: User) -> list[Job]:
    """A second click finds the new jobs in the failed ones' place, and so adds none."""
    require(access.may_run_again(user, sweep.jobs.latest("pk")), "Only its submitter can run a sweep again.")
    Sweep.objects.filter(pk=sweep.pk).update(is_announced=False)  # This also locks it.
    failed = dict(sweep.jobs.filter(state=State.FAILED, was_run_again=False).values_list("point", "pk"))
    if not failed:
        raise Refusal(Problem("none_failed", "This sweep has no failed job to run again."), status=409)
    paths = list(sweep.uploads.values_list("path", flat=True))
    points = [point for point in read_points(sweep.spec_text, paths) if point.number in failed]
    jobs = _admit(sweep, points, together=len(points) + approval.never_approved(sweep.pk))
    sweep.jobs.filter(pk__in=failed.values()).update(was_run_again=True)
    return jobs


@transaction.atomic
def stop_all(sweep: Sweep, by: User, why: str = "") -> int:
    """How many were stopped. All are locked first, so that none is launched while the others are stopped."""
    # Finance may have moved some to another team, whose lead must not stop the rest.
    of_each_team = sweep.jobs.order_by("team_id").distinct("team_id").defer("spec_text")
    require(all(access.may_stop(by, job) for job in of_each_team), access.STOP_REFUSAL)
    live = list(sweep.jobs.live().order_by("pk").select_for_update(no_key=True))
    return sum(lifecycle.stop_by_hand(job, by, why) for job in live)


def _admit(sweep: Sweep, points: Sequence[Point], together: int) -> list[Job]:
    answer = review_points(
        points, sweep.spec_text, Submission(sweep.user, Stage.ADMISSION, together=together)
    )
    if answer.problems:
        raise Refusal(answer.problems)
    reviewed = []
    for point, result in answer.reviewed:
        job = single.new_job(point.text, sweep.user, result.plan)
        job.name, job.sweep, job.point = f"{job.name}-{point.number}", sweep, point.number
        reviewed.append((job, result))
    lifecycle.enqueue_together(reviewed)
    gate.hold_together_if_needed(reviewed)
    return [job for job, _ in reviewed]
