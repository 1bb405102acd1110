import subprocess
import sys

import pytest
from django.core.management import get_commands

from gpuplatform import __version__
from gpuplatform.cli import main
from tests.support.needs import ROOT


@pytest.fixture
def run(monkeypatch, capfd):
    def printed(*arguments):
        monkeypatch.setattr("sys.argv", ["gpuplatform", *arguments])
        main()
        return capfd.readouterr().out

    return printed


@pytest.mark.parametrize("arguments", [[], ["--help"], ["help"]])
def test_help_lists_our_subcommands_and_of_djangos_only_the_one_for_passwords(run, arguments):
    packages = ("gpuplatform", "jobs", "costs", "reaper")
    ours = {name for name, app in get_commands().items() if app.split(".")[0] in packages}
    listed = {line.split()[0] for line in run(*arguments).splitlines() if line.startswith("  ")}
    assert listed == ours | {"up", "restore", "changepassword"}


def test_the_version_is_ours(run):
    assert run("--version") == f"gpuplatform {__version__}\n"


@pytest.mark.parametrize("subcommand", ["up", "restore"])
def test_a_subcommand_that_runs_without_django_has_its_help(run, capfd, subcommand):
    with pytest.raises(SystemExit):
        run("help", subcommand)
    assert f"usage: gpuplatform {subcommand}" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], {"django", "psutil", "argparse"}),
        (["validate", "examples/hello.yaml"], {"gpuplatform.settings", "psycopg", "celery", "numpy", "sky"}),
    ],
)
def test_a_quick_subcommand_imports_nothing_heavy(arguments, unused):
    code = "import sys; from gpuplatform.cli import main; main(); print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert unused & set(result.stdout.splitlines()[-1].split()) == set()
