"""What the plugins in tests/support make of a run, tried on small suites of their own."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import ROOT
from tests.support.no_skips import CANNOT_RUN_HERE

MARKED_TESTS = """
import pytest
def test_plain(): pass
@pytest.mark.slow
def test_slow(): pass
@pytest.mark.thorough
def test_thorough(): pass
"""
NOTES_ITS_WORKER = """
import os
def test_it():
    with open("workers", "a") as file:
        print(os.environ["PYTEST_XDIST_WORKER"], file=file)
"""


def run_pytest(directory, *arguments, ci=""):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"CI": ci, "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plugins = ["-pxdist.plugin", "-ptests.support.no_skips", "-ptests.support.scheduling"]
    command = [sys.executable, "-m", "pytest", *plugins, *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("ci", "workers", "exit_code"), [("", 0, 0), ("true", 0, 1), ("true", 1, 1)])
def test_a_skipped_test_fails_the_run_in_ci_alone(tmp_path, ci, workers, exit_code):
    (tmp_path / "test_it.py").write_text("import pytest\ndef test_it(): pytest.skip()\n")
    result = run_pytest(tmp_path, f"--numprocesses={workers}", ci=ci)
    assert "1 skipped" in result.stdout
    assert result.returncode == exit_code


def test_a_skip_for_the_machines_kernel_does_not_fail_ci(tmp_path):
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_it(): pytest.skip({CANNOT_RUN_HERE!r})\n")
    result = run_pytest(tmp_path, "--numprocesses=1", ci="true")
    assert ("1 skipped" in result.stdout, result.returncode) == (True, 0)


@pytest.mark.parametrize(
    ("options", "summary"),
    [(["--quick"], "1 passed, 2 deselected"), ([], "2 passed, 1 deselected"), (["--thorough"], "3 passed")],
)
def test_the_options_choose_the_tests_and_skip_none(tmp_path, options, summary):
    (tmp_path / "test_it.py").write_text(MARKED_TESTS)
    result = run_pytest(tmp_path, *options, ci="true")
    assert (result.returncode, summary in result.stdout) == (0, True), result.stdout


def test_the_files_of_all_rigs_go_to_one_worker(tmp_path):
    for number, rig in enumerate(["real_kubernetes", "real_pods", "real_skypilot", "real_skypilot"]):
        (tmp_path / "tests" / rig).mkdir(parents=True, exist_ok=True)
        (tmp_path / "tests" / rig / f"test_{number}.py").write_text(NOTES_ITS_WORKER)
    (tmp_path / "tests" / "test_other.py").write_text("def test_it(): pass\n")
    assert run_pytest(tmp_path, "--numprocesses=2").returncode == 0
    workers = (tmp_path / "workers").read_text().split()
    assert (len(workers), len(set(workers))) == (4, 1)
