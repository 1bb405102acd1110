"""Making a replica: a job that copies a dataset with rclone and checks the copy."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import yaml
from django.db import transaction
from django.utils import timezone

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.models import User
from gpuplatform.core.problems import Problem, Refusal
from jobs.backends import local_runner_allowed
from jobs.catalog.addresses import AZURE, VOLUME, Address, read_address
from jobs.catalog.models import Copy, Dataset, Replica
from jobs.catalog.sites import azure_account, provider_names
from jobs.models import Job
from jobs.spec.model import COST_OWNER_LABEL
from jobs.states import State
from jobs.submit import submit

RCLONE_TYPES = {"s3": "s3", "r2": "s3", "nebius": "s3", "gs": "gcs", AZURE: "azureblob"}
INSTALL = (
    "command -v rclone >/dev/null || { sudo -n apt-get update -q && sudo -n apt-get install -qy rclone; }"
)
# Never `sync` or `move`: nothing at the target is deleted or overwritten, and a stray file there fails the
# check. The check reads both sides back, as large objects often have no hash that two clouds share.
COPY = """set -euo pipefail
command -v rclone >/dev/null || {{ echo "rclone is not installed on this machine."; exit 1; }}
rclone size {source} | tee size.txt
if grep -Eq '^Total objects: 0( |$)' size.txt; then echo "The source holds no files."; exit 1; fi
rclone copy --immutable --checksum --transfers 16 --stats 30s --stats-log-level NOTICE {source} {target}
rclone check --download {source} {target}
echo "The copy is verified."
"""


@transaction.atomic
def start_copy(
    dataset: Dataset, site: str, address: str, *, by: User, cost_owner: str, envs: Mapping[str, str]
) -> Copy:
    """Submit the job as any other. `envs` may hold rclone's settings and keys. Raises Refusal."""
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    if dataset.replicas.filter(site=site).exists():
        raise _refusal(f"{dataset} has a replica at {site} already. Remove it first.")
    if dataset.copies.filter(site=site, job__in=Job.objects.live()).exists():
        raise _refusal(f"{dataset} is being copied to {site} already.")
    account = azure_account()
    target = read_address(address, account)
    assert target is not None
    source_site, source = _source_for(dataset, site, target, account)
    pinned = site if source.is_bucket else source_site
    spec = copy_spec(dataset.name, source, target, envs, install=not local_runner_allowed())
    spec["labels"] = {COST_OWNER_LABEL: cost_owner}
    if pinned in provider_names() or not (source.is_bucket and target.is_bucket):
        spec["cloud"] = pinned
    job = submit(yaml.dump(spec, Dumper=_SpecDumper, sort_keys=False, width=1000), by)
    dataset.copies.filter(site=site).delete()
    audit(by, "replica.copy", f"{dataset} to {site}", source=str(source), address=address, job=job.pk)
    return dataset.copies.create(site=site, address=address, job=job)


def copy_spec(
    dataset: str, source: Address, target: Address, envs: Mapping[str, str], *, install: bool
) -> dict[str, Any]:
    spec: dict[str, Any] = {
        "name": "copy-" + re.sub(r"[^a-z0-9]+", "-", dataset.lower())[:60].rstrip("-"),
        "resources": {"cpus": "2+"},
    }
    paths, settings = {}, []
    for role, address in (("source", source), ("target", target)):
        if address.is_bucket:
            paths[role] = f"{role}:{address.root}/{address.path}".rstrip("/")
            settings += _remote_settings(role, address, envs)
        elif address.scheme == VOLUME:
            paths[role] = f"/mnt/copy-{role}"
            spec.setdefault("file_mounts", {})[paths[role]] = str(address)
        else:
            paths[role] = str(address)
    if envs:
        spec["secrets"] = dict(envs)
    if install:
        spec["setup"] = INSTALL
    spec["run"] = "".join(settings) + COPY.format(**{role: shlex.quote(path) for role, path in paths.items()})
    return spec


@transaction.atomic
def register_finished_copies() -> None:
    """The job succeeds only if its check does."""
    for copy in Copy.objects.filter(job__state=State.SUCCEEDED).select_for_update(of=["self"]):
        verified = {"address": copy.address, "verified_at": timezone.now()}
        Replica.objects.update_or_create(dataset=copy.dataset, site=copy.site, defaults=verified)
        audit(None, "replica.add", f"{copy.dataset} at {copy.site}", address=copy.address, job=copy.job_id)
        copy.delete()


def _source_for(dataset: Dataset, site: str, target: Address, account: str) -> tuple[str, Address]:
    """One job must reach both ends, so at most one of them is a cluster's own storage."""
    reachable = {}
    for replica in dataset.replicas.all():
        source = read_address(replica.address, account)
        if source is None:
            continue
        if source.is_bucket and (source.path_to(target) is not None or target.path_to(source) is not None):
            raise _refusal(f"{target} overlaps the replica at {source}. Choose another place.")
        if source.is_bucket or target.is_bucket:
            reachable[replica.site] = source
    if not reachable:
        raise _refusal(f"{dataset} has no replica that a job at {site} can read. Add one in a bucket first.")
    best_site = min(reachable, key=lambda name: not reachable[name].is_bucket)
    return best_site, reachable[best_site]


def _remote_settings(role: str, address: Address, envs: Mapping[str, str]) -> list[str]:
    """Defaults for rclone's remote, which the admin's own variables replace."""
    prefix = f"RCLONE_CONFIG_{role.upper()}_"
    has_key = any(f"{prefix}{key}" in envs for key in ("ACCESS_KEY_ID", "KEY", "SERVICE_ACCOUNT_CREDENTIALS"))
    defaults = {"TYPE": RCLONE_TYPES[address.scheme], "ENV_AUTH": "false" if has_key else "true"}
    if address.scheme == AZURE:
        if not address.account:
            raise _refusal(f"{address} needs azure's storage_account. Set it, or give the https:// address.")
        defaults["ACCOUNT"] = address.account
    elif address.scheme == "gs":
        defaults["BUCKET_POLICY_ONLY"] = "true"
    elif f"{prefix}ENDPOINT" in envs:
        defaults["PROVIDER"] = "Other"
    elif address.scheme == "s3":
        defaults["PROVIDER"] = "AWS"
    else:
        raise _refusal(f"rclone needs the server of {address}. Under Variables, set {prefix}ENDPOINT.")
    return [f"export {prefix}{key}={value}\n" for key, value in defaults.items() if prefix + key not in envs]


def _refusal(message: str) -> Refusal:
    return Refusal(Problem("invalid", message))


class _SpecDumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
