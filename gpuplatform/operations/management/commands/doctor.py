import os
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError
from django.db import Error

from gpuplatform.core import hooks
from gpuplatform.core.findings import Finding, Status, failed
from gpuplatform.operations.logs import without_secrets


class Command(BaseCommand):
    help = "Check each outside connection, and say what to fix. Exits with 1 if any has failed."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="CHECK", help=f"default: {' '.join(_checks())}")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        if unknown := [name for name in names if name not in _checks()]:
            raise CommandError(f"There is no check {unknown[0]!r}. Choose from: {' '.join(_checks())}.")
        # Without the settings of a running `up`, the other checks would report faults that it does not have.
        default = _checks() if os.environ.get("DATABASE_URL") else ["database"]
        if "disk" not in default and settings.GPUPLATFORM_HOME.is_dir():
            default = ["database", "disk"]  # A full disk may be why `up` has stopped.
        broken = []
        for name in names or default:
            for finding in _run(name):
                text = without_secrets(" ".join(finding.text.split()))
                self.stdout.write(f"{finding.status:<8} {name:<11} {text}")
                self.stdout.flush()
                if finding.status is Status.FAILED:
                    broken.append(name)
        if broken:
            raise CommandError(f"To fix: {', '.join(dict.fromkeys(broken))}.")


def _checks() -> dict[str, Callable[[], Iterable[Finding]]]:
    return {name: check for app in hooks.installed() for name, check in app.checks.items()}


def _run(name: str) -> Iterator[Finding]:
    """One check's trouble must not hide the others' findings."""
    try:
        yield from _checks()[name]()
    except Error:
        yield failed("Not checked, as it needs a database that answers and is migrated.")
    except ImproperlyConfigured as error:
        yield failed(str(error))
    except Exception as error:
        yield failed(f"The check itself broke: {error!r}")
