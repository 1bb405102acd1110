"""A database whose superuser made all the tables passes to the ordinary role, in place or by a backup."""

from contextlib import contextmanager

import psycopg
import pytest

from gpuplatform.runtime import backups
from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.supervisor import Supervisor
from tests.support.database import copy_migrated_database

pytestmark = pytest.mark.slow

OWNERS = """
SELECT relowner::regrole::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
UNION SELECT proowner::regrole::text FROM pg_proc WHERE pronamespace = 'public'::regnamespace
UNION SELECT datdba::regrole::text FROM pg_database WHERE datname = current_database()
"""


@contextmanager
def running(home, superuser=False):
    with (
        home.claimed(),
        home.socket_directory() as sockets,
        Supervisor(home) as supervisor,
        embedded_postgres(supervisor, sockets, superuser) as url,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        yield url, connection


@pytest.fixture(scope="module")
def superusers_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    copy_migrated_database(home)
    with running(home, superuser=True) as (url, connection):
        connection.execute("REASSIGN OWNED BY gpuplatform_app TO gpuplatform; DROP ROLE gpuplatform_app")
        connection.execute("INSERT INTO accounts_team (name) VALUES ('kept')")
        assert connection.execute(OWNERS).fetchall() == [("gpuplatform",)]
        backups.dump(url, str(home.path / "backup"))
    return home


def assert_an_ordinary_role_owns_everything(home):
    with running(home) as (_, connection):
        powers = "SELECT rolsuper, rolcreatedb, rolcreaterole FROM pg_roles WHERE rolname = current_user"
        assert connection.execute(powers).fetchall() == [(False, False, False)]
        assert connection.execute(OWNERS).fetchall() == [("gpuplatform_app",)]
        connection.execute("INSERT INTO accounts_team (name) VALUES ('added')")
        teams = connection.execute("SELECT name FROM accounts_team ORDER BY id").fetchall()
        assert teams == [("kept",), ("added",)]
        # A migration does such things.
        connection.execute("ALTER TABLE accounts_team ADD COLUMN note text; CREATE TABLE another ()")


def test_the_home_opens(superusers_home):
    assert_an_ordinary_role_owns_everything(superusers_home)


def test_its_backup_restores(superusers_home, tmp_path, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setenv("GPUPLATFORM_HOME", str(tmp_path))
    backups.restore([str(superusers_home.path / "backup")])
    assert_an_ordinary_role_owns_everything(Home(tmp_path))
