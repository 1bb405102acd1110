"""Putting a cluster's own storage at a path on the job."""

import hashlib
import shlex
from typing import Any

from jobs.catalog.addresses import VOLUME, Address
from jobs.policy.base import Option


def with_volume(option: Option, path: str, address: Address, *, read_only: bool = False) -> Option:
    # One volume for each claim: a Pod that lists a claim twice never starts.
    name = f"gpuplatform-{_digest(address.root)}"
    mount: dict[str, Any] = {"name": name, "mountPath": path}
    if address.path:
        mount["subPath"] = address.path
    if read_only:
        mount["readOnly"] = True
    volume = {"name": name, "persistentVolumeClaim": {"claimName": address.root}}
    pod = {"containers": [{"volumeMounts": [mount]}], "volumes": [volume]}
    return option.adding(config={"kubernetes": {"pod_config": {"spec": pod}}})


def with_own_storage(option: Option, path: str, address: Address, *, read_only: bool) -> Option:
    """A volume or a shared directory in place of the spec's mount at `path`."""
    option = option.adding(mounts={path: None})
    if address.scheme != VOLUME:
        return _with_link(option, path, str(address))
    if path.startswith("/"):
        return with_volume(option, path, address, read_only=read_only)
    # Only the job knows where its home is.
    place = f"/mnt/datasets/{_digest(path)}"
    return _with_link(with_volume(option, place, address, read_only=read_only), path, place)


def _with_link(option: Option, path: str, target: str) -> Option:
    path_on_job = path.rstrip("/")
    link = f"~/{shlex.quote(path_on_job[2:])}" if path.startswith("~/") else shlex.quote(path_on_job)
    script = f'mkdir -p -- "$(dirname -- {link})" && ln -sfT -- {shlex.quote(target)} {link} || exit 1'
    return option.adding(before_setup={f"mount-{_digest(path)}": script})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
