"""Which dataset an address belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass

from jobs.catalog.addresses import Address, checked_address, read_address
from jobs.catalog.models import Dataset, Replica
from jobs.catalog.sites import Site, site_clouds


@dataclass(frozen=True)
class Holding:
    """Where a dataset is, or one part of it."""

    dataset: str
    replicas: Mapping[str, Address]  # by site

    def at(self, site: Site) -> Address | None:
        """A cluster also reads a bucket of the cloud that hosts it."""
        hosted = self.replicas.get(site.provider)
        return self.replicas.get(site.name) or (hosted if hosted and hosted.is_bucket else None)

    def any_bucket(self) -> Address | None:
        return next((address for address in self.replicas.values() if address.is_bucket), None)


def load_holdings(azure_account: str) -> list[Holding]:
    datasets: dict[str, dict[str, Address]] = {}
    for name, site, text in Replica.objects.values_list("dataset__name", "site", "address"):
        if address := read_address(text, azure_account):
            datasets.setdefault(name, {})[site] = address
    return [Holding(name, replicas) for name, replicas in datasets.items()]


def holding_of(address: Address, holdings: list[Holding]) -> Holding | None:
    """The same part of every replica. Where one dataset lies inside another, the inner one counts."""
    found = [
        (below, holding)
        for holding in holdings
        for replica in holding.replicas.values()
        if (below := replica.path_to(address)) is not None
    ]
    if not found:
        return None
    below, holding = min(found, key=lambda pair: len(pair[0]))
    return Holding(holding.dataset, {site: root.joined(below) for site, root in holding.replicas.items()})


def replica_address(dataset: Dataset, site: str, text: str) -> str:
    """The address as it is stored. Raises ValueError with the fix."""
    address = str(checked_address(text.strip(), site_clouds()[site]))
    if other := Replica.objects.filter(address=address).exclude(dataset=dataset).first():
        raise ValueError(f"{address} is the replica of {other} already.")
    return address
