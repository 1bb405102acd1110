from argparse import ArgumentParser, Namespace
from typing import Any

from django.core.management.base import BaseCommand

from gpuplatform.runtime import up


class Command(BaseCommand):
    """Lists `up` in the help. The `gpuplatform` command starts it without loading Django."""

    help = up.DESCRIPTION
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        up.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        up.up(Namespace(**options))
