"""Which job someone may see, and what they may do with it."""

from django.shortcuts import get_object_or_404

from gpuplatform.accounts import access
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.models import Role, User
from jobs.models import Job, Origin


def visible_job(request: PageRequest, job_id: int) -> Job:
    jobs = Job.objects.visible_to(request.user).select_related("team", "cost_owner", "stop_requested_by")
    return get_object_or_404(jobs.defer("spec_text"), pk=job_id)


def may_stop(user: User, job: Job) -> bool:
    teams = {job.team_id, job.home_team_id}
    return job.user_id == user.pk or any(access.manages_team(user, team_id) for team_id in teams)


def may_approve(user: User, job: Job) -> bool:
    return access.is_admin(user) or (job.user_id != user.pk and access.manages_team(user, job.team_id))


def may_abandon(user: User) -> bool:
    """Admins only: abandoning stops billing without SkyPilot's confirmation."""
    return access.is_admin(user)


def may_read_spec(user: User, job: Job) -> bool:
    """Finance, and a team that only pays for a job, see what it cost but not what it does."""
    if job.user_id == user.pk or access.is_admin(user):
        return True
    return user.role != Role.FINANCE and access.is_member(user, job.home_team_id)


def may_read_log(user: User, job: Job) -> bool:
    """Secrets that we do not know cannot be masked for others: `sky`'s, or those lost with their key."""
    if job.user_id == user.pk:
        return True
    return may_read_spec(user, job) and job.origin != Origin.DISCOVERED and not _has_lost_secrets(job)


def _has_lost_secrets(job: Job) -> bool:
    return job.origin == Origin.SUBMITTED and (not job.spec_text or job.secret_uses.filter(value="").exists())


def may_run_again(user: User, job: Job) -> bool:
    """It runs with the submitter's secrets and files, so it is theirs alone."""
    return job.user_id == user.pk and job.origin == Origin.SUBMITTED


STOP_REFUSAL = "Only a job's submitter, its team's leads and admins can stop it."
APPROVAL_REFUSAL = (
    "Only a lead of a job's team or an admin can approve or decline it, and only an admin their own."
)
ABANDON_REFUSAL = "Only an admin can abandon a job."
LOG_REFUSAL = (
    "A log is for the team that ran the job. That of a job started with sky, or whose secrets were lost, "
    "is for its submitter."
)
