"""The task that goes back to SkyPilot: built from the plan, with what is the engineer's own put back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jobs.policy.base import Plan
from jobs.policy.merge import merge_config
from jobs.policy.task import build_task, preludes_in
from jobs.sky_launch.overrides import combined_config
from jobs.sky_launch.protocol import Task
from jobs.sky_launch.read import PASSED_THROUGH
from jobs.sky_launch.resources import OVERRIDES, alternatives
from jobs.spec.labels import encode_label
from jobs.spec.model import COST_OWNER_LABEL, Spec


def rebuild(given: Task, spec: Spec, plan: Plan) -> Task:
    """`volume_mounts` is left out: SkyPilot works it out again from `volumes`."""
    task = build_task(_with_earlier_preludes(plan), plan.spec.name, None)
    task |= {key: given[key] for key in PASSED_THROUGH if given.get(key)}
    if isinstance(given.get("workdir"), dict):  # a git repository
        task["workdir"] = given["workdir"]
    written = given.get("_metadata", {})
    metadata = {key: value for key, value in written.items() if not key.startswith("gpuplatform")}
    if metadata:
        task["_metadata"] = metadata
    config = combined_config(given, task.pop("config", {}))
    if hooks := (given.get("config") or {}).get("hooks"):
        config = merge_config(config, {"hooks": hooks})  # Ours come first.
    if config:
        task["config"] = config
    _restore_variables(task, given, spec)
    for resources in task["resources"].get("ordered", [task["resources"]]):
        _restore_labels(resources["labels"], spec.labels)
    if given.get("service") and "ordered" in task["resources"]:
        task["resources"] = _for_service(given["service"], task["resources"]["ordered"])
    return task


def _for_service(service: Mapping[str, Any], choices: list[dict[str, Any]]) -> dict[str, Any]:
    """A pool takes no ordered choices, and a spot placer only choices that differ in place alone."""
    if (service.get("replica_policy") or {}).get("spot_placer"):
        choices = [each for each in choices if {**each, "infra": ""} == {**choices[0], "infra": ""}]
    return {"ordered" if service.get("pool") in (None, False) else "any_of": choices}


def with_requested_resources(task: Task, given: Task) -> Task:
    """On an existing cluster SkyPilot checks that the task fits, so the request stays as written."""
    ours = task["resources"].get("ordered", [task["resources"]])[0]
    settled = {key: ours[key] for key in ("labels", "priority", "autostop") if key in ours}
    choices = []
    for choice in alternatives(given):
        requested = {key: value for key, value in choice.items() if key not in (OVERRIDES, "priority_class")}
        choices.append({"infra": ours["infra"], **requested, **settled})
    resources = choices[0] if len(choices) == 1 else {"ordered": choices}
    return {**task, "resources": resources, "num_nodes": given.get("num_nodes") or 1}


def _with_earlier_preludes(plan: Plan) -> Plan:
    """In our own answer a dataset's mount may have become a link in `setup`, which no policy adds again."""
    earlier = preludes_in(plan.spec.setup)
    options = (replace(option, before_setup={**earlier, **option.before_setup}) for option in plan.options)
    return replace(plan, options=tuple(options))


def _restore_variables(task: Task, given: Task, spec: Spec) -> None:
    """The page sends `envs` as secrets; here they stay `envs`. References to managed secrets stay too."""
    secrets = task.pop("secrets", {})
    envs = {name: secrets.pop(name) for name in spec.envs if name in secrets and name not in spec.secrets}
    listed = given["secrets"] if isinstance(given.get("secrets"), list) else []
    parts = {
        "envs": envs | task.get("envs", {}),
        "secrets": secrets,
        "managed_secrets": [*(given.get("managed_secrets") or []), *listed],
    }
    task |= {key: value for key, value in parts.items() if value}


def _restore_labels(labels: dict[str, Any], written: Mapping[str, str]) -> None:
    """Only the cost owner is encoded: the engineer's tools may look for the other labels as they were."""
    for key, value in written.items():
        if key != COST_OWNER_LABEL and labels.get(encode_label(key)) == encode_label(value):
            del labels[encode_label(key)]
            labels[key] = value
