"""Made-up prices of a few real machine types, about as large as the real ones."""

from decimal import Decimal
from typing import NamedTuple

from gpuplatform.core.money import CENT
from jobs.catalog.models import Machine, PriceList
from jobs.catalog.prices.load import store_machines
from jobs.catalog.prices.rows import CatalogRow


class SampleZone(NamedTuple):
    region: str
    name: str
    price_factor: str  # relative to the cloud's first zone


class SampleMachine(NamedTuple):
    instance_type: str
    accelerator: str
    gpus: int
    cpus: int
    memory_gb: int
    usd_per_hour: str
    spot_usd_per_hour: str | None


ZONES = {
    "aws": [
        SampleZone("us-east-1", "us-east-1a", "1"),
        SampleZone("us-west-2", "us-west-2b", "1.02"),
        SampleZone("eu-west-1", "eu-west-1a", "1.1"),
    ],
    "gcp": [
        SampleZone("us-central1", "us-central1-a", "1"),
        SampleZone("europe-west4", "europe-west4-b", "1.08"),
    ],
    "lambda": [SampleZone("us-east-1", "", "1")],
}
# No H100 is cheaper on demand than the local runner's, so that the example job runs there.
MACHINES = {
    "aws": [
        SampleMachine("g4dn.xlarge", "T4", 1, 4, 16, "0.55", "0.20"),
        SampleMachine("g6.xlarge", "L4", 1, 4, 16, "0.80", "0.35"),
        SampleMachine("g6.12xlarge", "L4", 4, 48, 192, "4.60", "1.80"),
        SampleMachine("p4d.24xlarge", "A100", 8, 96, 1152, "22", "9"),
        SampleMachine("p5.4xlarge", "H100", 1, 16, 256, "7", "3.10"),
        SampleMachine("p5.48xlarge", "H100", 8, 192, 2048, "55", "21"),
    ],
    "gcp": [
        SampleMachine("g2-standard-4", "L4", 1, 4, 16, "0.70", "0.30"),
        SampleMachine("a2-highgpu-1g", "A100", 1, 12, 85, "3.70", "1.50"),
        SampleMachine("a2-highgpu-4g", "A100", 4, 48, 340, "14.80", "6"),
        SampleMachine("a3-highgpu-8g", "H100", 8, 208, 1872, "80", "24"),
    ],
    "lambda": [
        SampleMachine("gpu_1x_a100_sxm4", "A100", 1, 30, 200, "1.50", None),
        SampleMachine("gpu_1x_h100_sxm5", "H100", 1, 26, 225, "3.40", None),
        SampleMachine("gpu_8x_h100_sxm5", "H100", 8, 208, 1800, "26", None),
    ],
}


def add_prices() -> None:
    for cloud in MACHINES:
        store_machines(cloud, _rows(cloud))


def remove_prices() -> list[str]:
    """Return the clouds that had them. A catalog that was loaded since stays."""
    clouds = list(filter(_has_made_up_prices, MACHINES))
    Machine.objects.filter(cloud__in=clouds).delete()
    PriceList.objects.filter(cloud__in=clouds).delete()
    return clouds


def _has_made_up_prices(cloud: str) -> bool:
    stored = Machine.objects.filter(cloud=cloud).values_list("zone", "instance_type", "usd_per_hour")
    return set(stored) == {(row.zone, row.instance_type, row.usd_per_hour) for row in _rows(cloud)}


def _rows(cloud: str) -> list[CatalogRow]:
    return [
        CatalogRow(
            zone.region,
            zone.name,
            machine.instance_type,
            machine.accelerator,
            Decimal(machine.gpus),
            machine.cpus,
            machine.memory_gb,
            _times(machine.usd_per_hour, zone.price_factor),
            _times(machine.spot_usd_per_hour, zone.price_factor),
        )
        for machine in MACHINES[cloud]
        for zone in ZONES[cloud]
    ]


def _times(usd: str | None, factor: str) -> Decimal | None:
    return None if usd is None else (Decimal(usd) * Decimal(factor)).quantize(CENT)
