"""The answer to each kind of admin-policy request. None of them creates a job: discovery finds those."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs.admission import launches
from jobs.catalog.models import Cluster
from jobs.catalog.workspaces import active_in
from jobs.kueue.layout import PRIORITY_LABEL, context_of
from jobs.lifecycle import backlog
from jobs.policy.base import Plan, Stage, Submission, Verdict
from jobs.sky_launch.admitted import is_already_admitted, record_first_seal
from jobs.sky_launch.groups import in_one_place, pinned_with_its_group
from jobs.sky_launch.overrides import own_claims
from jobs.sky_launch.protocol import (
    NO_PLUGIN,
    PROBE_ANSWER,
    PROBE_NAME,
    SEPARATE_CONTROLLER,
    Config,
    PolicyCall,
    PolicyReply,
    Task,
)
from jobs.sky_launch.read import not_allowed, read_request, read_spec
from jobs.sky_launch.rebuild import rebuild, with_requested_resources
from jobs.sky_launch.resources import accelerator_of, alternatives
from jobs.sky_launch.seal import sealed
from jobs.sky_launch.server_config import reset, without_queues
from jobs.sky_launch.users import submitter
from jobs.spec.labels import encode_label
from jobs.spec.model import COST_OWNER_LABEL
from jobs.submit import apply_policies
from jobs.volumes.claims import refuse_other_teams_claims

# Only the server gives these names to a request.
CONTROLLER_LAUNCHES = ("jobs.launch_controller", "serve.launch_controller")
SERVICES = ("serve.up", "serve.update", "jobs.pool_apply")
LEGAL_LABEL = re.compile(r"[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?")


def govern(call: PolicyCall) -> PolicyReply:
    """Raises a Refusal whose text is for the engineer's terminal."""
    # A client has no user to judge, and the server asks again. `sky exec` gets no new machines.
    if call.at_client or call.kind == "exec":
        return PolicyReply(call.task, call.config)
    if call.kind == "validate" and call.task.get("name") == PROBE_NAME:
        faults = [] if call.has_plugin else [NO_PLUGIN]
        faults += map(SEPARATE_CONTROLLER.format, call.separate_controllers)
        raise Refusal(Problem("probe", " ".join([PROBE_ANSWER, *faults])))
    if call.kind == "validate":
        # SkyPilot drops this answer, and `sky exec` and recoveries ask for it too, so it refuses nothing.
        return PolicyReply(with_legal_labels(call.task), call.config)
    contexts = [context_of(cluster) for cluster in Cluster.objects.filter(kueue=True)]
    config = reset(call.config, call.server_config, contexts)
    if call.kind in CONTROLLER_LAUNCHES:
        _check_controller(call)
        return PolicyReply(call.task, without_queues(config))
    if is_already_admitted(call):
        return PolicyReply(call.task, config)
    try:
        return _admit(call, submitter(call.username), config)
    except Refusal:
        launches.withdraw(call.group_id)
        raise


@transaction.atomic  # a refusal takes back what the policies have audited
def _admit(call: PolicyCall, user: User, config: Config) -> PolicyReply:
    owners = [owner.name for owner in cost_owners_of(user)]
    spec = launches.with_its_jobs_limits(read_spec(call.task, owners), user, call.group_id)
    if call.existing:
        machines = replace(read_request(call.existing["resources"]), extras=spec.requests[0].extras)
        nodes = max(spec.num_nodes, call.existing["num_nodes"])
        spec = replace(spec, requests=(machines,), num_nodes=nodes)
    stage = Stage.PREVIEW if call.is_preview else Stage.ADMISSION
    remote_name = call.cluster_name if call.kind == "launch" else ""
    is_same_size = call.existing is not None and spec.num_nodes == call.existing["num_nodes"]
    is_running = is_same_size and launches.live_cluster(call.cluster_name).exists()
    submission = Submission(
        user,
        stage,
        from_sky=True,
        is_service=call.kind in SERVICES,
        in_pool=call.in_pool,
        remote_name=remote_name,
        request=call.group_id,
        workspace=active_in(call.config),
        has_machines=is_running or call.in_pool,
    )
    if call.group:
        spec = pinned_with_its_group(spec, call, owners, submission)
    result = apply_policies(spec, submission)
    if result.problems:
        needs_hints = result.plan.cost_owner is None and not call.has_plugin
        hints = _label_hints(owners) if needs_hints else []
        raise Refusal([*result.problems, *hints])
    plan = in_one_place(result.plan) if call.group else result.plan
    if plan.cost_owner:
        refuse_other_teams_claims(own_claims(call.task, plan.options[0].config), plan.cost_owner.team)
    if not is_running:
        launches.admit(_sky_launch(call, user), plan)
    task = rebuild(call.task, spec, plan)
    if call.existing:
        task = with_requested_resources(task, call.task)
    if call.kind == "jobs.launch":
        _check_launch_slots(result.plan)
        record_first_seal()
    if call.kind == "jobs.launch" or call.kind in SERVICES:
        task = sealed(task, username=call.username, is_service=call.kind in SERVICES)
    changes = (outcome.message for outcome in result.outcomes if outcome.verdict is Verdict.CHANGED)
    return PolicyReply(task, config, (*changes, *result.warnings))


def _sky_launch(call: PolicyCall, user: User) -> launches.SkyLaunch:
    copies = _most_replicas(call.task) if call.kind in SERVICES else 1
    return launches.SkyLaunch(
        user,
        call.cluster_name,
        call.group_id,
        is_group=bool(call.group),
        copies=0 if call.in_pool else copies,
        jobs=call.num_jobs,
        is_preview=call.is_preview,
    )


def _most_replicas(task: Task) -> int:
    """Its replicas start without meeting the policies again, so a service counts at its largest."""
    service = task.get("service") or task.get("pool") or {}
    keys = ("replicas", "min_replicas", "max_replicas", "workers", "min_workers", "max_workers")
    sections = [
        each
        for each in (service, service.get("replica_policy"), service.get("pool"))
        if isinstance(each, dict)
    ]
    return max(int(section.get(key) or 1) for section in sections for key in keys)


def _label_hints(owners: list[str]) -> Iterator[Problem]:
    for owner in owners:
        label = encode_label(owner)
        if label != owner:
            yield Problem("label_spelling", f"If SkyPilot rejects {owner} as a label, write {label}.")


def with_legal_labels(given: Task) -> Task:
    """It keeps SkyPilot and Kubernetes from rejecting a cost owner such as search/ranking as a label."""
    task = deepcopy(given)
    resources = task.get("resources") or {}
    for each in (resources, *resources.get("any_of", []), *resources.get("ordered", [])):
        labels = each.get("labels") or {}
        for key in (COST_OWNER_LABEL, "max_duration", "max_cost"):
            if key in labels and not LEGAL_LABEL.fullmatch(str(labels[key])):
                labels[key] = encode_label(str(labels[key]))
    return task


def _check_launch_slots(plan: Plan) -> None:
    """A job that waits in Kueue holds a launch slot, and `sky` has no backlog to wait in."""
    if PRIORITY_LABEL in plan.options[0].labels and not backlog.has_slot_for(plan.priority):
        message = (
            "Too many managed jobs wait for machines already, and urgent ones must keep a way in. Try again "
            f"later, or submit it at {settings.PUBLIC_URL}{reverse('jobs:new')}, where it waits its turn."
        )
        raise Refusal(Problem("backlog_full", message))


def _check_controller(call: PolicyCall) -> None:
    """A client's config chooses the controller's machine, which no policy sees."""
    section = call.kind.partition(".")[0]
    client, server = (
        config.get(section, {}).get("controller", {}).get("resources", {})
        for config in (call.config, call.server_config or {})
    )
    chosen = alternatives({"resources": client})
    if client != server and any(accelerator_of(each) or each.get("instance_type") for each in chosen):
        raise not_allowed(f"{section}.controller.resources", "it names GPUs or an instance type")
