import os
import re
from contextlib import redirect_stdout

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from gpuplatform.runtime import backups


@pytest.fixture
def two_databases(database_url):
    names = [f"{role}_{os.getpid()}" for role in ("backed_up", "restored")]
    with psycopg.connect(database_url, autocommit=True) as server:
        for name in names:
            server.execute(f"CREATE DATABASE {name}")
        yield [make_conninfo(database_url, dbname=name) for name in names]
        for name in names:
            server.execute(f"DROP DATABASE {name}")


def test_a_terminal_sees_how_far_a_backup_and_a_restore_have_got(
    two_databases, tmp_path, capsys, monkeypatch
):
    source, target = two_databases
    with psycopg.connect(source) as connection:
        connection.execute("CREATE TABLE noise AS SELECT md5(n::text) FROM generate_series(1, 120000) n")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(backups, "PROGRESS_SECONDS", 0.001)
    monkeypatch.setenv("DATABASE_URL", target)

    backups.dump(source, str(tmp_path / "backup"))
    backups.restore([str(tmp_path / "backup")])

    shown = capsys.readouterr().err
    assert re.search(r"pg_dump: 2\.\d+MB", shown)
    assert re.search(r"pg_restore: .*\| [12]\.\d+M/2\.\d+M", shown)
    with psycopg.connect(target) as connection:
        assert connection.execute("SELECT count(*) FROM noise").fetchone() == (120000,)


def test_a_pipe_has_no_position_so_the_seconds_are_shown(two_databases, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        with os.fdopen(writing, "w") as output, redirect_stdout(output):
            backups.dump(two_databases[0], "-")
        assert pipe.read().startswith(b"PGDMP")
    assert "pg_dump: 00:00" in capsys.readouterr().err
