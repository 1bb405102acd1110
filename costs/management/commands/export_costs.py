import os
import sys
from argparse import ArgumentParser
from codecs import iterdecode
from typing import Any

from django.core.management import BaseCommand, CommandError

from costs.exports import export
from costs.reports.forms import ExportForm
from gpuplatform.core.problems import Refusal
from gpuplatform.core.progress import progress_bar


class Command(BaseCommand):
    help = "Write costs as CSV to standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name, field in ExportForm.base_fields.items():
            action = "append" if name == "label" else "store"
            parser.add_argument(f"--{name.replace('_', '-')}", action=action, help=field.help_text)

    def handle(self, *args: Any, **options: Any) -> None:
        form = ExportForm(options)
        try:
            selection = form.selection(viewer=None)
        except Refusal as refusal:
            messages = (f"--{problem.field}: {problem.message}" for problem in refusal.problems)
            raise CommandError("\n".join(messages)) from None
        chunks = export(selection, form.cleaned_data["layout"], form.cleaned_data["group_by"])
        binary = getattr(self.stdout, "buffer", None)
        if binary is None:
            for text in iterdecode(chunks, "utf-8"):
                self.stdout.write(text, ending="")
            return
        try:
            # A count would land among the rows if they go to the terminal too.
            with progress_bar(
                desc="Lines written", mininterval=0, disable=self.stdout.isatty() or None
            ) as bar:
                for chunk in chunks:
                    binary.write(chunk)  # bytes, so that the locale changes nothing
                    bar.update(chunk.count(b"\n"))
            self.stdout.flush()
        except BrokenPipeError:  # as in `| head`
            chunks.close()
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
