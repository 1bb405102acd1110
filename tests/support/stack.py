"""A whole real platform for a test: `gpuplatform up` in a temporary home."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import pytest
import requests

from gpuplatform.runtime.home import Home, read_json
from gpuplatform.runtime.postgres import APP_ROLE, SUPERUSER
from gpuplatform.runtime.service import on_parent_death
from tests.support.needs import ROOT

PATIENCE_SECONDS = 240
# What would tie a stack to the developer's own servers, or to the settings of in-process tests.
NOT_INHERITED = (
    "DATABASE_URL",
    "REDIS_URL",
    "DJANGO_",
    "SKYPILOT_API_SERVER_ENDPOINT",
    "PROMETHEUS_",
    "SKYPILOT_SERVICE_ACCOUNT_TOKEN",
    "EMAIL_",
    "OIDC_",
    "WEBHOOK_",
)
INHERITED = ("GPUPLATFORM_CACHE", "GPUPLATFORM_CONDA_CHANNEL")

_open_stacks = []


def wait_until(condition, what="the condition", timeout=PATIENCE_SECONDS, interval=0.25):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what}.")
        time.sleep(interval)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class ApiSession(requests.Session):
    """Takes paths: `api.get("/api/v1/jobs/")`."""

    def __init__(self, base_url, token):
        super().__init__()
        self.base_url, self.trust_env = base_url, False
        self.headers["Authorization"] = f"Bearer {token}"
        # A kept connection could be closed by the server just as it is used again.
        self.headers["Connection"] = "close"

    def request(self, method, url, **options):
        url = self.base_url + url if url.startswith("/") else url
        return super().request(method, url, **{"timeout": PATIENCE_SECONDS, **options})


class Stack:
    """`with Stack(env={...}) as stack:`. It can be stopped and started again, on the same port and data.

    It begins with user `admin` (see `password`), team `platform` and cost owner `platform/general`.
    """

    def __init__(self, env=None, port=0, home_name="home", args=(), command=None):
        self.directory = Path(tempfile.mkdtemp(prefix="stack-"))
        self.home = self.directory / home_name
        self.port, self.args = port, list(args)
        self.command = command or [sys.executable, str(ROOT / "manage.py")]
        self.process = self.url = self.password = None
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name in INHERITED or not name.startswith(("GPUPLATFORM_", *NOT_INHERITED))
        }
        self.env |= {
            "GPUPLATFORM_HOME": str(self.home),
            "GPUPLATFORM_PRICE_SOURCE": "",
            "WEB_CONCURRENCY": "1",
        }
        self.env |= env or {}
        _open_stacks.append(self)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, kind, error, traceback):
        if error is not None:
            print(self.logs())
        self.close()

    def launch(self, **popen_options):
        """Start `up` without waiting for it."""
        with (self.directory / "terminal").open("wb") as terminal:
            self.process = subprocess.Popen(
                [*self.command, "up", "--port", str(self.port), *self.args],
                cwd=self.directory,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=terminal,
                stderr=terminal,
                preexec_fn=on_parent_death(signal.SIGTERM),
                **popen_options,
            )

    def start(self, **popen_options):
        self.launch(**popen_options)
        wait_until(lambda: "Ctrl-C stops" in self.output or self.process.poll() is not None, "`up` to start")
        assert self.process.poll() is None, self.logs()
        self.url = re.search(r"Address: +(\S+)", self.output)[1]
        self.port = self.port or int(self.url.rpartition(":")[2])
        if password := re.search(r"Password: +(\S+)", self.output):
            self.password = password[1]
        return self

    def stop(self, signal_number=signal.SIGTERM):
        """Return the exit code of `up`."""
        self.process.send_signal(signal_number)
        return self.process.wait(PATIENCE_SECONDS)

    def close(self):
        if self.process:
            self.stop()
        _open_stacks.remove(self)
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def output(self):
        """What the latest `up` has printed."""
        return (self.directory / "terminal").read_text(errors="replace")

    @property
    def settings(self):
        """The running stack's DATABASE_URL, REDIS_URL, keys and so on."""
        return Home(self.home).running_environment()

    def logs(self, lines=60):
        files = [*self.directory.glob("terminal"), *sorted(Home(self.home).logs.glob("*.log"))]
        tails = {file.name: file.read_text(errors="replace").splitlines()[-lines:] for file in files}
        return "\n".join(f"--- {name}\n" + "\n".join(tail) for name, tail in tails.items())

    def manage(self, *args, check=True, input=None):
        """Run a subcommand beside `up`, and return the finished process."""
        result = subprocess.run(
            [*self.command, *map(str, args)],
            cwd=self.directory,
            env=self.env,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            start_new_session=True,  # or a prompt for a password would go to the developer's terminal
        )
        assert not (check and result.returncode), f"{args[0]} failed:\n{result.stdout}{result.stderr}"
        return result

    def python(self, code):
        """Run code against the stack's database, with every model imported, and return what it prints."""
        return self.manage("shell", "--verbosity=0", "--command", code).stdout.strip()

    def create_database(self, name, password=None):
        """Beside the stack's own, and with the same owner, who may create none."""
        superuser = {"user": SUPERUSER, "password": password}
        with psycopg.connect(self.settings["DATABASE_URL"], autocommit=True, **superuser) as connection:
            connection.execute(f"CREATE DATABASE {name} OWNER {APP_ROLE}")

    def sql(self, query, parameters=None):
        """Much quicker than `python`, for polling. Returns the rows, if the query has any."""
        with psycopg.connect(self.settings["DATABASE_URL"], autocommit=True) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def apply(self, yaml_text):
        file = self.directory / "organisation.yaml"
        file.write_text(yaml_text)
        return self.manage("apply", file)

    def token(self, username):
        return self.manage("token", username).stdout.strip()

    def set_password(self, username, password):
        self.python(f"u = User.objects.get(username={username!r}); u.set_password({password!r}); u.save()")

    def api(self, username="admin"):
        return ApiSession(self.url, self.token(username))

    def pid_of(self, name):
        """Of `web`, `worker`, `scheduler`, `postgres` or `valkey`. It changes when `up` restarts one."""
        return read_json(Home(self.home).processes_file).get(name, {}).get("pid")


@pytest.fixture(scope="session")
def local_stack():
    """Shared, on the local runner: use names of your own, and leave its processes and providers alone."""
    with Stack() as stack:
        yield stack


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(f"Logs of the stack at {stack.url}", stack.logs()) for stack in _open_stacks]
    return report
