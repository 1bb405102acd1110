import re
from dataclasses import replace

from gpuplatform.accounts.access import is_admin
from jobs.catalog.addresses import VOLUME, Address, read_address
from jobs.catalog.datasets import BY_NAME, Replicas, address_by_name, load_replicas, replicas_of
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import Site, azure_account
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, refused
from jobs.policy.builtin.mounting import with_own_storage
from jobs.spec.model import Mount

# The long form's keys that name the bucket, and so do not hold for another replica.
BUCKET_KEYS = ("name", "store", "source")
# `sky` takes a shared directory for the engineer's own, and its server keeps that path below this folder.
_UPLOADED = re.compile(r"^/.*?/api_server/clients/[^/]+/file_mounts(/blobs/[^/]+)?(?=/)")


class LocalityPolicy(Policy):
    """A job that mounts a dataset runs where a replica is, and reads that replica."""

    name = "locality"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        sources = {
            path: mount.source if "://" in mount.source else _UPLOADED.sub("", mount.source)
            for path, mount in plan.spec.mounts.items()
            if "://" in mount.source or submission.from_sky
        }
        if not sources or not plan.options:
            return None
        account = azure_account()
        known = load_replicas(account)
        written: dict[str, Address] = {}
        datasets: dict[str, Replicas] = {}
        for path, source in sources.items():
            address = read_address(source, account)
            if source.startswith(BY_NAME) and not (address := address_by_name(source, known)):
                message = f"{source} names no dataset that has a replica. The Datasets page lists them."
                return refused(message, f"file_mounts.{path}")
            replicas = replicas_of(address, known) if address else None
            if address and replicas:
                written[path] = address
                is_mounted_bucket = address.is_bucket and _is_mounted(plan.spec.mounts[path])
                datasets[path] = replicas.mountable() if is_mounted_bucket else replicas
            elif source.startswith(f"{VOLUME}://"):
                # A volume may be anyone's. An admin's copy job mounts one to fill it.
                if address is None or not is_admin(submission.user) or not _on_one_kubernetes(plan):
                    fix = "An admin can register it on the Datasets page."
                    return refused(f"{source} is no replica of a dataset. {fix}", f"file_mounts.{path}")
                written[path] = address
        if not written:
            return None

        options = _nearest_options(plan, datasets)
        if not options:
            path, replicas = next((path, one) for path, one in datasets.items() if not one.any_bucket())
            message = (
                f"Dataset {replicas.dataset} can be read only on {' or '.join(replicas.by_site)}, where this "
                "job cannot run. Change its cloud or resources, or ask an admin for a replica in a bucket."
            )
            return refused(message, f"file_mounts.{path}")
        for path, address in written.items():
            options = [_with_mount(option, plan, path, address, datasets.get(path)) for option in options]
        messages, warnings = _explain(plan, plan.site_of(options[0]), written, datasets)
        return changed(replace(plan, options=tuple(options)), " ".join(messages), *warnings)


def _is_mounted(mount: Mount) -> bool:
    return str(mount.options.get("mode", "")).upper().startswith("MOUNT")


def _on_one_kubernetes(plan: Plan) -> bool:
    pinned = all(option.request.cloud for option in plan.options)
    sites = {option.offer.site for option in plan.options}
    return pinned and len(sites) == 1 and plan.options[0].offer.placement.cloud == KUBERNETES


def _nearest_options(plan: Plan, datasets: dict[str, Replicas]) -> list[Option]:
    """Those at the sites that lack the fewest of the job's datasets, and can reach the rest."""
    lacking = {}
    for site in {option.offer.site: plan.site_of(option) for option in plan.options}.values():
        far = [replicas for replicas in datasets.values() if replicas.at(site) is None]
        if all(replicas.any_bucket() for replicas in far):
            lacking[site.name] = len({replicas.dataset for replicas in far})
    fewest = min(lacking.values(), default=0)
    return [option for option in plan.options if lacking.get(option.offer.site) == fewest]


def _address_at(site: Site, written: Address, replicas: Replicas | None) -> Address:
    if replicas is None:
        return written
    return replicas.at(site) or (written if written.is_bucket else replicas.any_bucket()) or written


def _with_mount(option: Option, plan: Plan, path: str, written: Address, replicas: Replicas | None) -> Option:
    address = _address_at(plan.site_of(option), written, replicas)
    if not address.is_bucket:
        return with_own_storage(option, path, address, read_only=replicas is not None)
    mount = plan.spec.mounts[path]
    if address == written and not mount.source.startswith(BY_NAME):
        return option
    kept = {key: value for key, value in mount.options.items() if key not in BUCKET_KEYS}
    # SkyPilot mounts whole buckets only. A path below one it copies, as it does the short form.
    return option.adding(mounts={path: Mount(str(address), {} if address.path else kept)})


def _explain(
    plan: Plan, site: Site, written: dict[str, Address], datasets: dict[str, Replicas]
) -> tuple[list[str], list[str]]:
    messages, warnings = [], []
    for path, named in written.items():
        replicas = datasets.get(path)
        address = _address_at(site, named, replicas)
        if replicas is None:
            messages.append(f"{path} is {address} on {site.name}.")
            continue
        places = ", ".join(replicas.by_site)
        messages.append(
            f"{path} is dataset {replicas.dataset} (at {places}); on {site.name} it reads {address}."
        )
        is_mounted = _is_mounted(plan.spec.mounts[path])
        if replicas.at(site) is None:
            where = f"{site.name} that can be mounted" if is_mounted else site.name
            warnings.append(
                f"Data will cross clouds: dataset {replicas.dataset} has no replica at {where}, so the "
                f"job reads {address}. That is slower, and the transfer is charged outside these costs."
            )
        if is_mounted and address != named:
            warnings.append(
                f"{path} is a replica, for reading. What the job writes there does not reach {named}."
            )
    return messages, warnings
