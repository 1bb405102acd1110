"""PostgreSQL's advisory locks, by name. A killed process frees its locks with its connection."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection


def lock_for_transaction(name: str, wait: bool = True) -> bool:
    """Hold the lock until this transaction ends. Without `wait`, return False if another holds it."""
    return _call("pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock", name)


@contextmanager
def session_lock(name: str, wait: bool = True) -> Iterator[bool]:
    """Hold the lock across transactions. Without `wait`, yield False if another holds it."""
    held = _call("pg_advisory_lock" if wait else "pg_try_advisory_lock", name)
    try:
        yield held
    finally:
        if held:
            # A broken connection has lost the lock already.
            with suppress(Error):
                _call("pg_advisory_unlock", name)


def _call(function: str, name: str) -> bool:
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s)", [key])
        # The functions that wait return nothing, and only once they have the lock.
        return cursor.fetchone()[0] is not False
