from dataclasses import replace

from gpuplatform.accounts.access import is_admin
from jobs.catalog.addresses import VOLUME, Address, read_address
from jobs.catalog.datasets import Holding, holding_of, load_holdings
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import Site, azure_account
from jobs.policy.base import Option, Outcome, Plan, Policy, Submission, changed, refused
from jobs.policy.builtin.mounting import with_own_storage
from jobs.spec.model import Mount

# The long form's keys that name the bucket, and so do not hold for another replica.
BUCKET_KEYS = ("name", "store", "source")


class LocalityPolicy(Policy):
    """A job that mounts a dataset runs where a replica is, and reads that replica."""

    name = "locality"

    def apply(self, plan: Plan, submission: Submission) -> Outcome | None:
        sources = {path: mount.source for path, mount in plan.spec.mounts.items() if "://" in mount.source}
        if not sources or not plan.options:
            return None
        account = azure_account()
        holdings = load_holdings(account)
        written: dict[str, Address] = {}
        datasets: dict[str, Holding] = {}
        for path, source in sources.items():
            address = read_address(source, account)
            if address and (holding := holding_of(address, holdings)):
                written[path], datasets[path] = address, holding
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
            path, holding = next((p, h) for p, h in datasets.items() if not h.any_bucket())
            message = (
                f"Dataset {holding.dataset} can be read only on {' or '.join(holding.replicas)}, where this "
                "job cannot run. Change its cloud or resources, or ask an admin for a replica in a bucket."
            )
            return refused(message, f"file_mounts.{path}")
        for path, address in written.items():
            options = [_reading(option, plan, path, address, datasets.get(path)) for option in options]
        messages, warnings = _explain(plan, plan.site_of(options[0]), written, datasets)
        return changed(replace(plan, options=tuple(options)), " ".join(messages), *warnings)


def _on_one_kubernetes(plan: Plan) -> bool:
    pinned = all(option.request.cloud for option in plan.options)
    return pinned and {(o.offer.site, o.offer.placement.cloud) for o in plan.options} == {
        (plan.options[0].offer.site, KUBERNETES)
    }


def _nearest_options(plan: Plan, datasets: dict[str, Holding]) -> list[Option]:
    """Those at the sites that lack the fewest of the job's datasets, and can reach the rest."""
    lacking = {}
    for site in {option.offer.site: plan.site_of(option) for option in plan.options}.values():
        far = [holding for holding in datasets.values() if holding.at(site) is None]
        if all(holding.any_bucket() for holding in far):
            lacking[site.name] = len({holding.dataset for holding in far})
    fewest = min(lacking.values(), default=0)
    return [option for option in plan.options if lacking.get(option.offer.site) == fewest]


def _address_at(site: Site, written: Address, holding: Holding | None) -> Address:
    if holding is None:
        return written
    return holding.at(site) or (written if written.is_bucket else holding.any_bucket()) or written


def _reading(option: Option, plan: Plan, path: str, written: Address, holding: Holding | None) -> Option:
    address = _address_at(plan.site_of(option), written, holding)
    if not address.is_bucket:
        return with_own_storage(option, path, address, read_only=holding is not None)
    if address == written:
        return option
    mount = plan.spec.mounts[path]
    kept = {key: value for key, value in mount.options.items() if key not in BUCKET_KEYS}
    # SkyPilot mounts whole buckets only. A path below one it copies, as it does the short form.
    return replace(option, mounts={**option.mounts, path: Mount(str(address), {} if address.path else kept)})


def _explain(
    plan: Plan, site: Site, written: dict[str, Address], datasets: dict[str, Holding]
) -> tuple[list[str], list[str]]:
    messages, warnings = [], []
    for path, named in written.items():
        holding = datasets.get(path)
        address = _address_at(site, named, holding)
        if holding is None:
            messages.append(f"{path} is {address} on {site.name}.")
            continue
        places = ", ".join(holding.replicas)
        messages.append(
            f"{path} is dataset {holding.dataset} (at {places}); on {site.name} it reads {address}."
        )
        if holding.at(site) is None:
            warnings.append(
                f"Data will cross clouds: dataset {holding.dataset} has no replica at {site.name}, so the "
                f"job reads {address}. That is slower, and the transfer is charged outside these costs."
            )
        mode = str(plan.spec.mounts[path].options.get("mode", "")).upper()
        if mode.startswith("MOUNT") and address != named:
            warnings.append(
                f"{path} is a replica, for reading. What the job writes there does not reach {named}."
            )
    return messages, warnings
