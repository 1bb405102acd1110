import pytest
from django.core.management import get_commands

from gpuplatform import __version__
from gpuplatform.cli import main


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
    assert listed == ours | {"changepassword"}


def test_the_version_is_ours(run):
    assert run("--version") == f"gpuplatform {__version__}\n"
