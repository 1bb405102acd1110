import os

import pytest

from gpuplatform.runtime import programs
from gpuplatform.runtime.terminal import CannotStart

pytestmark = pytest.mark.slow


@pytest.fixture
def installed():
    return programs.postgres_directory(None), programs.valkey_program()


@pytest.fixture
def offline(installed, monkeypatch, tmp_path):
    """No download works, nothing is cached, and the system has no store."""
    monkeypatch.setenv("GPUPLATFORM_CONDA_CHANNEL", (tmp_path / "no-channel").as_uri())
    monkeypatch.setenv("GPUPLATFORM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(programs, "SYSTEM_POSTGRES", ())


def test_offline_the_systems_programs_are_used(installed, offline, monkeypatch):
    postgres, valkey = installed
    monkeypatch.setenv("PATH", os.pathsep.join([str(postgres), str(valkey.parent)]))
    assert programs.postgres_directory(None) == postgres.resolve()
    assert programs.valkey_program() == valkey


def test_data_is_never_given_to_another_major_version(installed, offline, monkeypatch):
    monkeypatch.setenv("PATH", str(installed[0]))
    with pytest.raises(CannotStart, match="PostgreSQL 14 could not be downloaded"):
        programs.postgres_directory(14)


def test_offline_with_no_programs_the_message_says_what_to_install(offline):
    with pytest.raises(CannotStart, match=r"PostgreSQL 17 .* package manager, or set DATABASE_URL"):
        programs.postgres_directory(None)
    with pytest.raises(CannotStart, match=r"Install valkey-server or redis-server .* REDIS_URL"):
        programs.valkey_program()


def test_only_a_complete_install_is_reused(offline):
    prefix = programs.cache_directory() / "valkey"
    (prefix / "bin").mkdir(parents=True)
    (prefix / ".complete").touch()
    assert programs.valkey_program() == prefix / "bin" / "valkey-server"
    (prefix / ".complete").unlink()
    with pytest.raises(CannotStart):
        programs.valkey_program()
