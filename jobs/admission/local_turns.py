"""The local runner has no queue, and a whole sweep at once would take all of its machine's memory."""

from jobs import lifecycle
from jobs.backends import backend_name
from jobs.catalog.placement import LOCAL
from jobs.lifecycle import backlog
from jobs.models import Job
from jobs.policy.base import Plan
from jobs.states import State

LOCAL_TURN = "local_turn"  # in a job's `held_by`
AT_ONCE = 16  # of all sweeps' jobs
WAITING = f"Waiting its turn: the local runner runs {AT_ONCE} jobs of sweeps at a time."


def must_wait(job: Job, plan: Plan) -> bool:
    return bool(job.sweep_id) and backend_name(plan.options[0].offer.placement) == LOCAL and _room() <= 0


def move_line() -> None:
    """Each job is checked again when a worker claims it."""
    held = lifecycle.held_by(LOCAL_TURN)
    if held.exists():
        let_go = backlog.due().filter(backend=LOCAL, sweep__isnull=False).count()
        lifecycle.release(held.filter(pk__in=held.order_by("pk").values("pk")[: max(0, _room() - let_go)]))


def _room() -> int:
    active = Job.objects.live().exclude(state=State.QUEUED)
    return AT_ONCE - active.filter(backend=LOCAL, sweep__isnull=False).count()
