from argparse import ArgumentParser, Namespace
from typing import Any

from django.core.management.base import BaseCommand

from gpuplatform.runtime import backups


class Command(BaseCommand):
    """Lists `restore` in the help. The `gpuplatform` command starts it without loading Django."""

    help = backups.RESTORE_DESCRIPTION
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        backups.add_restore_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        backups.restore(Namespace(**options))
