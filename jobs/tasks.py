from celery import shared_task
from django.utils import timezone

from gpuplatform.core import clock
from gpuplatform.core.locks import session_lock
from gpuplatform.core.loops import loop
from gpuplatform.core.models import Heartbeat
from gpuplatform.core.tasks import enqueue_on_commit, limited_task
from jobs import lifecycle
from jobs.backends import get_backend
from jobs.lifecycle import backlog
from jobs.logs import copying
from jobs.workers import discover, dispatch, move, reconcile
from jobs.workers.replicas import register_finished_copies


@loop
def sweep() -> None:
    """Finds all due work in the database, so that a lost message loses nothing. Calls no backend."""
    plan = backlog.current_plan()
    lifecycle.explain_wait(plan.waiting, backlog.WAITING_ITS_TURN)
    if plan.ready:
        enqueue_on_commit("jobs.tasks.launch_ready")
    for name in reconcile.stops_due().values_list("backend", flat=True).distinct():
        enqueue_on_commit("jobs.tasks.send_stops", name)
    for name in reconcile.at_backends().values_list("backend", flat=True).distinct():
        polled_at = Heartbeat.objects.filter(loop=f"poll {name}").values_list("beat_at", flat=True).first()
        if not clock.is_fresh(polled_at, get_backend(name).poll_interval):
            enqueue_on_commit("jobs.tasks.poll_backend", name)
    for job_id in copying.due():
        enqueue_on_commit("jobs.tasks.copy_log", job_id)


@loop
def discover_jobs() -> None:
    discover.discover()


@loop
def move_on() -> None:
    move.move_on()


register_replicas = loop(register_finished_copies, name="jobs.catalog.tasks.register_replicas")


@limited_task(threads=4)
def launch_ready() -> None:
    while dispatch.launch_next():
        pass


@shared_task
def poll_backend(name: str) -> None:
    with session_lock(f"poll {name}", wait=False) as held:
        if held:
            reconcile.poll(name)
            Heartbeat.objects.update_or_create(loop=f"poll {name}", defaults={"beat_at": timezone.now()})


@shared_task
def send_stops(backend_name: str) -> None:
    with session_lock(f"stop {backend_name}", wait=False) as held:
        if held:
            reconcile.send_stops(backend_name)


@shared_task
def copy_log(job_id: int) -> None:
    copying.copy(job_id)
