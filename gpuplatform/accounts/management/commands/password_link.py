from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from gpuplatform.accounts.changes.users import password_link
from gpuplatform.accounts.management.commands.token import active_user


class Command(BaseCommand):
    help = "Print a one-time link at which a user chooses a password."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        self.stdout.write(password_link(active_user(username), by=None))
