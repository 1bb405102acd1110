"""A job that is to run somewhere else than was planned."""

from gpuplatform.core.tasks import enqueue_on_commit
from jobs.lifecycle.transition import run_change_hooks
from jobs.models import Job, JobEvent, Log
from jobs.states import State


def queue_again(job: Job, remote_name: str, site: str, message: str) -> None:
    """For a locked job whose launch has ended and holds nothing. Seals and tokens end with the old name."""
    job.state, job.detail, job.stuck, job.site = State.QUEUED, message, "", site
    job.remote_name, job.remote_id, job.request_id, job.name_on_cloud = remote_name, "", "", ""
    job.leased_until = job.observed_at = None
    job.commands_failed = False
    job.save()
    Log.objects.filter(job=job).update(cursor="")
    JobEvent.objects.create(job=job, state=State.QUEUED, message=message)
    run_change_hooks(job)
    enqueue_on_commit("jobs.tasks.launch_ready")


def redirect(job: Job, site: str) -> None:
    """Put a locked, queued job in another site's line."""
    job.site = site
    job.save(update_fields=["site"])
