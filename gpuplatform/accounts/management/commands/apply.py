import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from gpuplatform.accounts.orgfile.apply import apply_file, read_file
from gpuplatform.core.problems import Refusal


class Command(BaseCommand):
    help = "Create or update what an organisation file names: all of it, or nothing."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a YAML file, or - for standard input")
        parser.add_argument(
            "--dry-run", action="store_true", help="say what would change, and change nothing"
        )

    def handle(self, *args: Any, file: str, dry_run: bool, **options: Any) -> None:
        path = Path(file)
        try:
            with sys.stdin.buffer if file == "-" else path.open("rb") as stream:
                text = read_file(stream)
            run = apply_file(text, dry_run=dry_run, source=path.name)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        except Refusal as refusal:
            lines = [problem.in_file(file) for problem in refusal.problems]
            raise CommandError("\n".join(["Nothing was applied.", *lines])) from None
        for line in (*run.changes, *run.notes):
            self.stdout.write(line)
        if not run.changes:
            self.stdout.write("Nothing to change.")
        elif dry_run:
            self.stdout.write("That was a dry run: nothing was changed.")
