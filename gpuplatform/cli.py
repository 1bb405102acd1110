"""The `gpuplatform` command. Each subcommand imports only what it uses, as loading the apps takes seconds."""

import io
import os
import sys
from contextlib import suppress

from gpuplatform import __version__
from gpuplatform.runtime.terminal import CannotStart, say
from gpuplatform.usage import usage


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")
    # Under cron and in bare containers the locale is ASCII, and names are not.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        _dispatch(sys.argv[1:])
    except CannotStart as error:
        sys.exit(str(error))


def _dispatch(words: list[str]) -> None:
    match words:
        case [] | ["-h" | "--help" | "help"]:
            say(usage())
        case ["--version" | "version"]:
            say(f"gpuplatform {__version__}")
        case ["help", "up" | "restore" as subcommand]:
            _dispatch([subcommand, "--help"])
        # These two run without Django, because a new home has no settings yet.
        case ["up", *arguments]:
            from gpuplatform.runtime.up import up

            up(arguments)
        case ["restore", *arguments]:
            from gpuplatform.runtime.backups import restore

            restore(arguments)
        case ["validate", *arguments]:
            from jobs.management.commands.validate import Command

            # It needs neither the settings nor the apps, which Django's own dispatch would load.
            command = Command()
            command.execute(**vars(command.create_parser("gpuplatform", "validate").parse_args(arguments)))
        case _:
            _run_django_command()


def _run_django_command() -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    from gpuplatform.runtime.home import Home

    # What the environment leaves open comes from the running `up`, or else from the home's keys.
    home = Home.from_environment()
    defaults = home.running_environment()
    with suppress(OSError, CannotStart):  # A command that needs a key will say so.
        defaults = home.keys() | defaults
    os.environ.update({name: value for name, value in defaults.items() if not os.environ.get(name)})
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
