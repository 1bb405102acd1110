"""What SkyPilot calls a job, and how to follow its log with `sky`."""

import shlex
from dataclasses import dataclass

from jobs.backends import SKYPILOT
from jobs.models import Job, Kind, Origin


@dataclass(frozen=True)
class SkyJob:
    name: str
    id: str | None  # A cluster has only its name.
    logs_command: str | None


def sky_job_of(job: Job) -> SkyJob | None:
    """None until SkyPilot has the job, and for one that runs elsewhere."""
    if job.backend != SKYPILOT or not job.remote_id:
        return None
    if job.kind == Kind.MANAGED:
        name = job.name if job.origin == Origin.DISCOVERED else job.remote_name
        return SkyJob(name, job.remote_id, shlex.join(["sky", "jobs", "logs", job.remote_id]))
    # A cluster's log goes with it, and its name may then be somebody else's.
    return SkyJob(job.remote_name, None, _cluster_command(job) if job.is_live else None)


def _cluster_command(job: Job) -> str:
    """Its first job is what it was launched with. `sky` reaches only the active workspace's clusters."""
    words = ["sky", "logs", job.remote_name, "1"]
    if job.origin == Origin.SUBMITTED and job.team and job.team.workspace:
        words += ["--config", f"active_workspace={job.team.workspace}"]
    return shlex.join(words)
