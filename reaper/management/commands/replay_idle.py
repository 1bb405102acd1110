import csv
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from costs.exports.writing import text_cell
from gpuplatform.core.problems import Refusal
from gpuplatform.formats.dates import DATE_ORDERS
from gpuplatform.formats.numbers import DECIMAL_MARKS
from reaper.replay.csv_file import Recording
from reaper.rules.rule import LIMITS, Rule

MAX_BYTES = 512 * 1024 * 1024
OPTIONS = {
    "threshold": ("--threshold", "PCT", "a GPU that stays below in every minute is idle"),
    "window_minutes": ("--window", "MIN", "how long all GPUs must be idle"),
    "grace_minutes": ("--grace", "MIN", "from the warning to the stop"),
    "startup_minutes": ("--startup", "MIN", "not judged, from a job's first row"),
}


class Command(BaseCommand):
    help = (
        "Say which jobs a rule would stop, from a CSV with the columns job, gpu, time and utilization, "
        "or from nvidia-smi's CSV log."
    )
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="the CSV, or - for standard input")
        for name, (flag, unit, meaning) in OPTIONS.items():
            default = getattr(Rule, name)
            text = f"{meaning} ({default})"
            parser.add_argument(flag, dest=name, metavar=unit, type=_within(name), default=default, help=text)
        parser.add_argument(
            "--scale",
            choices=["percent", "fraction"],
            help="whether full use is 100 or 1; needed only where the file leaves it open",
        )
        parser.add_argument("--encoding", default="", metavar="NAME", help="such as cp1251")
        parser.add_argument("--sheet", default="", metavar="NAME", help="of a workbook with several")
        parser.add_argument("--date-order", default="", choices=DATE_ORDERS, help="settles 01/02/2026")
        parser.add_argument("--decimal-mark", default="", choices=DECIMAL_MARKS, help="settles 1,234")

    def handle(self, *args: Any, file: str, scale: str | None, **options: Any) -> None:
        spelling = {name: options[name] for name in ("encoding", "sheet", "date_order", "decimal_mark")}
        try:
            recording = Recording(_read(file), **spelling)
        except Refusal as refusal:
            raise CommandError("\n".join(problem.in_file(file) for problem in refusal.problems)) from None
        if scale is None and recording.may_be_fractions:
            raise CommandError(
                f"{file}: no utilization is above 1, so 0.9 may mean 0.9% or 90%. "
                "Add --scale percent or --scale fraction."
            )
        if scale == "fraction" and recording.highest > 1:
            raise CommandError(f"{file}: utilization reaches {recording.highest:g}, so it is not a fraction.")
        rule = Rule(**{name: options[name] for name in OPTIONS})
        jobs = list(recording.replay_jobs(rule, 100 if scale == "fraction" else 1))
        writer = csv.writer(self.stdout, lineterminator="\n")
        writer.writerow(["job", "verdict", "warned_at", "stopped_at"])
        for replayed in jobs:
            times = replayed.replay.warned_at, replayed.replay.stopped_at
            writer.writerow([text_cell(replayed.job), replayed.verdict, *map(_iso, times)])


def _within(name: str) -> Callable[[str], float]:
    least, most = LIMITS[name]

    def number(text: str) -> float:
        value = float(text.removesuffix("%"))
        if not least <= value <= most:
            raise ArgumentTypeError(f"must be from {least} to {most}")
        return value

    return number


def _read(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise CommandError(f"{file} is over {MAX_BYTES >> 20} MB. Split it by job.")
    return data


def _iso(seconds: float | None) -> str:
    return "" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
