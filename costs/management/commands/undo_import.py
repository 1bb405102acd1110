from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.template.defaultfilters import pluralize

from costs.imports import undoing
from costs.models import Import
from gpuplatform.core.money import dollars
from gpuplatform.core.problems import Refusal


class Command(BaseCommand):
    help = (
        "Take back an import's jobs and dollars, and the teams and cost owners that only it made. "
        "What a closed month counted is corrected in the open one."
    )
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", type=int, help="as `import_jobs` printed it, and the import page lists it")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            record = undoing.request_undo(options["id"], by=None)
        except Refusal as refusal:
            newest = Import.objects.filter(state=Import.State.IMPORTED).order_by("-pk")[:10]
            lines = [f"  {each.pk}: {each.file}, {each.at:%Y-%m-%d}, {_size(each)}" for each in newest]
            choices = ["The newest that can be undone:", *lines] if lines else []
            raise CommandError("\n".join([str(refusal), *choices])) from None
        undoing.undo(record)
        if not record.is_undone:
            raise CommandError(f"A worker has given up on undoing {record}. Nothing has changed; try again.")
        self.stdout.write(f"Undid {record}: {_size(record)}.")


def _size(record: Import) -> str:
    return f"{record.jobs:,} job{pluralize(record.jobs)}, {dollars(record.total_usd)}"
