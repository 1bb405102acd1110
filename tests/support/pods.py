"""A real SkyPilot server with sign-in, on a Kubernetes whose Pods run (tests/rigs/pods)."""

import fcntl
import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import requests
import yaml

from gpuplatform.runtime.programs import cache_directory
from jobs.sky_launch.install import PLUGIN_CLASS, POLICY_CLASS, install
from tests.support.follow import PATIENCE_SECONDS
from tests.support.needs import ROOT, kubernetes_programs, program, shared_data, unavailable
from tests.support.no_skips import CANNOT_RUN_HERE
from tests.support.stack import free_port

SCRIPTS = ROOT / "tests" / "rigs" / "pods"
NODE_IP = "10.244.0.1"  # inside the rig's network


class PodsRig:
    def __init__(self):
        if platform.machine() != "x86_64" or not Path("/sys/fs/cgroup/cpu/cpu.shares").exists():
            pytest.skip(f"{CANNOT_RUN_HERE}: running Pods needs amd64 and cgroup v1")
        if os.geteuid():
            unavailable("needs root, for the namespaces of the Pods' rig")
        for name in ("containerd", "runc", "iptables", "mmdebstrap", "socat", "nc", "rsync", "ssh"):
            program(name)
        self.crds = shared_data("kueue-crds")
        self.tools = kubernetes_programs()
        self.cache = cache_directory() / "pods"
        self.state = Path(tempfile.mkdtemp(prefix="pods-"))
        self.api_port, self.policy_port, self.kube_port = free_port(), free_port(), free_port()
        self.endpoint = f"http://127.0.0.1:{self.api_port}"
        self.password, self.policy_token = secrets.token_hex(), secrets.token_hex()
        self.kubeconfig = self.state / "kubeconfig"

    def start(self):
        self.build("images.sh")
        self._configure()
        ports = {"API_PORT": self.api_port, "POLICY_PORT": self.policy_port, "KUBE_PORT": self.kube_port}
        env = {"PATH": os.defpath, "OWNER_PID": str(os.getpid())} | {k: str(v) for k, v in ports.items()}
        result = run(SCRIPTS / "up.sh", self.state, sys.prefix, self.cache, self.tools, env=env, check=False)
        assert result.returncode == 0, result.stdout + self.logs()
        self.kubectl("apply", "--server-side", "-f", self.crds)

    def close(self):
        run(SCRIPTS / "down.sh", self.state, check=False)
        shutil.rmtree(self.state, ignore_errors=True)

    def build(self, script):
        """Images are kept for later runs."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with (self.cache / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            run(SCRIPTS / script, self.cache, sys.prefix)

    def logs(self, lines=40):
        files = [self.state / "log" / name for name in ("namespace.log", "skypilot.log")]
        tails = [file.read_text(errors="replace").splitlines()[-lines:] for file in files if file.exists()]
        return "\n".join(line for tail in tails for line in tail)

    def point_policy_at(self, url, token):
        install(self.state / "server" / "modules", url, token)

    def _configure(self):
        from sky.server.common import crypt_ctx

        (self.state / "server" / ".sky").mkdir(parents=True)
        config = yaml.safe_load((SCRIPTS / "config.yaml").read_text()) | {"admin_policy": POLICY_CLASS}
        (self.state / "server/.sky/config.yaml").write_text(yaml.safe_dump(config))
        (self.state / "server/.sky/plugins.yaml").write_text(f"plugins: [{{class: {PLUGIN_CLASS}}}]")
        (self.state / "server/extra.env").write_text(
            "export ENABLE_BASIC_AUTH=true ENABLE_SERVICE_ACCOUNTS=true\n"
            f"export SKYPILOT_INITIAL_BASIC_AUTH='admin:{crypt_ctx.hash(self.password)}'\n"
        )
        self.point_policy_at(f"http://127.0.0.1:{self.policy_port}", self.policy_token)

    def _as_admin(self, path, **body):
        with requests.Session() as session:
            session.trust_env = False
            reply = session.post(self.endpoint + path, json=body, auth=("admin", self.password), timeout=120)
        assert reply.ok, reply.text
        return reply.json()

    def add_user(self, username):
        self._as_admin("/users/create", username=username, password=self.password, role="user")

    def service_account_token(self):
        account = {
            "token_name": f"gpuplatform_{secrets.token_hex(3)}",
            "role": "admin",
            "expires_in_days": 90,
        }
        return self._as_admin("/users/service-account-tokens", **account)["token"]

    def sky(self, *args, user="eng1", task=None, check=True):
        """Run the real `sky`, signed in. `task` is YAML, saved as task.yaml. All output is in `stdout`."""
        folder = Path(tempfile.mkdtemp(dir=self.state / "client"))
        if task:
            (folder / "task.yaml").write_text(task)
        env = {"PATH": os.defpath, "NO_COLOR": "1", "SIGNED_IN": self.address_for(user)}
        script = '. "$0"; SKYPILOT_API_SERVER_ENDPOINT=$SIGNED_IN exec sky "$@"'
        return run("bash", "-c", script, self.state / "client.env", *args, env=env, cwd=folder, check=check)

    def address_for(self, user):
        return f"http://{user}:{self.password}@127.0.0.1:{self.api_port}"

    def kubectl(self, *args, input="", check=True):
        files = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.state}/client/kubectl"]
        return run(self.tools / "kubectl", *files, *args, env={}, input=input, check=check).stdout

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(objects))

    def pods(self, name=""):
        """Those of jobs, by name."""
        listed = json.loads(self.kubectl("get", "pods", "--output=json"))["items"]
        return {pod["metadata"]["name"]: pod for pod in listed if pod["metadata"]["name"].startswith(name)}

    def add_claim(self, name, namespace="default", mode=0o755):
        """Root's, like most new volumes. Returns its folder."""
        folder = self.state / "volumes" / name
        folder.mkdir()
        folder.chmod(mode)
        modes, size = {"accessModes": ["ReadWriteMany"]}, {"storage": "100Gi"}
        claim = {"namespace": namespace, "name": name}
        volume = modes | {"capacity": size, "hostPath": {"path": str(folder)}, "claimRef": claim}
        request = modes | {"resources": {"requests": size}}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": claim, "spec": request},
        )
        bound = ("--for=jsonpath={.status.phase}=Bound", "--timeout=120s")
        self.kubectl("wait", f"--namespace={namespace}", f"pvc/{name}", *bound)
        return folder


def run(*command, check=True, input="", **options):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    result = subprocess.run(command, input=input, text=True, timeout=PATIENCE_SECONDS, **output, **options)
    assert not (check and result.returncode), result.stdout
    return result
