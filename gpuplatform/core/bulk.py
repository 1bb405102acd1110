"""For work on very many rows."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def id_array(ids: Iterable[int]) -> str:
    """For `= ANY(%s)`. The driver would take longer over a list than PostgreSQL over the query."""
    return "{" + ",".join(map(str, ids)) + "}"


def copy_rows(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each value must be of its column's own type: a binary COPY reads no number or time from text."""
    types = {field.attname: field.db_type(connection) or "" for field in model._meta.concrete_fields}
    command = f"COPY {model._meta.db_table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(command) as copy:
        copy.set_types([types[column].partition("(")[0] for column in columns])
        for row in rows:
            copy.write_row(row)


@contextmanager
def without_waiting() -> Iterator[None]:
    """PostgreSQL runs the statements sent inside while Python goes on. Their errors come at the end."""
    with connection.wrap_database_errors, connection.connection.pipeline():
        yield


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """For work that keeps very many small objects, which the collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
