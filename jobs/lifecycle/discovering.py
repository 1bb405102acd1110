from datetime import datetime

from django.db import transaction

from jobs.backends.base import Observation
from jobs.lifecycle.observing import apply_observation
from jobs.models import Job, JobEvent
from jobs.states import State


@transaction.atomic
def record_discovered(job: Job, observation: Observation, polled_at: datetime) -> None:
    """Save a job that its backend already has. One that has ended is never seen as live."""
    job.state = State.PROVISIONING
    job.save()
    message = f"Started with sky by {job.username or 'an unknown user'}."
    JobEvent.objects.create(job=job, at=job.created_at, state=job.state, message=message)
    apply_observation(job.pk, observation, polled_at)
