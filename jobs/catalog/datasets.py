"""Which dataset an address belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass

from jobs.catalog.addresses import Address, checked_address, read_address
from jobs.catalog.models import Dataset, Replica
from jobs.catalog.sites import Site, site_clouds

BY_NAME = "dataset://"


@dataclass(frozen=True)
class Replicas:
    """Where a dataset is, or one part of it."""

    dataset: str
    by_site: Mapping[str, Address]

    def at(self, site: Site) -> Address | None:
        """A cluster also reads a bucket of the cloud that hosts it."""
        hosted = self.by_site.get(site.provider)
        return self.by_site.get(site.name) or (hosted if hosted and hosted.is_bucket else None)

    def mountable(self) -> "Replicas":
        """SkyPilot mounts whole buckets only. A path below one is copied, and writes to it are lost."""
        kept = {site: place for site, place in self.by_site.items() if not (place.is_bucket and place.path)}
        return Replicas(self.dataset, kept)

    def any_bucket(self) -> Address | None:
        return next((address for address in self.by_site.values() if address.is_bucket), None)


def load_replicas(azure_account: str) -> list[Replicas]:
    datasets: dict[str, dict[str, Address]] = {}
    for name, site, text in Replica.objects.values_list("dataset__name", "site", "address"):
        if address := read_address(text, azure_account):
            datasets.setdefault(name, {})[site] = address
    return [Replicas(name, by_site) for name, by_site in datasets.items()]


def address_by_name(source: str, known: list[Replicas]) -> Address | None:
    """What dataset://NAME/path stands for. Any replica would do, and a bucket can be read everywhere."""
    name, _, below = source.removeprefix(BY_NAME).partition("/")
    replicas = next((each for each in known if each.dataset.lower() == name.lower()), None)
    if replicas is None or ".." in below.split("/"):
        return None
    return (replicas.any_bucket() or next(iter(replicas.by_site.values()))).joined(below)


def replicas_of(address: Address, known: list[Replicas]) -> Replicas | None:
    """The same part of every replica. Where one dataset lies inside another, the inner one counts."""
    found = []
    for replicas in known:
        paths = [root.path_to(address) for root in replicas.by_site.values()]
        found += [(below, replicas) for below in paths if below is not None]
    if not found:
        return None
    below, replicas = min(found, key=lambda pair: len(pair[0]))
    return Replicas(replicas.dataset, {site: root.joined(below) for site, root in replicas.by_site.items()})


def replica_address(dataset: Dataset, site: str, text: str) -> str:
    """The address as it is stored. Raises ValueError with the fix."""
    address = str(checked_address(text.strip(), site_clouds()[site]))
    if other := Replica.objects.filter(address=address).exclude(dataset=dataset).first():
        raise ValueError(f"{address} is the replica of {other} already.")
    return address
