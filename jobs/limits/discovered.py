"""The limits of a job that was started with `sky`."""

from collections.abc import Mapping
from contextlib import suppress

from gpuplatform.accounts.models import Organisation, SkyLaunchMode
from jobs.limits.in_force import in_force
from jobs.limits.models import DEFAULT_OF
from jobs.models import Job
from jobs.spec.limits import parse_label


def set_limits(job: Job, labels: Mapping[str, str], is_live: bool) -> None:
    """For a job that is not saved yet. Until it has machines, its labels lack what the policy added."""
    if job.predates_platform:
        return
    is_governed = is_live and Organisation.current().sky_launch_mode == SkyLaunchMode.ENFORCE
    rules = in_force(job.team_id, job.user_id) if is_governed else None
    for key, default_key in DEFAULT_OF.items():
        limit = None
        with suppress(KeyError, ValueError):
            limit = parse_label(key, str(labels[key]))
            job.labels.pop(key, None)  # It would go out of date when the limit is raised.
        if rules:
            limit = min(
                filter(None, [limit or getattr(rules, default_key), getattr(rules, key)]), default=None
            )
        setattr(job, key, limit)
