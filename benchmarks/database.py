"""Django in this process, on an embedded PostgreSQL of its own, as `up` would start it."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.management import call_command
from django.db import connection

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.settings.environment import database_settings


@contextmanager
def own_server() -> Iterator[None]:
    with (
        TemporaryDirectory(prefix="benchmark-") as folder,
        (home := Home(Path(folder) / "home")).claimed(),
        home.socket_directory() as sockets,
        Supervisor(home) as supervisor,
        embedded_postgres(supervisor, sockets, superuser=True) as url,
    ):
        connection.settings_dict.update(database_settings(url))
        call_command("migrate", verbosity=0)
        run(f'CREATE DATABASE migrated TEMPLATE "{connection.settings_dict["NAME"]}"')
        yield
        connection.close()


def run(sql: str, params: object = None) -> list[tuple]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def use(name: str) -> None:
    connection.close()
    connection.settings_dict["NAME"] = name


def use_new(name: str) -> None:
    run(f"CREATE DATABASE {name} TEMPLATE migrated")
    use(name)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def usual_seconds(action: Callable[[], object], times: int = 9) -> float:
    """The median, after one run that warms the caches."""
    action()
    return statistics.median(seconds(action) for _ in range(times))
