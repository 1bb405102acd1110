"""Made-up prices of a few real machine types, about as large as the real ones."""

from decimal import Decimal

from gpuplatform.core.money import CENT
from jobs.catalog.models import Machine, PriceList
from jobs.catalog.prices.load import store_machines
from jobs.catalog.prices.rows import CatalogRow

# Region, zone, and how much dearer it is than the first.
ZONES = {
    "aws": [
        ("us-east-1", "us-east-1a", "1"),
        ("us-west-2", "us-west-2b", "1.02"),
        ("eu-west-1", "eu-west-1a", "1.1"),
    ],
    "gcp": [("us-central1", "us-central1-a", "1"), ("europe-west4", "europe-west4-b", "1.08")],
    "lambda": [("us-east-1", "", "1")],
}
# Instance type, accelerator, GPUs, CPUs, memory in GB, dollars an hour, and the same on spot.
# No H100 is cheaper on demand than the local runner's, so that the example job runs there.
MACHINES: dict[str, list[tuple[str, str, int, int, int, str, str | None]]] = {
    "aws": [
        ("g4dn.xlarge", "T4", 1, 4, 16, "0.55", "0.20"),
        ("g6.xlarge", "L4", 1, 4, 16, "0.80", "0.35"),
        ("g6.12xlarge", "L4", 4, 48, 192, "4.60", "1.80"),
        ("p4d.24xlarge", "A100", 8, 96, 1152, "22", "9"),
        ("p5.4xlarge", "H100", 1, 16, 256, "7", "3.10"),
        ("p5.48xlarge", "H100", 8, 192, 2048, "55", "21"),
    ],
    "gcp": [
        ("g2-standard-4", "L4", 1, 4, 16, "0.70", "0.30"),
        ("a2-highgpu-1g", "A100", 1, 12, 85, "3.70", "1.50"),
        ("a2-highgpu-4g", "A100", 4, 48, 340, "14.80", "6"),
        ("a3-highgpu-8g", "H100", 8, 208, 1872, "80", "24"),
    ],
    "lambda": [
        ("gpu_1x_a100_sxm4", "A100", 1, 30, 200, "1.50", None),
        ("gpu_1x_h100_sxm5", "H100", 1, 26, 225, "3.40", None),
        ("gpu_8x_h100_sxm5", "H100", 8, 208, 1800, "26", None),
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
            region, zone, name, gpu, Decimal(gpus), cpus, memory, _times(usd, by), _times(spot_usd, by)
        )
        for name, gpu, gpus, cpus, memory, usd, spot_usd in MACHINES[cloud]
        for region, zone, by in ZONES[cloud]
    ]


def _times(usd: str | None, factor: str) -> Decimal | None:
    return None if usd is None else (Decimal(usd) * Decimal(factor)).quantize(CENT)
