"""From a `Spec` to a SkyPilot task, built from known fields alone."""

import shlex
from copy import deepcopy
from pathlib import Path
from typing import Any

from gpuplatform.core.money import plain
from jobs.spec.model import Amount, Mount, Repository, Request, Spec, VolumeMount
from jobs.spec.uploads import confined

_GIT_TOKEN = '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'


def to_task(spec: Spec, name: str, uploads_root: Path | None) -> dict[str, Any]:
    """All but `resources`, which the placement decides.

    Local paths come to lie under `uploads_root`. None leaves them alone, which is for `sky launch` only.
    """
    setup = [_fetch(spec.repository) if spec.repository else "", spec.setup]
    task = {
        "name": name,
        "num_nodes": spec.num_nodes,
        "job": spec.scheduling_timeout and {"wait_for_scheduling_timeout": spec.scheduling_timeout},
        "workdir": spec.workdir and _local(spec.workdir, uploads_root),
        "file_mounts": {target: to_mount(mount, uploads_root) for target, mount in spec.mounts.items()},
        "volumes": {target: _to_volume(mount) for target, mount in spec.volumes.items()},
        "secrets": {**spec.envs, **spec.secrets},  # SkyPilot redacts these, and shows envs to everyone
        "setup": "\n".join(filter(None, setup)),
        "run": spec.run,
        "config": spec.hooks and {"hooks": [deepcopy(dict(hook)) for hook in spec.hooks]},
    }
    return {key: value for key, value in task.items() if value}


def size_resources(request: Request) -> dict[str, Any]:
    """The keys of `resources` that hold wherever the job is placed."""
    resources = {
        "instance_type": request.instance_type,
        "cpus": _amount(request.cpus),
        "memory": _amount(request.memory_gb),
        **deepcopy(dict(request.extras)),
    }
    return {key: value for key, value in resources.items() if value is not None}


def to_mount(mount: Mount, uploads_root: Path | None) -> str | dict[str, Any]:
    source = _local(mount.source, uploads_root) if mount.is_local else mount.source
    if not mount.options:
        return source
    return {**mount.options, "source": source} if source else dict(mount.options)


def _to_volume(mount: VolumeMount) -> str | dict[str, str]:
    return {"name": mount.name, "sub_path": mount.sub_path} if mount.sub_path else mount.name


def _amount(amount: Amount | None) -> str | None:
    if amount is None:
        return None
    return plain(amount.value) if amount.exact else f"{plain(amount.value)}+"


def _local(path: str, uploads_root: Path | None) -> str:
    return path if uploads_root is None else str(uploads_root / confined(path))


def _fetch(repository: Repository) -> str:
    # The empty helper first drops any that the machine has: only the spec's own token is offered.
    credentials = ["-c", "credential.helper=", "-c", f"credential.helper={_GIT_TOKEN}"]
    fetch = shlex.join(
        ["git", *credentials, "fetch", "-q", "--depth=1", "--", repository.url, repository.ref]
    )
    return f"git init -q . && GIT_TERMINAL_PROMPT=0 {fetch} && git checkout -qf FETCH_HEAD || exit 1"
