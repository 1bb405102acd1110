import os
import secrets
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import connection, transaction

from gpuplatform.accounts.changes.first_user import FIRST_USER, make_first_user
from gpuplatform.accounts.models import User
from gpuplatform.core import hooks
from gpuplatform.core.locks import session_lock
from gpuplatform.core.problems import Refusal
from gpuplatform.operations.doctor import redis_fault
from gpuplatform.operations.keys import malformed_keys_fault, wrong_keys_fault
from gpuplatform.operations.schema import newer_database_fault, old_server_fault, pending_migrations
from gpuplatform.operations.stalls import note_start
from gpuplatform.runtime.home import read_json, write_private_json


class Command(BaseCommand):
    help = "Migrate the database and, if it has no user, make the first sign-in. `up` does this by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--sign-in-file", type=Path, help="write the first sign-in here, not to the screen"
        )
        parser.add_argument("--demo", action="store_true", help="fill an empty database with sample data")
        parser.add_argument(
            "--unless-in-use", action="store_true", help="refuse to migrate while the platform runs"
        )
        parser.add_argument("--steps-to", type=int, help=SUPPRESS)  # a descriptor, from `up`

    def handle(
        self, *args: Any, sign_in_file: Path | None, demo: bool, steps_to: int | None, **options: Any
    ) -> None:
        say = self.stdout.write if steps_to is None else partial(say_to, steps_to)
        refuse(malformed_keys_fault() or redis_fault())
        # Machines that share a database and start together take turns.
        with session_lock("gpuplatform.prepare"):
            refuse(old_server_fault() or newer_database_fault())
            if pending_migrations():
                refuse(in_use_fault() if options["unless_in_use"] else None)
                say("Migrating the database ...")
            call_command("migrate", interactive=False, verbosity=options["verbosity"])
            refuse(wrong_keys_fault())
            startup = hooks.Startup(not User.objects.exists(), wants_sample=demo, say=say, sign_in={})
            try:
                self.set_up(startup, sign_in_file)
            except Refusal as refusal:
                raise CommandError(str(refusal)) from None
            note_start()

    @transaction.atomic
    def set_up(self, startup: hooks.Startup, sign_in_file: Path | None) -> None:
        if startup.is_first and settings.PRODUCTION and not sign_in_file:
            # What is printed here ends up in a log.
            make_first_user(password=None)
            self.stdout.write(f"To sign in, run: gpuplatform password_link {FIRST_USER}")
        elif startup.is_first:
            startup.sign_in.update(username=FIRST_USER, password=secrets.token_hex(10))
            make_first_user(startup.sign_in["password"])
        for app in hooks.installed():
            for hook in app.on_startup:
                hook(startup)
        if not sign_in_file:
            for name, value in startup.sign_in.items():
                self.stdout.write(f"{name.capitalize()}: {value}")
        elif startup.sign_in:
            write_private_json(sign_in_file, read_json(sign_in_file) | startup.sign_in)


def say_to(descriptor: int, line: str) -> None:
    with suppress(OSError):  # The terminal may be closed.
        os.write(descriptor, f"{line}\n".encode())


def in_use_fault() -> str | None:
    """The version before would go on writing to tables that it misreads.

    A platform that runs is never idle for long, unlike the connections that a pooler keeps.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            """
            SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()
              AND backend_type = 'client backend' AND wait_event IS DISTINCT FROM 'advisory'
              AND (state <> 'idle' OR state_change > now() - interval '30 seconds')
            """
        )
        if not cursor.fetchone()[0]:
            return None
    return (
        "This version must migrate the database, which is in use. Nothing was changed. Take a backup, stop "
        "the platform, and upgrade again. With Helm, this stops it: kubectl delete deployment -n NAMESPACE "
        "-l app.kubernetes.io/name=gpuplatform --cascade=foreground"
    )


def refuse(fault: str | None) -> None:
    if fault:
        raise CommandError(fault)
