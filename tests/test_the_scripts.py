"""What the scripts decide. CI itself runs them for real, from a clean clone."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

RECORDER = '#!/bin/sh\nprintf "%s|" "$@"; echo\n[ ! -e fail ]\n'


@pytest.fixture
def checkout(tmp_path):
    """Its .venv holds programs that only print their arguments."""
    checkout = tmp_path.resolve() / "a checkout"
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    (checkout / ".venv/bin").mkdir(parents=True)
    (checkout / ".venv/place").write_text(str(checkout))
    for name in ("requirements.txt", "requirements-dev.txt", "pyproject.toml"):
        (checkout / name).touch()
    for name in ("python", "pip", "uv", "gpuplatform"):
        (checkout / ".venv/bin" / name).write_text(RECORDER)
        (checkout / ".venv/bin" / name).chmod(0o755)
    return checkout


def run(checkout, script, *arguments, **variables):
    # The stand-in for uv comes before any real one, and none of the developer's settings reach it.
    environment = {"PYTHON": sys.executable, "PATH": f"{checkout}/.venv/bin:{os.defpath}", **variables}
    command = [checkout / "scripts" / script, *arguments]
    return subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True)


def installs(checkout, *arguments):
    return "--requirement|" in run(checkout, "install", *arguments).stderr


def test_packages_are_installed_again_only_when_the_lock_changes(checkout):
    assert [installs(checkout), installs(checkout)] == [True, False]
    (checkout / "requirements.txt").write_text("six==1.17.0\n")
    assert [installs(checkout), installs(checkout)] == [True, False]


def test_running_installs_its_own_lock_and_development_holds_both(checkout):
    assert "--requirement|requirements.txt|" in run(checkout, "up").stderr
    assert "--requirement|requirements-dev.txt|" in run(checkout, "install", "--dev").stderr
    assert [installs(checkout), installs(checkout, "--dev")] == [False, False]


def test_pip_takes_over_where_uv_fails(checkout):
    (checkout / ".venv/bin/uv").write_text("#!/bin/sh\nexit 1\n")
    result = run(checkout, "install")
    assert result.returncode == 0
    assert "|install|--quiet|--no-compile|--no-deps|--requirement|requirements.txt|" in result.stderr


def test_uv_gets_the_index_and_certificates_that_pip_would_use(checkout):
    (checkout / "pip.conf").write_text(
        "[global]\nindex-url = https://global.invalid\ncert = /our/ca.pem\n"
        "extra-index-url =\n  https://a.invalid\n  https://b.invalid\n"
    )
    (checkout / ".venv/bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (checkout / ".venv/bin/uv").write_text("#!/bin/sh\nenv\n")
    variables = {"PIP_CONFIG_FILE": str(checkout / "pip.conf"), "PIP_INDEX_URL": "https://mirror.invalid"}
    assert set(run(checkout, "install", **variables).stderr.splitlines()) >= {
        "UV_INDEX_URL=https://mirror.invalid",
        "UV_EXTRA_INDEX_URL=https://a.invalid https://b.invalid",
        "SSL_CERT_FILE=/our/ca.pem",
    }


def test_a_failed_install_starts_nothing_and_is_tried_again(checkout):
    (checkout / "fail").touch()
    result = run(checkout, "up")
    assert (result.returncode, result.stdout) == (1, "")
    (checkout / "fail").unlink()
    assert installs(checkout)


def test_arguments_are_passed_on(checkout):
    assert run(checkout, "up", "--port", "9000").stdout == "up|--port|9000|\n"
    assert run(checkout, "test", "-k", "a or b", "--quick").stdout == (
        "-m|pytest|--numprocesses=auto|-k|a or b|--quick|\n"
    )
