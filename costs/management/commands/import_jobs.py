import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from costs.imports.importing import COMMAND_MEGABYTES, import_jobs, read_file
from costs.imports.reading import Options
from costs.imports.summary import Summary
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Refusal
from gpuplatform.web.templatetags.ui import duration


class Command(BaseCommand):
    help = (
        "Load past usage from CSV, an .xlsx workbook or the output of `sacct -P`: all of it, or nothing. "
        "Columns: job_id, gpus, start, end; optionally name, user, cost_owner, provider, instance_type, "
        "zone, spot, accelerator, usd_per_hour, state."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="the file, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="say what would be added, and add nothing")
        parser.add_argument("--provider", metavar="NAME", help="for rows that name none")
        parser.add_argument(
            "--encoding", metavar="NAME", help="of a file that is not Unicode, such as cp1251"
        )
        parser.add_argument(
            "--date-order", choices=["dmy", "mdy", "ymd"], help="where dates fit more than one"
        )
        parser.add_argument(
            "--decimal-mark", choices=[".", ","], metavar="MARK", help="'.' or ',', where both fit"
        )
        parser.add_argument("--sheet", metavar="NAME", help="of a workbook with several")

    def handle(self, *args: Any, file: str, dry_run: bool, **given: Any) -> None:
        path = Path(file)
        options = Options(**{field.name: given[field.name] or "" for field in fields(Options)})
        try:
            with sys.stdin.buffer if file == "-" else path.open("rb") as stream:
                data = read_file(stream, COMMAND_MEGABYTES)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        try:
            summary = import_jobs(data, file=path.name, options=options, dry_run=dry_run)
        except Refusal as refusal:
            lines = [problem.in_file(file) for problem in refusal.problems]
            raise CommandError("\n".join(["Nothing was imported.", *lines])) from None
        headline = f"{'Would import' if dry_run else 'Imported'} {summary.size}."
        self.stdout.write("\n".join([headline, *summary.notes, *_details(summary)]))


def _details(summary: Summary) -> Iterator[str]:
    for each in summary.months:
        yield f"{each.month:%Y-%m}: {each.gpu_hours:,.2f} GPU-hours, {dollars(each.usd)}."
    for label, job in (("Longest", summary.longest), ("Dearest", summary.dearest)):
        if job:
            size = f"{duration(job.duration)}, {dollars(job.usd)}"
            yield f"{label}: job {job.job_id!r} on line {job.line}, {size}."
    if summary.import_id:
        yield f"To take it back: gpuplatform undo_import {summary.import_id}"
