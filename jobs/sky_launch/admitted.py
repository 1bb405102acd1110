"""Launches that were admitted before, such as recoveries, pass unchanged. Any other meets the policies."""

import re
import time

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
    """Only on the job's own cluster, so that it cannot get a second set of machines."""
    remote_id = call.cluster_name.rpartition("-")[2]
    jobs = Job.objects.live().filter(origin=Origin.DISCOVERED, kind=Kind.MANAGED, remote_id=remote_id)
    job = jobs.first() if remote_id else None
    if job is None or job.username != call.username:
        return False
    names = (job.name, seal.name if seal else "")  # a pipeline's tasks have their own
    task = job.tasks.filter(remote_name=call.cluster_name).last()
    if not task and not any(_is_cluster_of(call.cluster_name, name, remote_id) for name in names):
        return False
    if seal:
        return True
    # A job from before the policy was switched on has no seal. It gets back the GPUs it had, and no more.
    nodes = call.task.get("num_nodes") or 1
    accelerators = filter(None, map(accelerator_of, alternatives(call.task)))
    asked = nodes * max((accelerator.count for accelerator in accelerators), default=0)
    had = max(task.attempts.values_list("gpus", flat=True), default=0) if task else job.gpus
    return asked <= had and not FirstSeal.objects.filter(issued_at__lte=job.created_at).exists()


def record_first_seal() -> None:
    _, is_first = FirstSeal.objects.get_or_create(id=1)
    if is_first:
        audit(None, "sky_policy.start", "SkyPilot")


def _is_cluster_of(cluster_name: str, task_name: str, remote_id: str) -> bool:
    """SkyPilot cuts a long name, and ends it with two characters of a hash."""
    name = re.sub(r"[._]", "-", task_name).lower()
    stem = re.escape(name) if len(name) <= NAME_LENGTH else re.escape(name[: NAME_LENGTH - 4]) + ".{3,4}"
    return re.fullmatch(f"{stem}-{re.escape(remote_id)}", cluster_name) is not None
