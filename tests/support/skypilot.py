"""A real SkyPilot server on a real Slurm (tests/rigs/skypilot)."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests
import yaml

from tests.support.needs import ROOT
from tests.support.stack import free_port, wait_until

SCRIPTS = ROOT / "tests" / "rigs" / "skypilot"
PATIENCE_SECONDS = 900
USD_PER_GPU_HOUR = "3.60"
ORGANISATION = """
tier: scale
providers: [lab]
users: [{{username: eng1, email: eng1@example.com}}, {{username: eng2}}, {{username: lead1}}]
teams:
  - {{name: search, cost_owners: [search/ranking, search/indexing], leads: [lead1], members: [eng1]}}
  - {{name: vision, cost_owners: [vision/detection], members: [eng2]}}
clusters:
  - {{name: lab, infra: slurm/lab, usd_per_gpu_hour: {{H100: "{rate}"}}, caches: "{shared}/caches"}}
"""


class Rig:
    def __init__(self):
        self.state = Path(tempfile.mkdtemp(prefix="sky-"))
        self.api_port, self.policy_port = free_port(), free_port()
        self.endpoint = f"http://127.0.0.1:{self.api_port}"
        # Jobs and tests both see this folder, under the same path.
        self.shared = self.state / "shared"
        # The server can import from this one.
        self.server_modules = self.state / "server" / "modules"
        self._config = self.state / "server" / ".sky" / "config.yaml"
        for folder in (self.shared, self.server_modules, self._config.parent):
            folder.mkdir(parents=True)
        shutil.copy(SCRIPTS / "config.yaml", self._config)

    def start(self):
        ports = {"API_PORT": str(self.api_port), "POLICY_PORT": str(self.policy_port)}
        env = {"PATH": os.defpath, "OWNER_PID": str(os.getpid()), **ports}
        result = _run(["bash", SCRIPTS / "up.sh", self.state, sys.prefix], env=env)
        assert result.returncode == 0, result.stdout + self.logs()

    def close(self):
        _run(["bash", SCRIPTS / "down.sh", self.state])
        shutil.rmtree(self.state, ignore_errors=True)

    def logs(self, lines=40):
        files = [self.state / "log" / name for name in ("namespace.log", "api.log")]
        tails = [file.read_text(errors="replace").splitlines()[-lines:] for file in files if file.exists()]
        return "\n".join(line for tail in tails for line in tail)

    def configure(self, **keys):
        """Set top-level keys of the server's config, for its next start."""
        self._config.write_text(yaml.safe_dump(yaml.safe_load(self._config.read_text()) | keys))

    @contextmanager
    def second_cluster(self, name):
        """For this while, SkyPilot also knows the one Slurm by another name."""
        file = self.state / "server" / ".slurm" / "config"
        hosts = file.read_text()
        file.write_text(hosts + hosts.replace("Host lab", f"Host {name}"))
        try:
            yield
        finally:
            file.write_text(hosts)

    def add_plugin(self, path):
        self._config.with_name("plugins.yaml").write_text(f"plugins: [{{class: {path}}}]")

    def sky(self, *args, user="eng1", task=None, check=True):
        """Run the real `sky` as this user. `task` is YAML, saved as task.yaml. All output is in `stdout`."""
        folder = Path(tempfile.mkdtemp(dir=self.state / "client"))
        if task:
            (folder / "task.yaml").write_text(task)
        env = {"PATH": os.defpath, "NO_COLOR": "1", "SKYPILOT_USER": user, "SKYPILOT_USER_ID": f"id-{user}"}
        script = '. "$0"; exec sky "$@"'
        result = _run(["bash", "-c", script, self.state / "client.env", *args], env=env, cwd=folder)
        assert not (check and result.returncode), result.stdout
        return result

    def inside(self, *command):
        result = _run([self.state / "inside", *command])
        assert result.returncode == 0, result.stdout
        return result.stdout

    def allocations(self, name=""):
        """Slurm's state (PENDING, RUNNING, ...) of each allocation whose name starts so, by its id."""
        rows = [line.split() for line in self.inside("squeue", "-h", "-o", "%i %T %j").splitlines()]
        return {slurm_id: state for slurm_id, state, slurm_name in rows if slurm_name.startswith(name)}

    def scancel(self, name):
        """Take a job's machine away, as a preemption does."""
        (slurm_id,) = self.allocations(name)
        self.inside("scancel", slurm_id)

    def add_program(self, name, script):
        """Put a stand-in, such as nvidia-smi, on every job's PATH. Returns its file."""
        file = self.state / "bin" / name
        file.write_text(script)
        file.chmod(0o755)
        return file

    def restart_server(self):
        """Kill the server with its workers and jobs controllers, and wait for the next one."""
        pid_file = self.state / "run" / "api.inner-pid"
        before = pid_file.read_text()
        self.inside("kill", "-KILL", before.strip())
        wait_until(lambda: pid_file.read_text() != before and self.is_healthy(), "SkyPilot", PATIENCE_SECONDS)

    def is_healthy(self):
        with requests.Session() as session:
            session.trust_env = False
            try:
                return session.get(f"{self.endpoint}/api/health", timeout=30).ok
            except requests.RequestException:
                return False


def _run(command, **options):
    output = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, text=True, timeout=PATIENCE_SECONDS, **output, **options)
