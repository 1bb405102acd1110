"""From a `Spec` to a SkyPilot task, built from known fields alone."""

import shlex
from copy import deepcopy
from pathlib import Path
from typing import Any

from gpuplatform.core.money import plain
from jobs.spec.infra import Infra
from jobs.spec.labels import to_labels
from jobs.spec.model import Amount, Mount, Repository, Request, Spec, Spot
from jobs.spec.uploads import confined

_GIT_TOKEN = '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'


def to_task(spec: Spec, name: str, uploads_root: Path | None) -> dict[str, Any]:
    """Local paths come to lie under `uploads_root`. None leaves them alone: for `sky launch` only."""
    setup = [_fetch(spec.repository) if spec.repository else "", spec.setup]
    task = {
        "name": name,
        "resources": _all_resources(spec),
        "num_nodes": spec.num_nodes,
        "workdir": spec.workdir and _local(spec.workdir, uploads_root),
        "file_mounts": {target: to_mount(mount, uploads_root) for target, mount in spec.mounts.items()},
        "secrets": {**spec.envs, **spec.secrets},  # SkyPilot redacts these, and shows envs to everyone
        "setup": "\n".join(filter(None, setup)),
        "run": spec.run,
    }
    return {key: value for key, value in task.items() if value}


def to_resources(request: Request) -> dict[str, Any]:
    """SkyPilot's resource keys. Its `use_spot` means spot only, so allowed spot is left to the placement."""
    resources = {
        "infra": str(Infra(request.cloud, request.region, request.zone)) or None,
        "instance_type": request.instance_type,
        "accelerators": request.accelerator and str(request.accelerator),
        "cpus": _amount(request.cpus),
        "memory": _amount(request.memory_gb),
        "use_spot": request.spot is Spot.ONLY,
        "max_hourly_cost": request.max_hourly_cost and float(request.max_hourly_cost),
        **deepcopy(dict(request.extras)),
    }
    return {key: value for key, value in resources.items() if value is not None}


def to_mount(mount: Mount, uploads_root: Path | None) -> str | dict[str, Any]:
    source = _local(mount.source, uploads_root) if mount.is_local else mount.source
    if not mount.options:
        return source
    return {**mount.options, "source": source} if source else dict(mount.options)


def _all_resources(spec: Spec) -> dict[str, Any]:
    alternatives = []
    for request in spec.requests:
        resources = to_resources(request)
        if request.spot is Spot.ALLOWED:
            alternatives.append(resources | {"use_spot": True})
        alternatives.append(resources)
    labels = {"labels": to_labels(spec.labels)} if spec.labels else {}
    if len(alternatives) == 1:
        return alternatives[0] | labels
    return {"ordered" if spec.ordered else "any_of": alternatives, **labels}


def _amount(amount: Amount | None) -> str | None:
    return None if amount is None else plain(amount.value) + ("" if amount.exact else "+")


def _local(path: str, uploads_root: Path | None) -> str:
    return path if uploads_root is None else str(uploads_root / confined(path))


def _fetch(repository: Repository) -> str:
    # The empty helper first drops any that the machine has: only the spec's own token is offered.
    credentials = ["-c", "credential.helper=", "-c", f"credential.helper={_GIT_TOKEN}"]
    fetch = shlex.join(
        ["git", *credentials, "fetch", "-q", "--depth=1", "--", repository.url, repository.ref]
    )
    return f"git init -q . && GIT_TERMINAL_PROMPT=0 {fetch} && git checkout -qf FETCH_HEAD || exit 1"
