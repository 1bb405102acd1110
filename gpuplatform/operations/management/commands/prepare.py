import os
import secrets
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.db import connection, transaction

from gpuplatform.accounts.audit import audit
from gpuplatform.accounts.first import FIRST_COST_OWNER, FIRST_TEAM, FIRST_USER
from gpuplatform.accounts.models import CostOwner, Membership, Role, Team, User
from gpuplatform.core.problems import Refusal
from gpuplatform.demo.install import SIGN_INS, install_sample, withdraw_made_up_sites
from gpuplatform.operations.doctor import redis_fault
from gpuplatform.operations.keys import malformed_keys_fault, wrong_keys_fault
from gpuplatform.operations.schema import newer_database_fault, old_server_fault, pending_migrations
from gpuplatform.operations.stalls import note_start
from gpuplatform.runtime.home import read_json, write_private_json
from jobs.catalog.models import Cluster
from jobs.catalog.placement import LOCAL

EXAMPLE_H100_RATE = Decimal("3.00")


class Command(BaseCommand):
    help = "Migrate the database and, if it has no user, make the first sign-in. `up` does this by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--sign-in-file", type=Path, help="write the first sign-in here, not to the screen"
        )
        parser.add_argument("--demo", action="store_true", help="fill an empty database with sample data")
        parser.add_argument("--steps-to", type=int, help=SUPPRESS)  # a descriptor, from `up`

    def handle(
        self, *args: Any, sign_in_file: Path | None, demo: bool, steps_to: int | None, **options: Any
    ) -> None:
        say = self.stdout.write if steps_to is None else partial(say_to, steps_to)
        refuse(malformed_keys_fault() or redis_fault())
        with connection.cursor() as cursor:
            # Machines that share a database and start together take turns. The lock ends with this process.
            cursor.execute("SELECT pg_advisory_lock(hashtext('gpuplatform.prepare'))")
        refuse(old_server_fault() or newer_database_fault())
        if pending_migrations():
            say("Migrating the database ...")
        call_command("migrate", interactive=False, verbosity=options["verbosity"])
        refuse(wrong_keys_fault())
        with transaction.atomic():
            sign_in = {}
            is_first = not User.objects.exists()
            if is_first and settings.PRODUCTION and not sign_in_file:
                # What is printed here ends up in a log.
                make_first_user(password=None)
                self.stdout.write(f"To sign in, run: gpuplatform password_link {FIRST_USER}")
            elif is_first:
                sign_in = {"username": FIRST_USER, "password": secrets.token_hex(10)}
                make_first_user(sign_in["password"])
            if demo:
                sign_in |= add_sample(say)
            if withdrawn := withdraw_made_up_sites():
                say(
                    "SkyPilot is connected, so the sample's made-up prices and providers are withdrawn: "
                    f"{', '.join(withdrawn)}. Choose real ones under Providers."
                )
            if not sign_in_file:
                for name, value in sign_in.items():
                    self.stdout.write(f"{name.capitalize()}: {value}")
            elif sign_in:
                write_private_json(sign_in_file, read_json(sign_in_file) | sign_in)
        note_start()


def say_to(descriptor: int, line: str) -> None:
    with suppress(OSError):  # a closed terminal
        os.write(descriptor, f"{line}\n".encode())


def add_sample(say: Callable[[str], None]) -> dict[str, str]:
    def progress(doing: str, done: int, total: int | None) -> None:
        say(f"Generating the sample, step {done + 1} of {total}: {doing} ...")

    try:
        password = install_sample(progress)
    except Refusal as refusal:
        raise CommandError(str(refusal)) from None
    users = ", ".join(f"{username} ({role})" for username, role in SIGN_INS.items())
    return {"sample": f"{users}, each with the password {password}"} if password else {}


def refuse(fault: str | None) -> None:
    if fault:
        raise CommandError(fault)


def make_first_user(password: str | None) -> None:
    """An admin who can run the example job at once, and see it cost something."""
    user = User.objects.create_superuser(FIRST_USER, password=password, role=Role.ADMIN)
    team, _ = Team.objects.get_or_create(name=FIRST_TEAM)
    Membership.objects.create(user=user, team=team, is_lead=True)
    CostOwner.objects.get_or_create(name=FIRST_COST_OWNER, defaults={"team": team})
    cluster, is_new = Cluster.objects.get_or_create(name=LOCAL)
    if is_new:
        cluster.gpu_types.create(accelerator="H100", usd_per_gpu_hour=EXAMPLE_H100_RATE)
    audit(None, "user.create", FIRST_USER, role=Role.ADMIN)
