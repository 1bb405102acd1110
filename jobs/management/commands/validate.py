import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from gpuplatform.core.problems import Problem, Refusal
from gpuplatform.formats import textfiles, yamlfiles
from jobs.spec.parse import parse_spec
from jobs.sweeps.points import has_matrix, read_points

_MAX_FILE_BYTES = 4 * yamlfiles.MAX_BYTES + 4  # the longest spec, in the widest encoding


class Command(BaseCommand):
    help = "Check job specs, with no database and no policy. Prints file:line: message; exits 1 on any error."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a spec, or - for standard input")

    def handle(self, *args: Any, files: list[str], **options: Any) -> None:
        errors = [problem.in_file(name) for name in files for problem in _problems_of(name)]
        for error in errors:
            self.stdout.write(error)
        if errors:
            sys.exit(1)


def _problems_of(name: str) -> list[Problem]:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise yamlfiles.too_large()
        text = textfiles.decode(data)
        if has_matrix(text):
            read_points(text)
        return parse_spec(text).problems
    except OSError as error:
        return [Problem("unreadable", f"Cannot read the file: {error.strerror}.")]
    except Refusal as refusal:
        return refusal.problems
