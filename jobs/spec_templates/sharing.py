"""What a teammate sees of a job's spec, and gets in a copy of it."""

from django.db import transaction

from gpuplatform.accounts.access import is_member
from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.formats import textfiles
from jobs.models import Job
from jobs.spec.masking import readable_root, secret_variables, variable_blocks, variables_in
from jobs.spec.redaction import redact
from jobs.spec_templates.models import Share
from jobs.spec_templates.stripping import is_secret


def shareable_values(job: Job) -> dict[str, str]:
    """The job's ordinary values, by name. A secret is never among them."""
    root = readable_root(textfiles.normalise(job.spec_text))
    if root is None:
        return {}
    secrets = secret_variables(root)
    return {
        name: value.text
        for block, node in variable_blocks(root)
        for name, value in variables_in(node)
        if not (value.is_null or value.text in secrets or is_secret(block, name, value))
    }


def share_of(job: Job) -> Share:
    return Share.objects.filter(job=job).first() or Share(job_id=job.pk)


def shared_with(user: User, job: Job) -> Share:
    """An admin outside the team may read the spec, but it was not shared with them."""
    return share_of(job) if is_member(user, job.home_team_id) else Share(job_id=job.pk)


def spec_for(user: User, job: Job) -> str:
    """For someone who may read the job's spec."""
    return redact(job.spec_text, job.user_id == user.pk, shared_with(user, job).variables)


@transaction.atomic
def set_share(job: Job, variables: list[str], files: bool, by: User) -> None:
    Share.objects.update_or_create(job=job, defaults={"variables": variables, "files": files})
    audit(by, "job.share", str(job), variables=variables, files=files)
