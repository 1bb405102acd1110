"""Backups, made and read by PostgreSQL's own programs."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gpuplatform.core.progress import progress_bar
from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.programs import major_version, postgres_directory
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.runtime.terminal import CannotStart, say

STANDARD_STREAM = "-"
PROGRESS_SECONDS = 0.5
COUNT_TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname = ANY(current_schemas(false))"


def dump(url: str, file: str) -> None:
    if file == STANDARD_STREAM and sys.stdout.isatty():
        raise CannotStart("A backup is not text. Redirect it to a file; in Compose, also add -T.")
    try:
        with _atomic_output(file) as output:
            _run("pg_dump", url, ["--format=custom"], "The backup failed", stdout=output)
    except OSError as error:
        raise CannotStart(f"Cannot write {file}: {error.strerror}.") from None


@contextmanager
def _atomic_output(file: str) -> Iterator[IO[bytes]]:
    if file == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    path = Path(file)
    if path.exists():
        raise CannotStart(f"{path} exists already. Name a new file.")
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)  # for the owner alone
    try:
        with os.fdopen(descriptor, "wb") as output:
            yield output
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def restore(arguments: list[str]) -> None:
    description = "Load a backup into the empty database that DATABASE_URL names, or else into a new home."
    parser = argparse.ArgumentParser(prog="gpuplatform restore", description=description)
    parser.add_argument("file", help="what `backup` wrote, or - for standard input")
    file = parser.parse_args(arguments).file
    home, given_url = Home.from_environment(), os.environ.get("DATABASE_URL")
    with ExitStack() as cleanup:
        try:
            is_piped = file == STANDARD_STREAM
            backup = sys.stdin.buffer if is_piped else cleanup.enter_context(Path(file).open("rb"))
        except OSError as error:
            raise CannotStart(f"Cannot read {file}: {error.strerror}.") from None
        url = given_url or cleanup.enter_context(_database_of(home))
        if _query_number(url, COUNT_TABLES):
            place, fix = f"The home {home.path}", "Set GPUPLATFORM_HOME to a new one"
            if given_url:
                place, fix = "The database", "Create another, and set DATABASE_URL to it"
            raise CannotStart(f"{place} is not empty, and a restore overwrites nothing. {fix}.")
        say("Restoring ...")
        options = ["--single-transaction", "--no-owner", "--no-privileges", "--no-comments"]
        _run("pg_restore", url, options, "Nothing was restored", stdin=backup)
    if given_url:
        say("Restored. With the old keys, run `gpuplatform prepare` and start the platform.")
    else:
        say(f"Restored. Copy the old home's keys.json to {home.keys_file}, then run `gpuplatform up`.")


@contextmanager
def _database_of(home: Home) -> Iterator[str]:
    with (
        home.claimed(),
        home.socket_directory() as sockets,
        Supervisor(home) as supervisor,
        embedded_postgres(supervisor, sockets) as url,
    ):
        yield url


def _query_number(url: str, query: str) -> int:
    try:
        with psycopg.connect(url, connect_timeout=20) as connection:
            return int(connection.execute(query).fetchall()[0][0])
    except psycopg.OperationalError as error:
        raise CannotStart(
            f"The database cannot be used. Check that it runs, and DATABASE_URL. {error}"
        ) from None
    except psycopg.ProgrammingError:  # whose text may quote the password
        raise CannotStart("DATABASE_URL must look like postgres://USER:PASSWORD@HOST/DATABASE.") from None


def _run(
    name: str,
    url: str,
    arguments: list[str],
    on_failure: str,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
) -> None:
    program = _program(name, major=_query_number(url, "SHOW server_version_num") // 10_000)
    address = conninfo_to_dict(url)
    # Every user of the machine can read a command line.
    password = {"PGPASSWORD": str(address.pop("password"))} if "password" in address else {}
    command = [program, "--no-password", f"--dbname={make_conninfo('', **address)}", *arguments]
    # The program shares our position in the file. A pipe has none, so only the time is shown for it.
    backup = stdin or stdout
    is_file = backup is not None and backup.seekable()
    size = os.fstat(stdin.fileno()).st_size if stdin and is_file else None
    layout = None if is_file else "{desc}: {elapsed}"
    stderr = None
    with (
        progress_bar(desc=name, total=size, unit="B", unit_scale=True, bar_format=layout) as bar,
        subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | password
        ) as process,
    ):
        while stderr is None:
            with suppress(subprocess.TimeoutExpired):
                stderr = process.communicate(timeout=PROGRESS_SECONDS)[1]
            bar.n = os.lseek(backup.fileno(), 0, os.SEEK_CUR) if backup and is_file else 0
            bar.refresh()
    if process.returncode:
        raise CannotStart(f"{on_failure}: {stderr.decode(errors='replace').strip()[:1000]}")


def _program(name: str, major: int) -> str:
    """Of the server's own version: an older one refuses it, and a newer one writes what it cannot load."""
    on_path = shutil.which(name)
    if on_path and major_version(on_path) == major:
        return on_path
    try:
        return str(postgres_directory(major) / name)
    except CannotStart:
        raise CannotStart(
            f"Install {name} of PostgreSQL {major}, the server's version, on the PATH."
        ) from None
