import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from gpuplatform.core.findings import Status
from gpuplatform.operations.health import checks, run_check


class Command(BaseCommand):
    help = "Check each outside connection, and say what to fix. Exits with 1 if any has failed."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="CHECK", help=f"default: {' '.join(checks())}")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        if unknown := [name for name in names if name not in checks()]:
            raise CommandError(f"There is no check {unknown[0]!r}. Choose from: {' '.join(checks())}.")
        # Without the settings of a running `up`, the other checks would report faults that it does not have.
        default = checks() if os.environ.get("DATABASE_URL") else ["database"]
        if "disk" not in default and settings.GPUPLATFORM_HOME.is_dir():
            default = ["database", "disk"]  # A full disk may be why `up` has stopped.
        broken = []
        for name in names or default:
            for finding in run_check(name):
                self.stdout.write(f"{finding.status:<8} {name:<11} {finding.text}")
                self.stdout.flush()
                if finding.status is Status.FAILED:
                    broken.append(name)
        if broken:
            raise CommandError(f"To fix: {', '.join(dict.fromkeys(broken))}.")
