import pytest

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.sheets import Cell, Column
from gpuplatform.formats.tables import Table, open_sheet

COLUMNS = [
    Column("job_id", required=True),
    Column("start", Cell.TIME, required=True),
    Column("rate", Cell.NUMBER, units=("$",)),
    Column("spot", Cell.FLAG),
    Column("gpus", Cell.NUMBER),
]


def table_of(text, encoding="", sheet="", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return Table(open_sheet(data, COLUMNS, encoding, sheet), COLUMNS, **options)


def read(text, **options):
    return [values[:4] for _, values in table_of(text, **options)]


def notes(text, **options):
    table = table_of(text, **options)
    list(table)
    return table.notes


def problems(text, **options):
    with pytest.raises(Refusal) as refusal:
        read(text, **options)
    return refusal.value.problems
