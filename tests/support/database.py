"""With no DATABASE_URL, the tests start a PostgreSQL of their own, once one of them needs it.

It starts from a copy of a migrated template, which is kept until a migration changes.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.settings.environment import database_settings
from tests.support.needs import ROOT

TEMPLATES = ROOT / ".pytest_cache" / "databases"


@contextmanager
def running_postgres(home):
    """Yield the URL of a PostgreSQL whose data is in this home."""
    with (
        home.claimed(),
        home.socket_directory() as sockets,
        Supervisor(home) as supervisor,
        embedded_postgres(supervisor, sockets, superuser=True) as url,
    ):
        yield url


def copy_migrated_database(home):
    """Give a new home a PostgreSQL data directory with every migration applied."""
    TEMPLATES.mkdir(parents=True, exist_ok=True)
    for directory in (home.path, home.stores):
        directory.mkdir(mode=0o700, exist_ok=True)
    template = TEMPLATES / migrations_hash()
    # Workers and other runs share the template. The first builds it, and the others wait.
    with TEMPLATES.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            for outdated in TEMPLATES.iterdir():
                shutil.rmtree(outdated)
            _build_template(template)
        shutil.copytree(template, home.stores / "postgres")


def migrations_hash():
    digest = hashlib.sha256()
    for app in apps.get_app_configs():
        for migration in sorted(Path(app.path).glob("migrations/*.py")):
            digest.update(f"{app.label}/{migration.name}".encode() + migration.read_bytes())
    return digest.hexdigest()[:16]


def _build_template(template):
    with tempfile.TemporaryDirectory() as directory:
        home = Home(Path(directory))
        with running_postgres(home) as url:
            migrate = [
                sys.executable,
                "-m",
                "django",
                "migrate",
                "--skip-checks",
                "--settings=tests.settings",
            ]
            subprocess.run(migrate, cwd=ROOT, env=os.environ | {"DATABASE_URL": url}, check=True)
        data = home.stores / "postgres"
        # A test's data need not survive a power cut.
        (data / "postgresql.auto.conf").write_text("fsync = off\n")
        # The last step is a rename, so that an interrupted build leaves no half-made template.
        draft = shutil.copytree(data, template.with_suffix(".new"))
        draft.rename(template)


@pytest.fixture(scope="session")
def database_url(tmp_path_factory):
    if os.environ.get("DATABASE_URL"):
        yield os.environ["DATABASE_URL"]
        return
    home = Home(tmp_path_factory.mktemp("stores"))
    copy_migrated_database(home)
    connection.settings_dict["TEST"]["TEMPLATE"] = "postgres"
    with running_postgres(home) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATABASE_URL", url)
        yield url


@pytest.fixture(scope="session")
def django_db_modify_db_settings(database_url):
    connection.settings_dict.update(database_settings(database_url))
