"""The task that SkyPilot gets: a plan's spec, on its options, rebuilt from known fields."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from jobs.catalog.placement import LOCAL
from jobs.policy.base import Option, Plan
from jobs.policy.merge import merge_config
from jobs.spec.infra import Infra
from jobs.spec.labels import to_labels
from jobs.spec.translate import size_resources, to_task

_MARK = re.compile(r"^# gpuplatform: (?P<edge>begin|end) (?P<name>\S+)$\n?", re.MULTILINE)


def build_task(plan: Plan, name: str, uploads_root: Path | None) -> dict[str, Any]:
    """`uploads_root` is where the submitter's files lie; None leaves local paths alone."""
    first = plan.options[0]
    mounts = {**plan.spec.mounts, **first.mounts}
    spec = replace(
        plan.spec,
        mounts={path: mount for path, mount in mounts.items() if mount is not None},
        envs=_without(plan.spec.envs, first.envs),
        secrets=_without(plan.spec.secrets, first.envs),
        setup=_with_preludes(plan.spec.setup, first.before_setup),
        run=_with_preludes(plan.spec.run, first.before_run),
    )
    task = to_task(spec, name, uploads_root)
    resources = [_resources(plan, option) for option in usable_options(plan)]
    task["resources"] = resources[0] if len(resources) == 1 else {"ordered": resources}
    if first.envs:
        task["envs"] = {**task.get("envs", {}), **first.envs}
    if first.config:
        # Our hooks come before the spec's own.
        task["config"] = merge_config(deepcopy(dict(first.config)), task.get("config", {}))
    # Or the job would get a token for the SkyPilot server.
    task["api_server_access"] = False
    return task


def usable_options(plan: Plan) -> list[Option]:
    """The best option, and the fallbacks that can share a task with it: only `resources` may differ."""
    return [option for option in plan.options if _task_level(option) == _task_level(plan.options[0])]


def preludes_in(script: str) -> dict[str, str]:
    """Those of a task that we built."""
    return {begin["name"]: script[begin.end() : end.start()] for begin, end in _marked_blocks(script)}


def _marked_blocks(script: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """The two marks of each prelude. One pattern for both would search on from every mark that never ends."""
    marks = list(_MARK.finditer(script))
    last_end = {mark["name"]: mark.start() for mark in marks if mark["edge"] == "end"}
    begin = None
    for mark in marks:
        if begin is None:
            if mark["edge"] == "begin" and mark.start() < last_end.get(mark["name"], 0):
                begin = mark
        elif mark["edge"] == "end" and mark["name"] == begin["name"]:
            yield begin, mark
            begin = None


def _without_preludes(script: str) -> str:
    parts, position = [], 0
    for begin, end in _marked_blocks(script):
        parts.append(script[position : begin.start()])
        position = end.end()
    return "".join(parts) + script[position:]


def _task_level(option: Option) -> tuple[object, ...]:
    is_local = option.offer.placement.cloud == LOCAL
    return is_local, option.mounts, option.envs, option.config, option.before_setup, option.before_run


def _without(values: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if name not in names}


def _with_preludes(script: str, preludes: Mapping[str, str]) -> str:
    """Marked, because `sky launch` hands a task that we built back to us."""
    blocks = [
        f"# gpuplatform: begin {name}\n{text.rstrip()}\n# gpuplatform: end {name}\n"
        for name, text in preludes.items()
    ]
    return "".join(blocks) + _without_preludes(script)


def _resources(plan: Plan, option: Option) -> dict[str, Any]:
    offer, placement = option.offer, option.offer.placement
    resources = size_resources(option.request)
    if placement.cloud != LOCAL:
        resources["infra"] = str(Infra(placement.cloud, placement.region, placement.zone))
    if placement.cloud == "gcp" and placement.accelerator and offer.cpus and not option.request.instance_type:
        # The size names the same host. SkyPilot takes seconds to check each GCP GPU that names its host.
        resources |= {"cpus": f"{offer.cpus:g}", "memory": f"{offer.memory_gb:g}"}
    elif placement.instance_type and not offer.cluster and placement.cloud != LOCAL:
        resources["instance_type"] = placement.instance_type
        resources.pop("cpus", None)
        resources.pop("memory", None)
    if offer.cluster:
        resources.pop("disk_tier", None)  # SkyPilot refuses one once the cluster is named
    if placement.accelerator:
        count = placement.gpus_per_node
        resources["accelerators"] = {placement.accelerator: int(count) if count % 1 == 0 else float(count)}
    resources["use_spot"] = placement.spot
    resources["labels"] = {**to_labels(plan.spec.labels), **option.labels}
    return {**resources, **deepcopy(dict(option.resources))}
