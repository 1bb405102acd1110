"""With no DATABASE_URL, the tests start a PostgreSQL of their own, once one of them needs it."""

import os

import pytest
from django.db import connection

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.settings.environment import database_settings


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    if os.environ.get("DATABASE_URL"):
        yield os.environ["DATABASE_URL"]
        return
    home = Home(tmp_path_factory.mktemp("stores"))
    with (
        home.claimed(),
        home.socket_directory() as sockets,
        Supervisor(home) as supervisor,
        embedded_postgres(supervisor, sockets) as url,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DATABASE_URL", url)
        yield url


@pytest.fixture(scope="session")
def django_db_modify_db_settings(database_url):
    connection.settings_dict.update(database_settings(database_url))
