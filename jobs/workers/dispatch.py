"""Sending a queued job to its backend, never twice."""

import logging
import time
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from gpuplatform.core import hooks
from gpuplatform.core.faults import report_fault
from gpuplatform.core.locks import session_lock
from gpuplatform.core.problems import Refusal
from jobs import lifecycle
from jobs.admission import gate
from jobs.backends import SKYPILOT, backend_name, get_backend
from jobs.backends.base import BackendError, Launch, LaunchRefused, NotSent, Presence
from jobs.capacity.policy import has_lost_its_room
from jobs.lifecycle import backlog
from jobs.lifecycle.launching import ALREADY_THERE
from jobs.models import Job
from jobs.moving import waits
from jobs.moving.places import places_tried_by
from jobs.policy.base import Plan, Stage, Submission
from jobs.policy.pipeline import POLICY_ERROR, PipelineRun
from jobs.policy.task import build_task
from jobs.secrets.uses import SecretGone, with_stored_secrets
from jobs.sky_launch.seal import sealed
from jobs.spec.masking import masker_for
from jobs.spec.model import Priority
from jobs.spec.uploads import arranged, write_uploads
from jobs.states import State
from jobs.submit import Preview, review

logger = logging.getLogger(__name__)

REPLAN_SECONDS = 2  # so that an urgent job does not wait for a long plan
MAX_AWAITING_POLL = 50
RETRY_FAULT_AFTER = timedelta(minutes=15)
NOT_ANSWERING = "Waiting for {}, which is not answering."


def launch_next() -> bool:
    """Launch the jobs at the head of the backlog. False if none of them left it, so that the caller rests."""
    if _is_poll_behind():
        return False
    replan_at = time.monotonic() + REPLAN_SECONDS
    tried = []
    for job_id in backlog.current_plan().ready:
        # Several threads read the same plan, and each takes the jobs that the others are not at.
        with session_lock(lifecycle.launch_lock(job_id), wait=False) as is_ours:
            if is_ours:
                launch(job_id)
                tried.append(job_id)
        if time.monotonic() > replan_at:
            break
    return backlog.due().filter(pk__in=tried).count() < len(tried)


def _is_poll_behind() -> bool:
    """Several threads launch and one polls, so with no pause each poll would take longer than the last."""
    awaiting_poll = Job.objects.filter(state=State.LAUNCHING, leased_until__gt=timezone.now())
    return awaiting_poll.count() >= MAX_AWAITING_POLL


def launch(job_id: int) -> None:
    try:
        _launch(job_id)
    except Exception as error:
        reason = report_fault(f"The launch of job {job_id}", error)
        lifecycle.postpone(job_id, f"{reason} It will be tried again.", RETRY_FAULT_AFTER)


def _launch(job_id: int) -> None:
    job = backlog.due().select_related("user").filter(pk=job_id).first()
    if job is None:
        return
    result = _rerun_policies(job)
    if result is None:
        return
    name = backend_name(result.plan.options[0].offer.placement)
    if name == SKYPILOT and not settings.SKYPILOT_API_SERVER_ENDPOINT:
        lifecycle.postpone(job_id, "Waiting for an admin to connect a SkyPilot server.")
        return
    backend, now = get_backend(name), timezone.now()
    claimed = _claim(job_id, result, lease=now + backend.launch_lease)
    if claimed and _is_absent(claimed):
        _send(claimed, result.plan, send_by=now + backend.launch_timeout)


def review_again(job: Job) -> Preview:
    """What the policies say now of a job that has a submitter."""
    assert job.user
    paths = list(job.uploads.values_list("path", flat=True))
    return review(job.spec_text, paths, Submission(job.user, Stage.DISPATCH, remote_name=job.remote_name))


def _rerun_policies(job: Job) -> PipelineRun | None:
    """Prices, budgets and memberships may have changed while it was queued."""
    if job.user is None or not job.user.is_active:
        lifecycle.refuse_launch(job, "Not launched, because its submitter's account was deactivated.")
        return None
    reviewed = review_again(job)
    if reviewed.result and reviewed.result.held_by:
        problem = reviewed.problems[0]
        lifecycle.hold(job, reviewed.result.held_by, problem.message, is_error=problem.code == POLICY_ERROR)
        return None
    if reviewed.problems:
        lifecycle.refuse_launch(job, f"Refused when its turn came: {reviewed.problems[0].message}")
        return None
    return reviewed.result


@transaction.atomic
def _claim(job_id: int, result: PipelineRun, lease: datetime) -> Job | None:
    lifecycle.lock_starts()
    if has_lost_its_room(job_id, result):
        return None
    if job_id not in backlog.current_plan().ready or not gate.may_start(job_id, result):
        return None
    try:
        with transaction.atomic():
            job = lifecycle.begin_launch(job_id, result, lease)
            if job and job.priority != Priority.EMERGENCY:
                hooks.check_spending(job)
    except Refusal as refusal:  # Another job has taken the money since the policies ran.
        lifecycle.postpone(job_id, str(refusal))
        return None
    if job and job.backend == SKYPILOT:
        waits.begin(job, places_tried_by(result.plan))
    return job


def _is_absent(job: Job) -> bool:
    """In a restored backup, a job can be queued that has run since."""
    backend, asked_at = get_backend(job.backend), timezone.now()
    try:
        lookup = backend.find([job.ref])[job.remote_name]
    except BackendError:
        lifecycle.requeue(job, NOT_ANSWERING.format(backend.label))
        return False
    if lookup.presence is Presence.ABSENT:
        return True
    if lookup.presence is Presence.FOUND:
        lifecycle.note(job, ALREADY_THERE)
    lifecycle.apply_lookup(job, lookup, asked_at)
    return False


def _send(job: Job, plan: Plan, send_by: datetime) -> None:
    backend = get_backend(job.backend)
    with TemporaryDirectory(prefix="gpuplatform-uploads-") as folder:
        try:
            _write_uploads(job, plan, Path(folder))
            plan = with_stored_secrets(plan, job)
            task = sealed(build_task(plan, job.remote_name, Path(folder)), job_id=job.pk)
            workspace = plan.cost_owner.team.workspace if plan.cost_owner else ""
            placement = plan.options[0].offer.placement
            request_id = backend.launch(Launch(job.ref, task, placement, send_by, workspace))
        except LaunchRefused as error:
            lifecycle.refuse_launch(job, masker_for(plan.spec)(str(error)))
        except NotSent:
            lifecycle.requeue(job, NOT_ANSWERING.format(backend.label))
        except BackendError as error:
            logger.warning("The launch of %s got no answer (%s).", job, type(error).__name__)
            lifecycle.explain_unconfirmed(job)
        except SecretGone as error:
            lifecycle.requeue(job, str(error))
        except _FilesNotWritten as error:
            lifecycle.requeue(job, f"A worker could not write its files: {error}.")
        except Exception as error:
            # Each further try would hold a launch slot. If the job did arrive, discovery finds it.
            lifecycle.refuse_launch(job, report_fault(f"The launch of job {job.pk}", error))
        else:
            lifecycle.record_request(job, request_id)


class _FilesNotWritten(Exception):
    """As on a full disk. Nothing was sent, and a later try may work."""


def _write_uploads(job: Job, plan: Plan, folder: Path) -> None:
    files = {upload.path: bytes(upload.content) for upload in job.uploads.all()}
    try:
        write_uploads(arranged(files, plan.spec), folder)
    except OSError as error:
        raise _FilesNotWritten(error.strerror) from error
