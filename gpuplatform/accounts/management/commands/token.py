from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from gpuplatform.accounts.models import User
from gpuplatform.accounts.tokens import DEFAULT_DAYS, MAX_DAYS, issue_token


def active_user(username: str) -> User:
    user = User.objects.filter(username__iexact=username).first() if username.isprintable() else None
    if user is None:
        raise CommandError(f"There is no user {username!r}. Add one under `users` and run `apply`.")
    if not user.is_active:
        raise CommandError(f"{user.username} is deactivated. An admin can reactivate them under Users.")
    return user


class Command(BaseCommand):
    help = "Print a new API token for a user."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="command line", help="what the token is for")
        parser.add_argument("--days", type=int, default=DEFAULT_DAYS, help="default: %(default)s")

    def handle(self, *args: Any, username: str, name: str, days: int, **options: Any) -> None:
        if not 1 <= days <= MAX_DAYS:
            raise CommandError(f"--days must be from 1 to {MAX_DAYS}.")
        if not (0 < len(name) <= 100 and name.isprintable()):
            raise CommandError("--name must be one line of 1 to 100 characters.")
        self.stdout.write(issue_token(active_user(username), name, days))
