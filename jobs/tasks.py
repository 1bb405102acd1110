from celery import shared_task
from django.utils import timezone

from gpuplatform.celery import hint
from gpuplatform.loops import exclusive, loop
from gpuplatform.models import Heartbeat
from jobs import backlog, discover, dispatch, lifecycle, reconcile
from jobs.backends import get_backend
from jobs.logs import copying

LAUNCHES_PER_ROUND = 50


@loop
def sweep() -> None:
    """Finds all due work in the database, so that a lost message loses nothing. Calls no backend."""
    turn = backlog.current_turn()
    lifecycle.explain_wait(turn.held, backlog.HELD)
    for job_id in turn.go[:LAUNCHES_PER_ROUND]:
        hint("jobs.tasks.launch_job", job_id)
    for name in reconcile.stops_due().values_list("backend", flat=True).distinct():
        hint("jobs.tasks.send_stops", name)
    for name in reconcile.at_backends().values_list("backend", flat=True).distinct():
        fresh_after = timezone.now() - get_backend(name).poll_interval
        if not Heartbeat.objects.filter(loop=f"poll {name}", beat_at__gt=fresh_after).exists():
            hint("jobs.tasks.poll_backend", name)
    for job_id in copying.due():
        hint("jobs.tasks.copy_log", job_id)


@loop
def discover_jobs() -> None:
    discover.discover()


@shared_task
def launch_job(job_id: int) -> None:
    dispatch.launch(job_id)


@shared_task
def poll_backend(name: str) -> None:
    with exclusive(f"poll {name}") as held:
        if held:
            reconcile.poll(name)
            Heartbeat.objects.update_or_create(loop=f"poll {name}", defaults={"beat_at": timezone.now()})


@shared_task
def send_stops(backend_name: str) -> None:
    with exclusive(f"stop {backend_name}") as held:
        if held:
            reconcile.send_stops(backend_name)


@shared_task
def copy_log(job_id: int) -> None:
    copying.copy(job_id)
