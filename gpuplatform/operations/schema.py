"""Whether the database has the tables that this version expects."""

from functools import cache

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from gpuplatform import __version__


@cache
def _shipped() -> MigrationLoader:
    return MigrationLoader(None)


def _applied() -> set[tuple[str, str]]:
    return set(MigrationRecorder(connection).applied_migrations())


def pending_migrations() -> list[str]:
    return sorted(map(".".join, set(_shipped().graph.nodes) - _applied()))


def newer_database_fault() -> str | None:
    """Django itself ignores migrations that it does not know, and would write to tables it misreads."""
    shipped = _shipped().disk_migrations
    known = {*shipped, *(key for migration in shipped.values() for key in migration.replaces)}
    if not (unknown := sorted(map(".".join, _applied() - known))):
        return None
    return (
        f"The database is from a newer version than this one, {__version__}: it has {unknown[-1]}. "
        "Install that version again, or restore the backup from before the upgrade."
    )
