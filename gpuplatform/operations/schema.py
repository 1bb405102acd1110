"""Whether the database has the tables that this version expects."""

from functools import cache

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from gpuplatform import __version__
from gpuplatform.runtime.programs import OLDEST_POSTGRES_MAJOR


@cache
def _shipped() -> MigrationLoader:
    return MigrationLoader(None)


def _applied() -> set[tuple[str, str]]:
    return set(MigrationRecorder(connection).applied_migrations())


def pending_migrations() -> list[str]:
    return sorted(map(".".join, set(_shipped().graph.nodes) - _applied()))


def old_server_fault() -> str | None:
    """Django would migrate an older one, and silently leave out the constraints that it lacks."""
    major = connection.get_database_version()[0]
    if major >= OLDEST_POSTGRES_MAJOR:
        return None
    return f"PostgreSQL {major} is too old. Set DATABASE_URL to version {OLDEST_POSTGRES_MAJOR} or later."


def newer_database_fault() -> str | None:
    """Django itself ignores migrations that it does not know, and would write to tables it misreads."""
    shipped = _shipped().disk_migrations
    known = {*shipped, *(key for migration in shipped.values() for key in migration.replaces)}
    unknown = sorted(map(".".join, _applied() - known))
    if not unknown:
        return None
    return (
        f"The database is from a newer version than this one, {__version__}: it has {unknown[-1]}. "
        "Install that version again, or restore the backup from before the upgrade."
    )
