from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from gpuplatform.accounts.audit import audit
from gpuplatform.operations import keys


class Command(BaseCommand):
    help = "Encrypt every stored secret anew with the first of GPUPLATFORM_ENCRYPTION_KEYS."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--discard-unreadable", action="store_true", help="empty, for good, each value whose key is lost"
        )

    def handle(self, *args: Any, discard_unreadable: bool, **options: Any) -> None:
        if fault := keys.malformed_keys_fault():
            raise CommandError(fault)
        rewritten = unreadable = 0
        for column in keys.encrypted_columns():
            counts = keys.rotate(column, discard_unreadable)
            line = f"{column}: {counts.rewritten:,} rewritten, {counts.current:,} already current"
            if counts.unreadable:
                line += f", {counts.unreadable:,} {'discarded' if discard_unreadable else 'unreadable'}"
            self.stdout.write(line)
            rewritten += counts.rewritten
            unreadable += counts.unreadable
        discarded = unreadable if discard_unreadable else 0
        audit(None, "keys.rotate", "encryption keys", rewritten=rewritten, discarded=discarded)
        if unreadable and not discard_unreadable:
            raise CommandError(
                "Some values need a key that is not in GPUPLATFORM_ENCRYPTION_KEYS. Add it after the first, "
                "and run this again. If it is lost for good, add --discard-unreadable."
            )
        self.stdout.write("Only the first key is needed now. Older backups still need the others.")
