"""The checks of the platform's own stores, keys and loops."""

import os
from collections.abc import Iterator

from django.conf import settings
from django.db import OperationalError, connection
from redis import Redis, RedisError

from gpuplatform.core.findings import Finding, failed, ok, warning
from gpuplatform.operations import keys, schema
from gpuplatform.operations.stalls import loop_statuses

WARNING_SHARE_OF_CONNECTIONS = 0.8


def database() -> Iterator[Finding]:
    try:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT current_setting('server_version'), current_setting('max_connections')::int, "
                "count(*) FROM pg_stat_activity WHERE datname IS NOT NULL"
            )
            version, most, used = cursor.fetchone()
    except OperationalError as error:
        if not os.environ.get("DATABASE_URL"):
            yield failed(
                f"gpuplatform is not running in {settings.GPUPLATFORM_HOME}. Start it, or set DATABASE_URL."
            )
        else:
            yield failed(f"Check that PostgreSQL runs, and DATABASE_URL: {error}")
        return
    state = f"PostgreSQL {version}, with {used} of {most} connections in use."
    is_crowded = used > most * WARNING_SHARE_OF_CONNECTIONS
    yield warning(f"{state} Raise max_connections.") if is_crowded else ok(state)


def migrations() -> Iterator[Finding]:
    if fault := schema.old_server_fault() or schema.newer_database_fault():
        yield failed(fault)
    elif pending := schema.pending_migrations():
        yield failed(f"Not applied: {len(pending)}, such as {pending[0]}. Run `gpuplatform prepare`.")
    else:
        yield ok("All are applied.")


def redis_fault() -> str | None:
    try:
        with Redis.from_url(settings.REDIS_URL, socket_connect_timeout=10, socket_timeout=10) as server:
            server.ping()
    except (RedisError, ValueError) as error:
        return f"The server that REDIS_URL names cannot be used: {error}"
    return None


def redis() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        yield failed("Start `gpuplatform up`, or set REDIS_URL.")
    elif fault := redis_fault():
        yield failed(fault)
    else:
        yield ok("It answers.")


def stored_secrets() -> Iterator[Finding]:
    if fault := keys.malformed_keys_fault() or keys.wrong_keys_fault():
        yield failed(fault)
    elif len(settings.ENCRYPTION_KEYS) > 1:
        yield warning(
            "A rotation is unfinished. Run `gpuplatform rotate_keys`, then keep only the first key."
        )
    else:
        yield ok("The key opens the stored secrets.")
    if settings.SECRET_KEY_FALLBACKS:
        yield warning(
            "GPUPLATFORM_OLD_SECRET_KEYS is set. Remove it once `sky_policy` has been run again, and the "
            "jobs from before the change have ended."
        )


def loops() -> Iterator[Finding]:
    found = loop_statuses()
    fix = "Check that the scheduler and a worker run, and read the worker's log."
    stalled = [loop for loop in found if loop.is_stalled]
    if stalled:
        yield failed(f"Stalled: {', '.join(map(str, stalled))}. {fix}")
    elif not any(loop.beat_at for loop in found):
        yield warning(f"None has finished a round yet. {fix}")
    else:
        yield ok(f"None of the {len(found)} is late.")
