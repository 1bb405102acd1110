"""Preview and admission: the way in from the page and the API."""

import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils.text import slugify

from gpuplatform.accounts.models import User
from gpuplatform.core.locks import lock_for_transaction
from gpuplatform.core.problems import Problem, Refusal
from jobs import lifecycle
from jobs.admission import gate
from jobs.models import Job, Kind, Origin, Upload
from jobs.policy.base import Plan, Stage, Submission
from jobs.policy.pipeline import PipelineRun, run_pipeline
from jobs.spec.labels import own_labels
from jobs.spec.model import Spec
from jobs.spec.parse import parse_spec

MAX_KEY_LENGTH = 255


@dataclass(frozen=True)
class Preview:
    """With no problems, there is a spec, and a result whose plan has options."""

    spec: Spec | None
    problems: list[Problem]  # of the spec or, once that is sound, of the policies
    result: PipelineRun | None


def review(text: str, uploads: Collection[str], submission: Submission) -> Preview:
    parsed = parse_spec(text, uploads)
    if parsed.spec is None:
        return Preview(None, list(parsed.problems), None)
    if parsed.matrix:
        message = "A spec with a matrix makes several jobs. Send it to /api/v1/sweeps/, or remove matrix."
        return Preview(None, [Problem("is_sweep", message, "matrix", parsed.spec.line_of("matrix"))], None)
    result = apply_policies(parsed.spec, submission)
    return Preview(parsed.spec, list(result.problems), result)


def apply_policies(spec: Spec, submission: Submission) -> PipelineRun:
    """The result has problems, or else a plan with at least one option."""
    result = run_pipeline(Plan(spec), submission)
    if result.problems or result.plan.options:
        return result
    nowhere = Problem("no_placement", "The policies leave this job nowhere to run. Ask an admin.")
    return replace(result, problems=(nowhere,))


def preview(text: str, user: User, uploads: Collection[str] = ()) -> Preview:
    """What submitting would do. Writes nothing."""
    return review(text, uploads, Submission(user))


@transaction.atomic
def submit(
    text: str, user: User, uploads: Mapping[str, bytes] | None = None, idempotency_key: str = ""
) -> Job:
    """Queue a job, or raise Refusal. A repeat with the same key returns the first job."""
    origin_key = lock_key(user, idempotency_key)
    if origin_key and (job := Job.objects.filter(origin=Origin.SUBMITTED, origin_key=origin_key).first()):
        check_repeat(f"job {job.pk}", job.spec_text, text)
        return job
    return _admit(text, user, uploads or {}, origin_key)


def submit_again(job: Job, user: User, idempotency_key: str = "") -> Job:
    uploads = {upload.path: bytes(upload.content) for upload in job.uploads.all()}
    return submit(job.spec_text, user, uploads, idempotency_key)


def lock_key(user: User, idempotency_key: str) -> str:
    """The key as it is stored. A double click's second waits here until the first has committed."""
    if len(idempotency_key) > MAX_KEY_LENGTH or not idempotency_key.isprintable():
        message = f"An idempotency key is printable text of at most {MAX_KEY_LENGTH} characters."
        raise Refusal(Problem("invalid", message, "Idempotency-Key"))
    if not idempotency_key:
        return ""
    origin_key = f"{user.pk}:{idempotency_key}"
    lock_for_transaction(f"submit {origin_key}")
    return origin_key


def check_repeat(made: str, first_text: str, text: str) -> None:
    if first_text != text:
        message = f"This idempotency key made {made}, from another spec. Use a new key."
        raise Refusal(Problem("idempotency_key_reused", message, "Idempotency-Key"), status=409)


def _admit(text: str, user: User, uploads: Mapping[str, bytes], origin_key: str) -> Job:
    reviewed = review(text, uploads, Submission(user, Stage.ADMISSION))
    if reviewed.problems or reviewed.result is None:
        raise Refusal(reviewed.problems)
    job = new_job(text, user, reviewed.result.plan, origin_key)
    lifecycle.enqueue(job, reviewed.result)
    gate.hold_if_needed(job, reviewed.result)
    Upload.objects.bulk_create(Upload(job=job, path=path, content=data) for path, data in uploads.items())
    return job


def new_job(text: str, user: User, plan: Plan, origin_key: str = "") -> Job:
    """Not yet saved."""
    job = Job(
        name=plan.spec.name,
        kind=Kind.CLUSTER if plan.spec.is_dev else Kind.MANAGED,
        is_dev=plan.spec.is_dev,
        origin_key=origin_key,
        user=user,
        username=user.username,
        cost_owner=plan.cost_owner,
        team=plan.cost_owner.team if plan.cost_owner else None,
        spec_text=text,
        remote_name=_unique_name(plan.spec.name),
    )
    job.labels = own_labels({key: job.mask(value) for key, value in plan.spec.labels.items()})
    return job


def _unique_name(name: str) -> str:
    """SkyPilot cuts a name at 25 characters when it names machines, and wants a letter first."""
    stem = re.sub(r"^[^a-z]+", "", slugify(name))[:14].rstrip("-") or "job"
    return f"{stem}-{secrets.token_hex(5)}"
