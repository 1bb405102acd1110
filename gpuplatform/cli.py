"""The `gpuplatform` command."""

import argparse
import io
import os
import sys
from contextlib import suppress

from gpuplatform import __version__
from gpuplatform.runtime import up
from gpuplatform.runtime.home import Home
from gpuplatform.runtime.terminal import CannotStart, say
from gpuplatform.usage import usage


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")
    try:
        if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
            say(usage())
        elif sys.argv[1:] in (["--version"], ["version"]):
            say(f"gpuplatform {__version__}")
        elif sys.argv[1:2] == ["up"]:
            # Without Django, whose settings `up` has yet to make, and whose memory it would hold for good.
            parser = argparse.ArgumentParser(prog="gpuplatform up", description=up.DESCRIPTION)
            up.add_arguments(parser)
            up.up(parser.parse_args(sys.argv[2:]))
        elif sys.argv[1:2] == ["restore"]:
            # Likewise, as a new home has no settings yet.
            from gpuplatform.runtime import backups

            parser = argparse.ArgumentParser(
                prog="gpuplatform restore", description=backups.RESTORE_DESCRIPTION
            )
            backups.add_restore_arguments(parser)
            backups.restore(parser.parse_args(sys.argv[2:]))
        else:
            _run_subcommand(Home.from_environment())
    except CannotStart as error:
        sys.exit(str(error))


def _run_subcommand(home: Home) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    # Under cron and in bare containers the locale is ASCII, and names are not.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")
    _adopt_settings(home)
    try:
        execute_from_command_line(sys.argv)
    except (OperationalError, ImproperlyConfigured) as error:
        if "--traceback" in sys.argv:
            raise
        if isinstance(error, ImproperlyConfigured):
            sys.exit(str(error).replace("The SECRET_KEY setting", "GPUPLATFORM_SECRET_KEY"))
        if os.environ.get("DATABASE_URL"):
            sys.exit(f"The database cannot be used. Check that it runs, and DATABASE_URL. {error}")
        sys.exit(
            f"gpuplatform is not running in {home.path}. Start it with `gpuplatform up` (in a checkout, "
            "`scripts/up`) and run this again, or set GPUPLATFORM_HOME or DATABASE_URL to where it runs."
        )


def _adopt_settings(home: Home) -> None:
    """Fill in what the environment leaves open, from the running `up` or else the home's keys."""
    found = home.running_environment()
    with suppress(OSError, CannotStart):  # a command that needs a key will say so
        found = home.keys() | found
    for name, value in found.items():
        if not os.environ.get(name):
            os.environ[name] = value
