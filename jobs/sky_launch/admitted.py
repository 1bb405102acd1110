"""Launches that were admitted before, such as recoveries, pass unchanged. Any other meets the policies."""

import re
import time
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone

from gpuplatform.accounts.audit import audit
from jobs.models import FirstSeal, Job, Kind, Origin
from jobs.sky_launch.protocol import PolicyCall
from jobs.sky_launch.resources import accelerator_of, alternatives
from jobs.sky_launch.seal import Seal, seal_of
from jobs.states import State

ATTEMPT = "jobs.launch_cluster"
REPLICA = "serve.launch_replica"
# Until then discovery may not have seen the job that an attempt belongs to.
FRESH_SECONDS = 600
NAME_LENGTH = 25  # of a task, in the name of its cluster
LAUNCH_UNDER_WAY = timedelta(minutes=1)  # from the policy's answer until SkyPilot has recorded the job
SERVICE_AT_REST = timedelta(days=7)  # A service may scale to no replicas.


def is_already_admitted(call: PolicyCall) -> bool:
    seal = seal_of(call.task)
    if seal and seal.job_id is not None:
        job = Job.objects.live().filter(pk=seal.job_id).first()
        return job is not None and _is_launch_of(call, job)
    if seal and seal.username == call.username and _is_from_controller(call, seal):
        return True
    return call.kind == ATTEMPT and _recovers_known_job(call, seal)


def _is_launch_of(call: PolicyCall, job: Job) -> bool:
    """Once SkyPilot is known to have the job, a second launch with its seal is someone's copy."""
    if call.task.get("name") != job.remote_name:
        return False
    if job.kind == Kind.CLUSTER:
        return call.kind in ("launch", "optimize") and call.cluster_name == job.remote_name
    if call.kind == ATTEMPT:
        return not job.remote_id or _is_cluster_of(call.cluster_name, job.remote_name, job.remote_id)
    return call.kind in ("jobs.launch", "optimize") and job.state == State.LAUNCHING and not job.remote_id


def _is_from_controller(call: PolicyCall, seal: Seal) -> bool:
    if seal.is_service:
        return call.kind == REPLICA
    return call.kind == ATTEMPT and time.time() - seal.issued_at < FRESH_SECONDS


def _recovers_known_job(call: PolicyCall, seal: Seal | None) -> bool:
    job = _job_of_attempt(call, seal)
    if job is None or seal:
        return job is not None
    # A job from before the policy was switched on has no seal. It gets back the GPUs it had, and no more.
    is_older = not FirstSeal.objects.filter(issued_at__lte=job.created_at).exists()
    return is_older and max(_gpus_asked(call)) <= (_gpus_had(job, call.cluster_name) or 0)


def began_in_warn_mode(call: PolicyCall, ended_at: datetime | None) -> bool:
    """Whether this is an attempt or a replica of what warn mode let through, which goes on as written.

    What was let through during an outage has no seal, so it is known by its age, and may not grow.
    """
    if ended_at is None or call.kind not in (ATTEMPT, REPLICA):
        return False
    seal, before = seal_of(call.task), ended_at + LAUNCH_UNDER_WAY
    if seal and not seal.is_let_through:
        return False
    if call.kind == REPLICA:
        had = _gpus_of_older_replicas(call, before)
        return had is not None and (seal is not None or min(_gpus_asked(call)) <= had)
    if seal:
        return is_already_admitted(call)
    job = _job_of_attempt(call, None)
    if job is None or job.created_at >= before:
        return False
    had = _gpus_had(job, call.cluster_name)
    return had is None or min(_gpus_asked(call)) <= had


def _job_of_attempt(call: PolicyCall, seal: Seal | None) -> Job | None:
    """Only on the job's own cluster, so that it cannot get a second set of machines."""
    remote_id = call.cluster_name.rpartition("-")[2]
    jobs = Job.objects.live().filter(origin=Origin.DISCOVERED, kind=Kind.MANAGED, remote_id=remote_id)
    job = jobs.first() if remote_id else None
    if job is None or job.username != call.username:
        return None
    names = (job.name, seal.name if seal else "")  # a pipeline's tasks have their own
    is_named = any(_is_cluster_of(call.cluster_name, name, remote_id) for name in names)
    return job if is_named or job.tasks.filter(remote_name=call.cluster_name).exists() else None


def _gpus_asked(call: PolicyCall) -> list[Decimal]:
    """By each of the task's choices."""
    nodes = call.task.get("num_nodes") or 1
    return [nodes * gpu.count if gpu else Decimal(0) for gpu in map(accelerator_of, alternatives(call.task))]


def _gpus_had(job: Job, cluster_name: str) -> Decimal | None:
    """None for one of a job's tasks that has had no machines yet."""
    task = job.tasks.filter(remote_name=cluster_name).last()
    return max(task.attempts.values_list("gpus", flat=True), default=None) if task else job.gpus


def _gpus_of_older_replicas(call: PolicyCall, before: datetime) -> Decimal | None:
    """None unless the service had a replica by then, and still has one now and again."""
    service = call.cluster_name.rpartition("-")[0]
    replicas = Job.objects.filter(
        origin=Origin.DISCOVERED,
        kind=Kind.CLUSTER,
        username=call.username,
        remote_name__regex=rf"^{re.escape(service)}-\d+$",
    )
    if not (replicas.live() | replicas.filter(ended_at__gt=timezone.now() - SERVICE_AT_REST)).exists():
        return None
    return max(replicas.filter(created_at__lt=before).values_list("gpus", flat=True), default=None)


def record_first_seal() -> None:
    _, is_first = FirstSeal.objects.get_or_create(id=1)
    if is_first:
        audit(None, "sky_policy.start", "SkyPilot")


def _is_cluster_of(cluster_name: str, task_name: str, remote_id: str) -> bool:
    """SkyPilot cuts a long name, and ends it with two characters of a hash."""
    name = re.sub(r"[._]", "-", task_name).lower()
    stem = re.escape(name) if len(name) <= NAME_LENGTH else re.escape(name[: NAME_LENGTH - 4]) + ".{3,4}"
    return re.fullmatch(f"{stem}-{re.escape(remote_id)}", cluster_name) is not None
