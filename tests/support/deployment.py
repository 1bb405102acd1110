"""deploy/compose.yaml as plain processes: its commands, health checks and environment, on loopback."""

import base64
import os
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import requests
import yaml

from gpuplatform.runtime.home import Home
from gpuplatform.runtime.postgres import embedded_postgres
from gpuplatform.runtime.programs import POSTGRES_MAJOR, postgres_directory, valkey_program
from gpuplatform.runtime.service import Service
from gpuplatform.runtime.supervisor import Supervisor
from tests.support.needs import ROOT
from tests.support.stack import PATIENCE_SECONDS, ApiSession, Stack, free_port, wait_until

SERVICES = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
HOST = "gpu.example.com"  # only ever sent as a header
THROUGH_PROXY = {"Host": HOST, "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.7"}


def example_env():
    return dict(re.findall(r"^(\w+)=(.*)$", (ROOT / "deploy" / "example.env").read_text(), re.MULTILINE))


def new_encryption_key():
    """As `openssl rand -base64 32` prints it, and always with its + and /."""
    return "+/" + base64.b64encode(secrets.token_bytes(32)).decode()[2:]


class Deployment(Stack):
    """Containers are named as in Compose: `web-1`. Where they would have addresses, they get ports."""

    def __init__(self, env):
        super().__init__(command=["gpuplatform"])
        self.cleanup, self.containers = ExitStack(), {}
        self.ports = {name: free_port() for name in ("postgres", "redis", "web-1", "web-2")}
        generated = ["POSTGRES_PASSWORD", "POSTGRES_APP_PASSWORD"]
        generated += ["GPUPLATFORM_SECRET_KEY", "GPUPLATFORM_METRICS_TOKEN"]
        self.filled_in = {name: secrets.token_hex(32) for name in generated}
        self.filled_in["GPUPLATFORM_ENCRYPTION_KEYS"] = new_encryption_key()
        assert set(self.filled_in) <= set(example_env())

        # The image's `gpuplatform` is this checkout's. An installed one is tested by itself.
        launcher = self.directory / "bin" / "gpuplatform"
        launcher.parent.mkdir()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m gpuplatform "$@"\n')
        launcher.chmod(0o755)
        path = [launcher.parent, Path(sys.executable).parent, valkey_program().parent]
        path += [postgres_directory(POSTGRES_MAJOR), os.defpath]
        self.env = {
            **dict(re.findall(r"^ENV (\w+)=(.*)$", DOCKERFILE, re.MULTILINE)),
            **example_env(),
            **self.filled_in,
            **{name: self._here(value) for name, value in SERVICES["web"]["environment"].items()},
            **{"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(ROOT), "HOME": str(self.directory)},
            **{"GPUPLATFORM_PRICE_SOURCE": "", "AWS_EC2_METADATA_DISABLED": "true", "WEB_CONCURRENCY": "1"},
            **env,
        }

    def _here(self, text, container=""):
        text = re.sub(r"\$\{(\w+):[?-].*?\}+", lambda match: self.filled_in[match[1]], text).replace(
            "$$", "$"
        )
        text = re.sub(r"(?<=[@/])(postgres|redis)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        for port, name in (("5432", "postgres"), ("6379", "redis"), ("8000", container)):
            text = re.sub(rf"\b{port}\b", str(self.ports.get(name)), text)
        return text.replace("%h", container)

    def _words(self, command, container):
        words = shlex.split(command) if isinstance(command, str) else command
        return [self._here(word, container) for word in words]

    def start(self):
        """The stores alone."""
        home = Home(self.home)
        self.cleanup.enter_context(home.claimed())
        sockets = self.cleanup.enter_context(home.socket_directory())
        self.supervisor = self.cleanup.enter_context(Supervisor(home))
        url = self.cleanup.enter_context(embedded_postgres(self.supervisor, sockets, superuser=True))
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"ALTER ROLE gpuplatform PASSWORD '{self.filled_in['POSTGRES_PASSWORD']}'")
            connection.execute("CREATE DATABASE gpuplatform")
        # As in the image: by TCP, with a password.
        postgres = self.containers["postgres"] = self.supervisor.services[0]
        (postgres.directory / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        postgres.command += self._words(SERVICES["postgres"]["command"], "postgres")[1:]
        postgres.command += ["--listen_addresses=127.0.0.1", f"--port={self.ports['postgres']}"]
        self.halt("postgres")
        self.resume("postgres")
        self.set_up_role()
        self.run("redis", "--bind", "127.0.0.1", "--port", str(self.ports["redis"]))
        self.wait_until_healthy("redis")
        return self

    def set_up_role(self):
        role = SERVICES["role"]
        source, target, _ = role["volumes"][0].split(":")
        command = self._words(role["command"].replace(target, shlex.quote(str(ROOT / "deploy" / source))), "")
        environment = {name: self._here(value) for name, value in role["environment"].items()}
        subprocess.run(command, env=environment | {"PATH": self.env["PATH"]}, check=True)

    def close(self):
        self.cleanup.close()
        super().close()

    def run(self, container, *more):
        directory = self.home / container
        directory.mkdir(exist_ok=True)
        command = [*self._words(SERVICES[container.partition("-")[0]]["command"], container), *more]
        log = Home(self.home).logs / f"{container}.log"
        self.containers[container] = Service(container, command, directory, log, dict(self.env))
        self.supervisor.start(self.containers[container])

    def migrate(self, check=True):
        program, *arguments = self._words(SERVICES["migrate"]["command"], "migrate")
        assert [program] == self.command
        return self.manage(*arguments, check=check)

    def shell(self, line):
        """Pipes, as `docker compose exec -T` gives."""
        options = {"cwd": self.directory, "env": self.env, "timeout": PATIENCE_SECONDS}
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", line], capture_output=True, text=True, **options
        )
        assert result.returncode == 0, result.stderr
        return result

    def halt(self, container):
        self.containers[container].ask_to_stop()
        self.containers[container].process.wait(PATIENCE_SECONDS)

    def resume(self, container):
        self.containers[container].start()
        self.wait_until_healthy(container)

    def is_healthy(self, container):
        kind, *words = self._words(SERVICES[container.partition("-")[0]]["healthcheck"]["test"], container)
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        options = {"cwd": self.directory, "capture_output": True, "timeout": PATIENCE_SECONDS}
        return subprocess.run(command, env=self.env | {"HOSTNAME": container}, **options).returncode == 0

    def wait_until_healthy(self, container):
        def is_up():
            assert self.containers[container].is_running, self.logs()
            return self.is_healthy(container)

        wait_until(is_up, f"{container} to be healthy", interval=1)

    @property
    def settings(self):
        return self.env

    def log_of(self, container):
        return self.containers[container].log.read_text()

    def web(self, container, token=None):
        """As the proxy calls it."""
        session = ApiSession(f"http://127.0.0.1:{self.ports[container]}", token)
        session.headers.update(THROUGH_PROXY)
        if token is None:
            del session.headers["Authorization"]
        return session

    def probe(self, container, path, **headers):
        """Past the proxy, as a load balancer or Prometheus does."""
        with requests.Session() as session:
            session.trust_env = False
            url, headers = f"http://127.0.0.1:{self.ports[container]}{path}", {"Host": "pod:8000", **headers}
            return session.get(url, headers=headers, allow_redirects=False, timeout=PATIENCE_SECONDS)
