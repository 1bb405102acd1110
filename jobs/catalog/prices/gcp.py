"""GCP prices a GPU and its host apart. This joins each GPU to every host of its zone that may carry it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from jobs.catalog.prices.rows import CatalogRow

# These GPUs come with their host. By GPU and count.
FIXED_HOSTS: dict[tuple[str, int], list[str]] = {
    **{("A100", count): [f"a2-highgpu-{count}g"] for count in (1, 2, 4, 8)},
    ("A100", 16): ["a2-megagpu-16g"],
    **{("A100-80GB", count): [f"a2-ultragpu-{count}g"] for count in (1, 2, 4, 8)},
    **{("H100", count): [f"a3-highgpu-{count}g"] for count in (1, 2, 4, 8)},
    ("H100-MEGA", 8): ["a3-megagpu-8g"],
    ("H200", 8): ["a3-ultragpu-8g"],
    ("B200", 8): ["a4-highgpu-8g"],
    ("L4", 1): [f"g2-standard-{cpus}" for cpus in (4, 8, 12, 16, 32)],
    **{("L4", count): [f"g2-standard-{12 * count}"] for count in (2, 4, 8)},
    **{("RTXPRO6000", count): [f"g4-standard-{48 * count}"] for count in (1, 2, 4, 8)},
}
# These go on an N1 host: the CPUs that SkyPilot gives by default, and the most that GCP allows.
N1_CPUS: dict[tuple[str, int], tuple[int, int]] = {
    **{("V100", count): (8 * count, 12 * count) for count in (1, 2, 4, 8)},
    **{("P4", count): (8 * count, 24 * count) for count in (1, 2, 4)},
    ("P100", 1): (8, 16),
    ("P100", 2): (16, 32),
    ("P100", 4): (32, 96),
    ("T4", 1): (4, 48),
    ("T4", 2): (8, 48),
    ("T4", 4): (48, 96),
}
N1_FAMILIES = ("n1-standard-", "n1-highmem-", "n1-highcpu-")
# SkyPilot writes this for these TPUs where it found no price, so that it tries those zones last.
PLACEHOLDER_TPUS, PLACEHOLDER_USD = "tpu-v6e-", 700
_GPU_HOSTS = {host for hosts in FIXED_HOSTS.values() for host in hosts}


def join_hosts(rows: Iterable[CatalogRow]) -> Iterator[CatalogRow]:
    hosts: dict[str, dict[str, CatalogRow]] = defaultdict(dict)
    accelerators = []
    for row in rows:
        if row.instance_type and not row.accelerator:
            hosts[row.zone][row.instance_type] = row
        if not row.instance_type:
            accelerators.append(row)
        elif row.instance_type not in _GPU_HOSTS or row.accelerator:
            yield row
    for gpu in accelerators:
        kind = (gpu.accelerator, int(gpu.gpus))
        if gpu.accelerator.startswith("tpu-"):
            yield _without_placeholders(gpu)  # its host is part of its price
        for name in FIXED_HOSTS.get(kind, []):
            if name in hosts[gpu.zone]:
                yield _joined(gpu, hosts[gpu.zone][name], 0)
        if kind in N1_CPUS:
            default_cpus, most_cpus = N1_CPUS[kind]
            for name, host in hosts[gpu.zone].items():
                if name.startswith(N1_FAMILIES) and host.cpus and host.cpus <= most_cpus:
                    yield _joined(gpu, host, default_cpus)


def _without_placeholders(tpu: CatalogRow) -> CatalogRow:
    if not tpu.accelerator.startswith(PLACEHOLDER_TPUS):
        return tpu
    prices = (tpu.usd_per_hour, tpu.spot_usd_per_hour)
    on_demand, spot = (None if price == PLACEHOLDER_USD else price for price in prices)
    return tpu._replace(usd_per_hour=on_demand, spot_usd_per_hour=spot)


def _joined(gpu: CatalogRow, host: CatalogRow, default_cpus: int) -> CatalogRow:
    return host._replace(
        accelerator=gpu.accelerator,
        gpus=gpu.gpus,
        usd_per_hour=_sum(gpu.usd_per_hour, host.usd_per_hour),
        spot_usd_per_hour=_sum(gpu.spot_usd_per_hour, host.spot_usd_per_hour),
        default_cpus=default_cpus,
    )


def _sum(gpu: Decimal | None, host: Decimal | None) -> Decimal | None:
    """A host may cost nothing, as it is then in the GPU's price. A GPU never does."""
    return gpu + host if gpu and host is not None else None
