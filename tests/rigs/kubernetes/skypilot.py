"""A real SkyPilot server on the Kubernetes rig, with our admin policy.

It and its clients run in network and pid namespaces of their own, which reach only three ports of the host's
loopback: Kubernetes, the platform, and this server for the platform. Needs root.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import yaml

from gpuplatform.runtime.service import on_parent_death
from jobs.sky_launch.install import PLUGIN_CLASS, POLICY_CLASS
from tests.support.needs import program, unavailable
from tests.support.stack import wait_until

INNER_PORT = 46580
# SkyPilot downloads these tables when they are missing.
CATALOGS = {
    "common/accelerators.csv": "AcceleratorName,Clouds\nH200,['Kubernetes']\n",
    "common/metadata.csv": "GPU,MemoryGB,Manufacturer\nH200,141,NVIDIA\n",
    "kubernetes/images.csv": (
        "Tag,Region,OS,OSVersion,ImageId,CreationDate\n"
        "skypilot:custom-cpu-ubuntu-2204-v1,,ubuntu,22.04,rig-cpu:none,20260101\n"
        "skypilot:custom-gpu-ubuntu-2204-v1,,ubuntu,22.04,rig-gpu:none,20260101\n"
    ),
}


def seed_catalogs(home):
    for name, text in CATALOGS.items():
        path = home / ".sky/catalogs/v8" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class SkyPilotOnKubernetes:
    def __init__(self, directory, cluster, platform, kubernetes_config):
        self.directory, self.cluster, self.platform = directory, cluster, platform
        self.config = {
            "allowed_clouds": ["kubernetes"],
            "admin_policy": POLICY_CLASS,
            "jobs": {"controller": {"consolidation_mode": True}},
            "kubernetes": {"allowed_contexts": cluster.contexts, **kubernetes_config},
        }
        self.port, self.processes = platform.skypilot_port, []
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        if os.geteuid():
            unavailable("needs root, for namespaces")
        socat = program("socat")
        for name in ("server", "client"):
            seed_catalogs(self.directory / name)
        (self.directory / "tmp").mkdir()
        (self.directory / "server/.sky/config.yaml").write_text(yaml.safe_dump(self.config))
        (self.directory / "server/.sky/plugins.yaml").write_text(f"plugins: [{{class: {PLUGIN_CLASS}}}]")
        (self.directory / "server/.kube").mkdir()
        (self.directory / "server/.kube/config").symlink_to(self.cluster.kubeconfig)
        self.platform.manage("sky_policy", self.directory / "policy", "--url", self.platform.url)

        def bridge(port, name, to_port):
            """The listening end and the connecting end, joined by a socket file."""
            return (
                [socat, f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr", f"UNIX-CONNECT:{name}.sock"],
                [socat, f"UNIX-LISTEN:{name}.sock,fork", f"TCP:127.0.0.1:{to_port}"],
            )

        inside, outside = zip(
            bridge(self.cluster.port, "kubernetes", self.cluster.port),
            bridge(self.platform.port, "platform", self.platform.port),
            reversed(bridge(self.port, "skypilot", INNER_PORT)),
            strict=True,
        )
        server = [sys.executable, "-m", "sky.server.server", "--host=127.0.0.1", f"--port={INNER_PORT}"]
        script = f"{program('ip')} link set lo up; " + " & ".join(map(shlex.join, [*inside, server]))
        isolated = [program("unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        for command in (*outside, [*isolated, "bash", "-c", script]):
            self._run(command)
        wait_until(self._is_ready, "the SkyPilot server", interval=1)
        checked = self.sky("check", "kubernetes").stdout
        assert re.search("Kubernetes.*enabled", checked), checked

    def stop(self):
        for process in self.processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def sky(self, *args, user="eng1"):
        """The real command. All output is in `stdout`."""
        return self._client([Path(sys.executable).with_name("sky"), *args], user)

    def launch_all(self, cases, user="eng1"):
        """See launcher.py."""
        script = [sys.executable, "-P", Path(__file__).with_name("launcher.py"), self.cluster.kubeconfig]
        result = self._client(script, user, json.dumps(cases))
        assert result.returncode == 0, result.stdout
        return json.loads(result.stdout.splitlines()[-1])

    def _client(self, command, user, input=""):
        env = self._env("client") | {
            "SKYPILOT_API_SERVER_ENDPOINT": f"http://127.0.0.1:{INNER_PORT}",
            "SKYPILOT_DISABLE_LOCAL_API_SERVER": "1",
            "SKYPILOT_USER": user,
            "SKYPILOT_USER_ID": user.encode().hex()[:8],
        }
        first = psutil.Process(self.processes[-1].pid).children()[0].pid
        return subprocess.run(
            [program("nsenter"), f"--target={first}", "--net", *command],
            cwd=self.directory / "client",
            env=env,
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )

    def _env(self, home):
        return {
            "HOME": str(self.directory / home),
            "TMPDIR": str(self.directory / "tmp"),
            "PATH": f"{Path(sys.executable).parent}:{self.cluster.bin}:/usr/sbin:/usr/bin:/sbin:/bin",
            "LANG": "C.UTF-8",
            "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def _run(self, command):
        env = self._env("server") | {
            "IS_SKYPILOT_SERVER": "true",
            "PYTHONPATH": str(self.directory / "policy"),
            "SKYPILOT_POD_MEMORY_GB_LIMIT": "6",  # or it starts a dozen controllers
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # means "do not isolate": the server builds its own wheel
        }
        with (self.directory / "server.log").open("ab") as log:
            self.processes.append(
                subprocess.Popen(
                    command,
                    cwd=self.directory,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=on_parent_death(signal.SIGKILL),
                )
            )

    def _is_ready(self):
        assert self.processes[-1].poll() is None, (self.directory / "server.log").read_text()
        probe = [program("curl"), "-fsS", "--noproxy", "*", "--max-time", "5", f"{self.url}/api/health"]
        return subprocess.run(probe, capture_output=True).returncode == 0
