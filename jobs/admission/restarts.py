"""`sky start` asks no policy, so a cluster that it restarts is judged once discovery has found it."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import Organisation, SkyLaunchMode
from gpuplatform.notifications.outbox import notify
from jobs import lifecycle
from jobs.admission.caps import Room
from jobs.admission.holdings import holdings
from jobs.admission.models import Restart
from jobs.models import Job, JobQuerySet, Kind
from jobs.spec.model import Priority
from jobs.states import LIVE, State, StopReason
from jobs.status_text import local_time


def record(job: Job) -> None:
    """For a job just discovered, whose launch the policies did not see."""
    # A cluster's id ends in the number of times that it has run before.
    runs_before = job.remote_id.rpartition(":")[2]
    if job.kind == Kind.CLUSTER and runs_before.isdecimal() and int(runs_before) > 0:
        is_enforced = Organisation.current().sky_launch_mode != SkyLaunchMode.WARN
        Restart.objects.create(job=job, is_enforced=is_enforced)


def restarted() -> JobQuerySet:
    """Live clusters that were restarted past the policies, and that a rule may stop for it."""
    return Job.objects.live().filter(restart__is_enforced=True, predates_platform=False, is_replica=False)


def enforce_caps() -> None:
    """A restart is judged until it has once had room. A cap that is lowered later stops nothing."""
    unsettled = Restart.objects.filter(is_settled=False, job__state__in=LIVE, job__is_replica=False)
    unsettled = unsettled.filter(job__predates_platform=False).exclude(job__state=State.STOPPING)
    restarts = list(unsettled.select_related("job__user", "job__team").order_by("pk"))
    if not restarts:
        return
    held = holdings({each.job.user_id for each in restarts}, {each.job.team_id for each in restarts})
    own = {each.job_id: each for each in held}
    judged = {each.pk for each in restarts}
    room = Room(each for each in held if each.job_id not in judged)
    for restart in restarts:
        if holding := own.get(restart.pk):
            _judge(restart, room.shortage(holding))
        if holding and restart.is_settled:
            room.take(holding)
    # A cluster with neither a user nor a team is under no cap.
    Restart.objects.filter(pk__in=judged - own.keys()).update(is_settled=True)


@transaction.atomic
def _judge(restart: Restart, short_of: str) -> None:
    job, over = restart.job, f"It was restarted with no room under {short_of}"
    if not short_of:
        restart.is_settled = True
        if restart.stop_at:
            lifecycle.note(job, "There is now room for it under the caps, so it runs on.")
    elif job.priority == Priority.EMERGENCY:
        restart.is_settled = True
        audit(None, "cap.emergency_passed", str(job), over=short_of)
    elif not restart.is_enforced:
        restart.is_settled = True
        _warn(job, f"{over} Once the policies are enforced, such a cluster is stopped.")
    elif restart.stop_at is None:
        restart.stop_at = timezone.now() + timedelta(seconds=settings.BUDGET_GRACE_SECONDS)
        _warn(job, f"{over} Unless room is made, it is stopped at {local_time(restart.stop_at)}.")
    elif restart.stop_at <= timezone.now():
        lifecycle.request_stop(job, StopReason.LIMIT, detail=f"Stopped by a cap. {over}")
    restart.save()


def _warn(job: Job, message: str) -> None:
    lifecycle.note(job, message)
    notify(
        key=f"over-cap:{job.pk}",
        kind="cap.restarted",
        to=[job.user] if job.user else [],
        title=f"{job.name} was restarted over a cap",
        body=message,
        path=job.get_absolute_url(),
        team=job.team,
        job_id=job.pk,
    )
