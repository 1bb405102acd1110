"""From a task that SkyPilot has checked and written out to a `Spec`, with SkyPilot's meaning."""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

from gpuplatform.core.problems import Problem, Refusal
from jobs.catalog.placement import VirtualInstanceType
from jobs.kueue.layout import PRIORITY_LABEL
from jobs.policy.builtin.priority import class_of
from jobs.sky_launch.protocol import Task
from jobs.sky_launch.resources import OVERRIDES, accelerator_of, alternatives, infra_of
from jobs.spec.labels import decode_label
from jobs.spec.limits import PARSERS, parse_label
from jobs.spec.model import (
    COST_OWNER_LABEL,
    RESERVED_LABEL,
    Amount,
    Mount,
    Priority,
    Request,
    Spec,
    Spot,
    VolumeMount,
)

MAX_NUMBER = 1_000_000
# Keys that no policy decides on, and that go back as they came.
PASSED_THROUGH = (
    "job", "service", "volumes", "inputs", "outputs", "file_mounts_mapping", "_user_specified_yaml",
)  # fmt: skip
EXTRAS = (
    "accelerator_args", "autostop", "disk_size", "disk_tier", "image_id", "job_recovery", "local_disk",
    "network_tier", "ports", "volumes", "_docker_login_config", "_docker_username_for_runpod",
    "_is_image_managed", "_no_missing_accel_warnings", "_requires_fuse",
)  # fmt: skip
_TASK_KEYS = (
    "name", "resources", "num_nodes", "workdir", "file_mounts", "envs", "secrets", "managed_secrets",
    "setup", "run", "config", "volume_mounts", "api_server_access", "_metadata", *PASSED_THROUGH,
)  # fmt: skip
_RESOURCE_KEYS = (
    "infra", "cloud", "region", "zone", "instance_type", "accelerators", "gpus", "cpus", "memory",
    "use_spot", "max_hourly_cost", "labels", "priority", "priority_class", OVERRIDES, *EXTRAS,
)  # fmt: skip
_WHY_NOT = {"event_callback": "it runs on the jobs controller, outside every policy"}


def read_spec(task: Task, cost_owners: Collection[str]) -> Spec:
    choices = alternatives(task)
    _refuse_unknown(task, _TASK_KEYS, "")
    for resources in choices:
        _refuse_unknown(resources, _RESOURCE_KEYS, "resources.")
    labels = _labels(choices)
    priority = _priority(choices, labels.pop(PRIORITY_LABEL, None))
    if reserved := next(filter(RESERVED_LABEL.match, labels), None):
        raise not_allowed(f"resources.labels.{reserved}", "the platform sets it")
    # Our own answer holds the owner encoded; people write it plainly.
    owner = decode_label(labels.get(COST_OWNER_LABEL, ""), cost_owners)
    if owner in cost_owners:
        labels[COST_OWNER_LABEL] = owner
    limits = {key: _limit(key, labels.pop(key)) for key in PARSERS if key in labels}
    secrets, workdir = task.get("secrets"), task.get("workdir")
    return Spec(
        name=str(task.get("name") or ""),
        run=_script(task.get("run")),
        setup=_script(task.get("setup")),
        requests=tuple(map(read_request, choices)),
        ordered="ordered" in (task.get("resources") or {}),
        num_nodes=int(_number(task.get("num_nodes") or 1, "num_nodes")),
        priority=priority,
        labels=labels,
        envs=_texts(task.get("envs") or {}),
        secrets=_texts(secrets) if isinstance(secrets, dict) else {},
        workdir=workdir if isinstance(workdir, str) else None,
        mounts={path: _mount(mount) for path, mount in (task.get("file_mounts") or {}).items()},
        volumes=_named_volumes(task.get("volumes") or {}),
        **limits,
    )


def _limit(key: str, label: str) -> Any:
    try:
        return parse_label(key, label)
    except ValueError as error:
        raise Refusal(Problem("invalid", f"The label {key}: {error}", f"resources.labels.{key}")) from None


def read_request(resources: Mapping[str, Any]) -> Request:
    infra = infra_of(resources)
    extras = {key: resources[key] for key in EXTRAS if resources.get(key) is not None}
    instance_type, cpus, memory = (resources.get(key) for key in ("instance_type", "cpus", "memory"))
    if virtual := VirtualInstanceType.parse(instance_type or ""):
        instance_type, cpus, memory = None, virtual.cpus, virtual.memory_gb
    if str(memory).endswith("x"):  # so many GB for each CPU
        extras["memory"], memory = memory, None
    if accelerator := accelerator_of(resources):
        _number(accelerator.count, "resources.accelerators")
    cap = resources.get("max_hourly_cost")
    return Request(
        accelerator=accelerator,
        cloud=infra.cloud,
        region=infra.region,
        zone=infra.zone,
        instance_type=instance_type,
        cpus=_amount(cpus, "resources.cpus"),
        memory_gb=_amount(memory, "resources.memory"),
        spot=Spot.ONLY if resources.get("use_spot") else Spot.NEVER,
        max_hourly_cost=None if cap is None else _number(cap, "resources.max_hourly_cost"),
        extras=extras,
    )


def not_allowed(field: str, why: str) -> Refusal:
    return Refusal(Problem("not_allowed", f"{field} is not allowed: {why}. Remove it.", field))


def _refuse_unknown(given: Mapping[str, Any], known: Collection[str], prefix: str) -> None:
    for key, value in given.items():
        if key not in known and value is not None:
            raise not_allowed(f"{prefix}{key}", _WHY_NOT.get(key, "the policies do not know what it does"))


def _labels(choices: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for resources in choices:
        for key, value in _texts(resources["labels"]).items():
            if labels.setdefault(key, value) != value:
                message = f"The label {key} differs between the choices under resources. Give it one value."
                raise Refusal(Problem("conflict", message, "resources.labels"))
    return labels


def _priority(choices: list[dict[str, Any]], label: str | None) -> Priority | None:
    """The highest that the task asks for in any way, so that no way escapes the check."""
    names = {label, *(resources.get("priority_class") for resources in choices)} - {None}
    if unknown := names - set(Priority):
        message = f"'{unknown.pop()}' is no priority class. Use one of: {', '.join(Priority)}."
        raise Refusal(Problem("invalid", message, "resources.priority_class"))
    names |= {class_of(each["priority"]) for each in choices if each.get("priority") is not None}
    return next((priority for priority in Priority if priority in names), None)


def _amount(written: Any, field: str) -> Amount | None:
    if written is None:
        return None
    return Amount(_number(str(written).removesuffix("+"), field), exact=not str(written).endswith("+"))


def _number(written: Any, field: str) -> Decimal:
    number = Decimal(str(written))
    if not number.is_finite() or not Decimal("0.0001") <= number <= MAX_NUMBER:
        raise Refusal(Problem("invalid", f"{field} must be above 0 and at most {MAX_NUMBER:,}.", field))
    return number


def _mount(written: Any) -> Mount:
    if isinstance(written, str):
        return Mount(written)
    options = dict(written)
    # A list of local paths stays among the options.
    source = options.pop("source") if isinstance(options.get("source"), str) else ""
    return Mount(source, options)


def _named_volumes(written: Mapping[str, Any]) -> dict[str, VolumeMount]:
    """A scratch volume or a host's path has no name, and belongs to no team."""
    names = {path: each.get("name") if isinstance(each, dict) else each for path, each in written.items()}
    return {path: VolumeMount(str(name)) for path, name in names.items() if name}


def _script(written: Any) -> str:
    return "\n".join(written) if isinstance(written, list) else str(written or "")


def _texts(values: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in values.items() if value is not None}
