"""CI runs as root, where PostgreSQL starts another way than for everyone else."""

import os
import subprocess
import sys

import pytest

from gpuplatform.runtime import programs
from tests.support.needs import ROOT

# Privileges go after the imports, as this Python and this checkout may live below root's home.
STORES_WITHOUT_ROOT = """
import encodings.idna, os, pathlib, tempfile, psycopg, redis
from gpuplatform.runtime import home, postgres, supervisor, valkey

role_script = postgres.APP_ROLE_SCRIPT.read_text()
if os.geteuid() == 0:
    os.setgroups([]); os.setgid(postgres.NOBODY.gid); os.setuid(postgres.NOBODY.uid)
with tempfile.TemporaryDirectory(" with a space", dir="/tmp") as directory:
    postgres.APP_ROLE_SCRIPT = pathlib.Path(directory, "role.sql")
    postgres.APP_ROLE_SCRIPT.write_text(role_script)
    place = home.Home(pathlib.Path(directory))
    with place.claimed(), place.socket_directory() as sockets, supervisor.Supervisor(place) as running:
        with postgres.embedded_postgres(running, sockets) as url, psycopg.connect(url) as database:
            print(database.execute("SELECT 6 * 7").fetchone()[0])
        print(redis.Redis.from_url(valkey.start_valkey(running, sockets)).ping())
"""


@pytest.mark.slow
def test_the_stores_need_no_root():
    programs.postgres_directory(None), programs.valkey_program()
    environment = os.environ | {"GPUPLATFORM_CACHE": str(programs.cache_directory()), "HOME": "/nonexistent"}
    result = subprocess.run(
        [sys.executable, "-c", STORES_WITHOUT_ROOT], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert result.stdout.split() == ["42", "True"], result.stderr
