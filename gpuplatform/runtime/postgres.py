"""The embedded PostgreSQL. It has no TCP port; only the home's owner can reach its socket."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from gpuplatform.runtime.programs import postgres_directory
from gpuplatform.runtime.service import Account, Service
from gpuplatform.runtime.supervisor import Supervisor, is_alive_in
from gpuplatform.runtime.terminal import CannotStart

SUPERUSER = "gpuplatform"
APP_ROLE = "gpuplatform_app"
APP_ROLE_SCRIPT = Path(__file__).with_name("app_role.sql")
PORT = "5432"  # only names the socket
NOBODY = Account(uid=65534, gid=65534)
SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "unix_socket_directories": ".",  # the data directory, by a name that is never too long
    "unix_socket_permissions": "0700",
    "timezone": "UTC",
    "log_timezone": "UTC",
    "log_checkpoints": "off",
    "jit": "off",
}


@contextmanager
def embedded_postgres(supervisor: Supervisor, sockets: Path, superuser: bool = False) -> Iterator[str]:
    """Start it, and yield its URL, by default for the database's owner. The supervisor stops it."""
    data = supervisor.home.stores / "postgres"
    programs = postgres_directory(int((data / "PG_VERSION").read_text()) if data.exists() else None)
    if not data.exists():
        _initialise(supervisor, programs, data)
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    with _service(supervisor, programs / "postgres", data, options) as server:
        server.before_start = partial(_remove_stale_locks, data)
        supervisor.start(server)
        address = f"{quote(str(sockets / data.name), safe='')}:{PORT}/postgres"
        superuser_url = f"postgres://{SUPERUSER}@{address}"
        probe = [str(programs / "pg_isready"), "--quiet", f"--dbname={superuser_url}"]
        supervisor.wait_until_ready(server, lambda: subprocess.run(probe, env={}).returncode == 0)
        psql = [str(programs / "psql"), "--no-psqlrc", "--quiet", f"--file={APP_ROLE_SCRIPT}", superuser_url]
        supervisor.run_to_end(Service("psql", psql, data, server.log, {}), f"{APP_ROLE} could not be set up.")
        yield superuser_url if superuser else f"postgres://{APP_ROLE}@{address}"


def _initialise(supervisor: Supervisor, programs: Path, data: Path) -> None:
    # Made under another name, so that an interrupted first start leaves no half-made database.
    draft = data.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    # From 17 on, PostgreSQL knows upper and lower case in every script without the system's locales.
    usage = subprocess.run([programs / "initdb", "--help"], capture_output=True, text=True).stdout
    if "--builtin-locale" in usage:
        locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    else:
        locale = ["--locale=C.UTF-8" if os.uname().sysname == "Linux" else "--locale=en_US.UTF-8"]
    options = [f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8", *locale]
    with _service(supervisor, programs / "initdb", draft, options) as initdb:
        supervisor.run_to_end(initdb, "The database could not be created.")
    draft.rename(data)


@contextmanager
def _service(supervisor: Supervisor, program: Path, data: Path, options: list[str]) -> Iterator[Service]:
    owner = _chown_to_nobody(data) if os.geteuid() == 0 else None
    if owner:
        _check_reachable(program, owner)
    descriptor = os.open(data, os.O_RDONLY)
    # That user cannot walk down to the home, which stays closed; it is handed the open directory.
    by_descriptor = Path(f"/proc/self/fd/{descriptor}")
    try:
        yield Service(
            "postgres",
            [str(program), "-D", str(by_descriptor if owner and by_descriptor.exists() else data), *options],
            directory=data,
            log=supervisor.home.logs / "postgres.log",
            environment={"PATH": os.defpath, "LC_ALL": "C"},
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
            stop_seconds=60,
            owner=owner,
            descriptors=(descriptor,),
        )
    finally:
        os.close(descriptor)


def _chown_to_nobody(data: Path) -> Account:
    """PostgreSQL refuses to run as root, so root's data belongs to `nobody`."""
    found = data.stat()
    if found.st_uid != 0:
        return Account(found.st_uid, found.st_gid)
    owner = NOBODY
    with suppress(KeyError):
        nobody = pwd.getpwnam("nobody")
        owner = Account(nobody.pw_uid, nobody.pw_gid)
    for path in [*data.rglob("*"), data]:
        os.chown(path, owner.uid, owner.gid, follow_symlinks=False)
    return owner


def _check_reachable(program: Path, owner: Account) -> None:
    try:
        subprocess.run([program, "-V"], user=owner.uid, group=owner.gid, extra_groups=[], capture_output=True)
    except PermissionError:
        raise CannotStart(
            f"PostgreSQL cannot run as root, and user {owner.uid} may not run {program}. "
            "Set GPUPLATFORM_CACHE to a directory that every user can read."
        ) from None


def _remove_stale_locks(data: Path) -> None:
    """PostgreSQL would take any process with its old number, even a zombie, for a running server."""
    for lock in (data / "postmaster.pid", data / f".s.PGSQL.{PORT}.lock"):
        with suppress(FileNotFoundError):
            pid = lock.read_text().partition("\n")[0]
            if not (pid.isdigit() and is_alive_in(int(pid), data)):
                lock.unlink()
