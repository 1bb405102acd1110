import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from costs.imports.importing import COMMAND_MEGABYTES, import_jobs, read_file
from gpuplatform.core.problems import Refusal


class Command(BaseCommand):
    help = (
        "Load past usage from a CSV file: all of it, or nothing. Columns: job_id, gpus, start, end; "
        "optionally name, user, cost_owner, provider, instance_type, zone, spot, accelerator, usd_per_hour."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a CSV file, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="say what would be added, and add nothing")

    def handle(self, *args: Any, file: str, dry_run: bool, **options: Any) -> None:
        path = Path(file)
        try:
            with sys.stdin.buffer if file == "-" else path.open("rb") as stream:
                data = read_file(stream, COMMAND_MEGABYTES)
            result = import_jobs(data, source=path.name, dry_run=dry_run)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        except Refusal as refusal:
            lines = [problem.in_file(file) for problem in refusal.problems]
            raise CommandError("\n".join(["Nothing was imported.", *lines])) from None
        self.stdout.write("\n".join([result.headline, *result.notes]))
