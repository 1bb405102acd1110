"""`sky start` asks no policy, so a cluster that it restarts is judged once discovery has found it."""

from gpuplatform.accounts.models import Organisation, SkyLaunchMode
from jobs.admission.models import Restart
from jobs.models import Job, JobQuerySet, Kind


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
