"""Reads a SkyPilot `vms.csv`. Its columns differ in order and number between clouds."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from gpuplatform.core.money import CURRENCY_MARKS, to_micro
from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats.delimited import read_delimited
from gpuplatform.formats.sheets import Cell, Column
from gpuplatform.formats.tables import Table

LARGEST_NUMBER = 10_000_000
LONGEST_NAME = 60
COLUMNS = [
    Column("Region", required=True),
    Column("AvailabilityZone"),
    Column("InstanceType", required=True, blanks=("",)),
    Column("AcceleratorName", required=True, blanks=("",)),
    Column("AcceleratorCount", Cell.NUMBER, required=True, blanks=("",)),
    Column("vCPUs", Cell.NUMBER, required=True, blanks=("",)),
    Column("MemoryGiB", Cell.NUMBER, required=True, blanks=("",)),
    Column("Price", Cell.NUMBER, required=True, units=CURRENCY_MARKS, blanks=("",)),
    Column("SpotPrice", Cell.NUMBER, units=CURRENCY_MARKS),
]


class CatalogRow(NamedTuple):
    region: str
    zone: str
    instance_type: str
    accelerator: str
    gpus: Decimal
    cpus: float | None
    memory_gb: float | None
    usd_per_hour: Decimal | None
    spot_usd_per_hour: Decimal | None
    default_cpus: int = 0
    by_name_only: bool = False

    @property
    def is_priced(self) -> bool:
        return bool(self.usd_per_hour or self.spot_usd_per_hour)


def broken(message: str) -> Refusal:
    return Refusal(Problem("broken_catalog", message))


def read_rows(data: bytes) -> Iterator[CatalogRow]:
    # Azure's file has held an unquoted comma in its last column, which we do not read.
    table = Table(read_delimited(data, COLUMNS), COLUMNS, last_column_may_split=True)
    for line, (region, zone, instance_type, accelerator, *numbers) in table:
        gpus, cpus, memory, price, spot_price = numbers
        if any(name and len(name) > LONGEST_NAME for name in (region, zone, instance_type, accelerator)):
            table.reject(line, None, f"A name is longer than {LONGEST_NAME} characters.")
        elif any(number and not 0 < number < LARGEST_NUMBER for number in numbers):
            table.reject(line, None, f"A number is not between 0 and {LARGEST_NUMBER:,}.")
        elif not (instance_type or accelerator) or (accelerator and not gpus):
            table.reject(line, None, "A row needs an InstanceType, or an AcceleratorName with its count.")
        else:
            yield CatalogRow(
                region.lower(),
                zone or "",
                instance_type or "",
                accelerator or "",
                gpus if accelerator else Decimal(0),
                cpus and float(cpus),
                memory and float(memory),
                price and to_micro(price),
                spot_price and to_micro(spot_price),
            )
