"""Start everything, say where it is, and keep it running until told to stop."""

import argparse
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from gpuplatform.runtime import processes, sandbox
from gpuplatform.runtime.home import Home, read_json, write_private_json
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.programs import VALKEY, download_command
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.supervisor import Supervisor
from gpuplatform.runtime.terminal import CannotStart, say
from gpuplatform.runtime.valkey import start_valkey

DESCRIPTION = "Start the stores, web server, worker and scheduler. Ctrl-C stops them all."
# The settings that other subcommands take from a running `up`, by how their names begin.
SHARED_SETTINGS = ("GPUPLATFORM_", "SKYPILOT_", "PROMETHEUS_", "WEBHOOK_", "EMAIL_", "OIDC_")
STANDARD_OUTPUT = 1


def port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError("give a number from 0 to 65535")
    return int(text)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpuplatform up", description=DESCRIPTION)
    parser.add_argument("--port", type=port_number, default=8000, help="default: 8000; 0 takes a free one")
    parser.add_argument(
        "--host",
        default=os.environ.get("GPUPLATFORM_HOST") or "127.0.0.1",
        help="the address to listen on; default: GPUPLATFORM_HOST, or 127.0.0.1",
    )
    parser.add_argument(
        "--demo", action="store_true", help="fill an empty installation with 90 days of sample data"
    )
    return parser.parse_args(arguments)


def up(arguments: list[str]) -> None:
    options = _parse(arguments)
    _interrupt_on_signals()
    try:
        with ExitStack() as cleanup:
            try:
                _run(Home.from_environment(), options, cleanup)
            except KeyboardInterrupt:
                say("\nStopping ...")
                raise
    except KeyboardInterrupt:
        say("Stopped. Your data is kept.")
    except OSError as error:  # a full disk, or a file in the home that is someone else's
        raise CannotStart(f"gpuplatform cannot run: {error}") from None


def _interrupt_on_signals() -> None:
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        # A second Ctrl-C must not cut the orderly stop short.
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in signals:
        signal.signal(number, interrupt)


def _run(home: Home, options: argparse.Namespace, cleanup: ExitStack) -> NoReturn:
    processes.web_processes()  # a wrong number is refused before anything starts
    cleanup.enter_context(home.claimed())
    supervisor = cleanup.enter_context(Supervisor(home))
    listener = cleanup.enter_context(processes.listen(options.host, options.port))
    say(f"Starting gpuplatform in {home.path} ...")
    url = os.environ.get("GPUPLATFORM_URL") or f"http://{processes.local_address(listener)}"
    settings = {name: value for name, value in os.environ.items() if name.startswith(SHARED_SETTINGS)}
    settings |= home.ensure_keys()
    settings |= {"GPUPLATFORM_HOME": str(home.path), "GPUPLATFORM_URL": url}
    settings["GPUPLATFORM_UP_HOST"] = listener.getsockname()[0]
    has_local_jobs = not os.environ.get("SKYPILOT_API_SERVER_ENDPOINT")
    with _head_start(home, settings, has_local_jobs):
        settings |= _start_stores(supervisor, cleanup)
        settings["GPUPLATFORM_UP_BUBBLEWRAP"] = sandbox.find_bubblewrap() if has_local_jobs else ""
    cleanup.callback(supervisor.stop)  # while the stores' sockets can still be reached
    environment = settings | {"GPUPLATFORM_UP_PID": str(os.getpid())}

    # The file outlives a start that fails later on, so that the password is never lost unseen.
    sign_in_file = home.run / "first-sign-in.json"
    _prepare(supervisor, environment, sign_in_file, options.demo)
    write_private_json(home.environment_file, settings)

    web = processes.web(home, environment, listener)
    supervisor.start(web, processes.worker(home, environment), processes.scheduler(home, environment))
    supervisor.wait_until_ready(web, lambda: processes.is_serving(listener))
    say(_welcome(home, url, read_json(sign_in_file)))
    sign_in_file.unlink(missing_ok=True)
    if options.host in ("0.0.0.0", "::") and not os.environ.get("GPUPLATFORM_URL"):
        say("Other machines are refused until GPUPLATFORM_URL names the address that they use.")
    supervisor.watch()


def _prepare(supervisor: Supervisor, environment: dict[str, str], sign_in_file: Path, demo: bool) -> None:
    terminal = os.dup(STANDARD_OUTPUT)  # its steps go here, and all else to its log
    try:
        arguments = ["gpuplatform", "prepare", f"--sign-in-file={sign_in_file}", f"--steps-to={terminal}"]
        if demo:
            arguments.append("--demo")
        preparation = processes.python_service(supervisor.home, "prepare", arguments, environment)
        preparation.descriptors = (terminal,)
        preparation.log.unlink(missing_ok=True)
        supervisor.run_to_end(preparation, "gpuplatform cannot start.")
    finally:
        os.close(terminal)


@contextmanager
def _head_start(home: Home, settings: dict[str, str], has_local_jobs: bool) -> Iterator[None]:
    """While a first start waits for PostgreSQL, download the other programs and compile our imports.

    Nothing depends on this work: whatever is left of it is done again when it is needed.
    """
    downloads = []
    if not os.environ.get("REDIS_URL"):
        downloads.append(download_command(*VALKEY))
    if has_local_jobs and not shutil.which("bwrap"):
        downloads.append(download_command(*sandbox.BUBBLEWRAP))
    services = [
        Service("download", command, home.run, Path(os.devnull), dict(os.environ))
        for command in filter(None, downloads)
    ]
    django = find_spec("django")
    if django and django.cached and not Path(django.cached).exists() and not sys.dont_write_bytecode:
        services.append(processes.python_service(home, "compile", ["gpuplatform", "check"], settings))
    with ExitStack() as running:
        for service in services:
            service.start()
            running.callback(service.kill)
        yield


def _start_stores(supervisor: Supervisor, cleanup: ExitStack) -> dict[str, str]:
    sockets = cleanup.enter_context(supervisor.home.socket_directory())
    database = os.environ.get("DATABASE_URL") or cleanup.enter_context(embedded_postgres(supervisor, sockets))
    redis = os.environ.get("REDIS_URL") or start_valkey(supervisor, sockets)
    return {"DATABASE_URL": database, "REDIS_URL": redis}


def _welcome(home: Home, url: str, sign_in: dict[str, str]) -> str:
    program = Path(sys.argv[0])
    command = shlex.join([sys.executable, str(program)] if program.suffix == ".py" else [str(program)])
    if os.environ.get("GPUPLATFORM_HOME"):
        command = f"GPUPLATFORM_HOME={shlex.quote(str(home.path))} {command}"
    rows = [f"  Address:   {url}"]
    if "username" in sign_in:
        rows += [f"  Username:  {sign_in['username']}", f"  Password:  {sign_in['password']}"]
    if "sample" in sign_in:
        rows.append(f"  Sample:    {sign_in['sample']}")
    rows.append(f"  Logs:      {home.logs}")
    if "sample" in sign_in:
        where = "use an empty database" if os.environ.get("DATABASE_URL") else f"delete {home.path}"
        rows += ["", f"To be rid of the sample, stop gpuplatform and {where}."]
    lost = "The password is shown only this once. To set a new one" if sign_in else "To reset a lost password"
    reset = f"{lost}:\n  {command} changepassword {sign_in.get('username', 'admin')}"
    return "\n".join(["", "gpuplatform is running.", "", *rows, "", reset, "", "Ctrl-C stops everything."])
