"""People get one message when a whole sweep has ended, and none for each job. Webhooks get each job's."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from gpuplatform.notifications.models import ChannelKind
from gpuplatform.notifications.outbox import notify
from jobs.models import Job
from jobs.states import State
from jobs.status_text import describe
from jobs.sweeps.models import Sweep
from jobs.sweeps.summary import summaries


def announce_ended() -> None:
    for sweep_id in _unannounced().values_list("pk", flat=True):
        _announce(sweep_id)


def _unannounced() -> QuerySet[Sweep]:
    return Sweep.objects.filter(~Exists(Job.objects.live().filter(sweep=OuterRef("pk"))), is_announced=False)


@transaction.atomic
def _announce(sweep_id: int) -> None:
    # It is asked again under the lock, as its failed jobs may have been run again meanwhile.
    sweep = Sweep.objects.select_for_update(no_key=True).filter(pk=sweep_id).first()
    if sweep is None or not _unannounced().filter(pk=sweep_id).update(is_announced=True):
        return
    summary, last = summaries(sweep.jobs.all())[sweep_id], sweep.jobs.order_by("ended_at", "pk").last()
    if last is None:
        return
    was_stopped = last.state == State.CANCELLED
    notify(
        key=f"sweep-ended:{sweep_id}:{sweep.jobs.count()}",  # It ends again after each new run.
        kind=f"job.{summary.state}",
        to=[] if last.stop_requested_by_id == sweep.user_id else [sweep.user],
        title=f"The sweep {sweep.name} has ended: {summary.sentence}",
        body=describe(last) if was_stopped else "Its page has each job's values, state and cost.",
        path=sweep.get_absolute_url(),
        team=last.team,
        job_id=last.pk,
        topic="stopped" if was_stopped and last.stop_requested_by_id and last.stop_detail else "",
        channel_kind=ChannelKind.SLACK,
    )
