"""Turns a cloud's catalog into its machines, and replaces the stored ones in one step."""

import re
from collections.abc import Iterable
from decimal import Decimal

from django.db import connection, transaction
from django.utils import timezone

from jobs.catalog.models import Machine, PriceList
from jobs.catalog.prices.gcp import PLACEHOLDER_TPUS, join_hosts
from jobs.catalog.prices.rows import CatalogRow, broken, read_rows

# The families that SkyPilot takes a CPU job's machine from. On other clouds it takes any.
GENERAL_PURPOSE = {
    "aws": re.compile(r"[mrc](6i|6id|7i)\..*"),
    "gcp": re.compile(r"n[24]-(standard|highmem|highcpu)-\d+"),
    "azure": re.compile(r"Standard_([DE]\d+s_v5|F\d+s_v2)"),
}
DEFAULT_CPUS = 8


def read_machines(cloud: str, data: bytes) -> list[CatalogRow]:
    rows = join_hosts(read_rows(data)) if cloud == "gcp" else read_rows(data)
    family = GENERAL_PURPOSE.get(cloud)
    machines = []
    for row in rows:
        # A price of 0 is a gap in the catalog, and would win every comparison.
        row = row._replace(
            usd_per_hour=row.usd_per_hour or None, spot_usd_per_hour=row.spot_usd_per_hour or None
        )
        if family and not row.accelerator:
            general = family.fullmatch(row.instance_type)
            row = row._replace(default_cpus=DEFAULT_CPUS) if general else row._replace(by_name_only=True)
        # A type that is sold only by reservation has no price here, and may get an agreed one.
        is_reservable = row.instance_type and row.accelerator and not row.default_cpus
        if row.is_priced or is_reservable or row.accelerator.startswith(PLACEHOLDER_TPUS):
            machines.append(row)
    if not count_priced(machines):
        raise broken("This catalog holds no price.")
    return machines


def count_priced(machines: Iterable[CatalogRow]) -> int:
    return sum(row.is_priced for row in machines)


def _in_region(row: CatalogRow) -> tuple[str, str, str, Decimal]:
    return row.region, row.instance_type, row.accelerator, row.gpus


def _dearest(machines: Iterable[CatalogRow], column: str) -> dict[tuple[str, str, str, Decimal], Decimal]:
    dearest: dict[tuple[str, str, str, Decimal], Decimal] = {}
    for row in machines:
        price = getattr(row, column)
        if price and price > dearest.get(_in_region(row), 0):
            dearest[_in_region(row)] = price
    return dearest


@transaction.atomic
def store_machines(cloud: str, machines: list[CatalogRow]) -> None:
    """Readers see the old prices until the new ones are whole."""
    now = timezone.now()
    loaded = {"loaded_at": now, "tried_at": now, "machines": count_priced(machines), "error": ""}
    PriceList.objects.update_or_create(cloud=cloud, defaults=loaded)  # also holds off a second loader
    Machine.listed.filter(cloud=cloud).delete()
    on_demand, spot = _dearest(machines, "usd_per_hour"), _dearest(machines, "spot_usd_per_hour")
    table = Machine._meta.db_table
    columns = ", ".join(["cloud", *CatalogRow._fields, "dearest_usd_per_hour", "dearest_spot_usd_per_hour"])
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in machines:
                copy.write_row((cloud, *row, on_demand.get(_in_region(row)), spot.get(_in_region(row))))
        cursor.execute(f"ANALYZE {table}")
