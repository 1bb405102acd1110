"""Warn mode: a launch that is ready is governed as ever, and any other runs as its author wrote it."""

from dataclasses import replace

from django.core.cache import cache
from django.db import transaction

from gpuplatform.accounts.models import Organisation, SkyLaunchMode
from gpuplatform.core.faults import report_fault
from gpuplatform.core.problems import Problem, Refusal
from jobs.policy.pipeline import POLICY_ERROR
from jobs.sky_launch import readiness
from jobs.sky_launch.admitted import ATTEMPT, REPLICA, began_in_warn_mode, is_already_admitted
from jobs.sky_launch.govern import CONTROLLER_LAUNCHES, SERVICES, govern, with_legal_labels
from jobs.sky_launch.groups import REMEMBER_SECONDS
from jobs.sky_launch.protocol import PolicyCall, PolicyReply, read_mapping
from jobs.sky_launch.seal import seal_of, sealed
from jobs.sky_launch.server_config import ignored_client_keys

LET_THROUGH = "This launch goes through for now, but it will be refused once the policies are enforced:"


def answer(call: PolicyCall, organisation: Organisation) -> PolicyReply:
    """Raises a Refusal whose text is for the engineer's terminal."""
    if call.at_client or call.kind in ("validate", "exec"):
        return govern(call)
    if organisation.sky_launch_mode == SkyLaunchMode.WARN:
        return _warn(call)
    if began_in_warn_mode(call, organisation.warn_ended_at):
        return _as_written(call)
    try:
        reply = govern(call)
    except Refusal as refusal:
        if _is_by_a_person(call):  # A refused preview is the end of its launch.
            readiness.record(call.username, refusal.problems)
        raise
    if _is_by_a_person(call) and not call.is_preview:
        readiness.record(call.username)
    return reply


def _warn(call: PolicyCall) -> PolicyReply:
    if call.kind in CONTROLLER_LAUNCHES:
        return _as_written(call)
    if call.kind in (ATTEMPT, REPLICA):
        seal = seal_of(call.task)
        is_governed = seal and not seal.is_let_through and is_already_admitted(call)
        return govern(call) if is_governed else _as_written(call)
    problems = _client_config_problems(call)
    try:
        with transaction.atomic():  # What the policies audit holds only for a launch that they govern.
            reply = govern(call)
            if call.group and not _group_is_ready(call):
                problems.append(Problem("group", "Another task of this job group is not ready."))
            transaction.set_rollback(bool(problems))
    except Refusal as refusal:
        problems = [*refusal.problems, *problems]
    except Exception as error:
        problems = [Problem(POLICY_ERROR, report_fault("gpuplatform's check of this launch", error))]
    if _is_by_a_person(call) and not call.is_preview:
        readiness.record(call.username, problems)
    if problems:
        return _let_through(call, problems)
    if call.kind in ("jobs.launch", "optimize"):
        # SkyPilot wants one config for all tasks, and another may not be ready. Each attempt gets ours.
        return replace(reply, config=call.config)
    return reply


def _group_is_ready(call: PolicyCall) -> bool:
    """A task that we place could not run beside one that keeps its own place."""

    def check() -> bool:
        try:
            for text in call.group:
                govern(replace(call, kind="optimize", task=read_mapping(text)))
        except Refusal:
            return False
        return True

    key = f"group-is-ready:{call.group_id}"
    return bool(cache.get_or_set(key, check, REMEMBER_SECONDS)) if call.group_id else check()


def _let_through(call: PolicyCall, problems: list[Problem]) -> PolicyReply:
    task = with_legal_labels(call.task)
    if call.kind == "jobs.launch" or call.kind in SERVICES:
        task = sealed(task, username=call.username, is_service=call.kind in SERVICES, is_let_through=True)
    reasons = "".join(f"\n  - {problem.message}" for problem in problems)
    return PolicyReply(task, call.config, (LET_THROUGH + reasons,))


def _as_written(call: PolicyCall) -> PolicyReply:
    return PolicyReply(with_legal_labels(call.task), call.config)


def _client_config_problems(call: PolicyCall) -> list[Problem]:
    """Enforcing drops these settings in silence, which could break a job that relies on them."""
    keys = ignored_client_keys(call.config, call.server_config)
    message = (
        f"Your SkyPilot config sets {', '.join(keys)}, which will be ignored. Move that under the task's "
        "config, or ask an admin to set it on the server."
    )
    return [Problem("client_config", message)] if keys else []


def _is_by_a_person(call: PolicyCall) -> bool:
    """Not a controller's launch, nor the platform's own."""
    if call.kind not in ("launch", "optimize", "jobs.launch", *SERVICES):
        return False
    seal = seal_of(call.task)
    return seal is None or seal.job_id is None
