from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.template.defaultfilters import pluralize
from django.utils import timezone

from costs.finance import retention
from gpuplatform.accounts.changes.tier import retention_days
from gpuplatform.accounts.models import Organisation


class Command(BaseCommand):
    help = "Remove the jobs that ended longer ago than the tier keeps them. Totals and closed months stay."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count them, and remove nothing")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        now = timezone.now()
        count = retention.expired(now).count() if dry_run else retention.purge()
        verb = "Would remove" if dry_run else "Removed"
        self.stdout.write(
            f"{verb} {count:,} job{pluralize(count)} that ended over {retention_days(now)} days ago."
        )
        organisation = Organisation.current()
        if (lowers_at := organisation.retention_lowers_at) and lowers_at > now:
            days, when = retention_days(lowers_at), lowers_at.astimezone(organisation.zone)
            self.stdout.write(f"From {when:%Y-%m-%d %H:%M %Z} the limit is {days} days.")
