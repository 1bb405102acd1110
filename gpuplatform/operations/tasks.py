from celery import shared_task

from gpuplatform.core import hooks
from gpuplatform.core.locks import session_lock
from gpuplatform.core.loops import loop
from gpuplatform.operations import health


@loop
def pull_back_times() -> None:
    for app in hooks.installed():
        for pull_back in app.pull_back_times:
            pull_back()


@shared_task
def run_checks() -> None:
    with session_lock("health checks", wait=False) as held:
        if held:
            health.store_due_checks()
