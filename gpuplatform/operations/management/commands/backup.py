import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db import connection

from gpuplatform.accounts.audit import audit
from gpuplatform.runtime import backups
from gpuplatform.runtime.home import Home


class Command(BaseCommand):
    help = "Write one moment of the whole database to a file, while the platform runs."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a new file, or - for standard output")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        connection.ensure_connection()  # fails with the same advice as every other command
        backups.dump(os.environ["DATABASE_URL"], file)
        audit(None, "database.backup", file)
        keys_file = Home(settings.GPUPLATFORM_HOME).keys_file
        keys = keys_file if keys_file.exists() else "GPUPLATFORM_SECRET_KEY and GPUPLATFORM_ENCRYPTION_KEYS"
        self.stderr.write(f"Backed up. A restore also needs {keys}: keep a copy in another place.", str)
