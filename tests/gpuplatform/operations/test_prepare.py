import io
import json
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from gpuplatform.accounts.access import cost_owners_of
from gpuplatform.accounts.models import User
from gpuplatform.operations.management.commands import prepare
from jobs.catalog.models import Cluster
from tests.support.stack import wait_until


@pytest.fixture
def run_prepare(db, monkeypatch):
    monkeypatch.setattr(prepare, "redis_fault", lambda: None)

    def run(**options):
        call_command("prepare", stdout=(out := io.StringIO()), verbosity=0, **options)
        return out.getvalue()

    return run


def test_the_password_is_printed_once(run_prepare):
    assert User.objects.count() == 0
    password = run_prepare().split()[-1]
    assert User.objects.get().check_password(password)
    assert run_prepare() == ""


def test_the_first_admin_can_run_the_example_job_at_a_price(run_prepare):
    run_prepare()
    assert [str(owner) for owner in cost_owners_of(User.objects.get())] == ["platform/general"]
    assert Cluster.objects.get(name="local").gpu_types.get().usd_per_gpu_hour == 3


def test_the_sample_is_refused_beside_real_data(run_prepare, org):
    with pytest.raises(CommandError, match="--demo is for an empty installation"):
        run_prepare(demo=True)


def test_in_production_no_password_is_printed_into_a_log(run_prepare, settings):
    settings.PRODUCTION = True
    assert run_prepare() == "To sign in, run: gpuplatform password_link admin\n"
    assert not User.objects.get().has_usable_password()


def test_up_gets_one_for_its_terminal_in_production_too(run_prepare, settings, tmp_path):
    settings.PRODUCTION = True
    assert run_prepare(sign_in_file=tmp_path / "sign-in.json") == ""
    assert User.objects.get().check_password(json.loads((tmp_path / "sign-in.json").read_text())["password"])


def test_a_postgresql_that_cannot_hold_the_ledgers_constraints_is_refused(run_prepare, monkeypatch):
    monkeypatch.setattr(connection, "pg_version", 140_012)
    with pytest.raises(CommandError, match=r"PostgreSQL 14 is too old.*15 or later"):
        run_prepare()
    assert not User.objects.exists()


def test_a_database_in_use_is_prepared_but_not_migrated(run_prepare, monkeypatch):
    with closing(connection.copy()) as platform:
        platform.cursor().execute("SELECT 1")
        assert "Password" in run_prepare(unless_in_use=True)
        monkeypatch.setattr(prepare, "pending_migrations", lambda: ["jobs.next"])
        with pytest.raises(CommandError, match=r"in use\. Nothing was changed"):
            run_prepare(unless_in_use=True)
        assert "Migrating" in run_prepare()

    def is_unused():
        connection.cursor().execute("SELECT pg_stat_clear_snapshot()")  # A test is one transaction.
        return prepare.in_use_fault() is None

    wait_until(is_unused, "the other connections to end")
    assert "Migrating" in run_prepare(unless_in_use=True)
