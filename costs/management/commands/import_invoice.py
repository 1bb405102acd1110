import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from costs.imports.rows import counted
from costs.invoices.loading import load
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Refusal


class Command(BaseCommand):
    help = (
        "Load the clouds' bills from FOCUS exports in CSV, gzipped CSV or Parquet: all files, or none. "
        "Name all parts of an export together, since a later load replaces a provider, account and month."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+")
        parser.add_argument(
            "--rate",
            metavar="EUR=1.08",
            action="append",
            default=[],
            help="dollars for one unit of a bill's currency; with several months, EUR:2026-11=1.08 for each",
        )
        parser.add_argument(
            "--add", action="store_true", help="these are further parts of a bill that is loaded already"
        )

    def handle(self, *args: Any, files: list[str], rate: list[str], add: bool, **options: Any) -> None:
        for name in files:
            if not (Path(name).is_file() and os.access(name, os.R_OK)):
                raise CommandError(f"Nothing was loaded. {name} is not a file that can be read.")
        try:
            loaded = load([(name, Path(name)) for name in files], " ".join(rate), add)
        except Refusal as refusal:
            raise CommandError(f"Nothing was loaded. {refusal}") from None
        for each in loaded:
            rows = counted(each.rows, "row")
            line = f"{each.provider}, {each.month:%Y-%m}: {dollars(each.billed_usd)} in {rows}."
            if each.replaced_rows:
                line += f" It replaces {dollars(each.replaced_usd)} in {counted(each.replaced_rows, 'row')}."
            if each.is_stray:
                line += (
                    " Left out, as too few to replace that month's bill."
                    " To restate that month, load its own export."
                )
            if each.has_shrunk:
                line += " If it is only a part of that bill, load all parts together."
            self.stdout.write(line)
        self.stdout.write("Nothing is booked until you do so under Finance, Invoices.")
