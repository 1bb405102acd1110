"""A real Kubernetes API server on loopback, with Kueue's schemas and one GPU node.

There is no kubelet, scheduler or controller: Pods are stored and never run, and tests write Workloads.
"""

import base64
import json
import secrets
import signal
import subprocess

import yaml

from gpuplatform.runtime.service import on_parent_death
from tests.support.needs import kubernetes_programs, program, shared_data
from tests.support.stack import free_port, wait_until

ROOM = {"cpu": "128", "memory": "1600Gi", "ephemeral-storage": "2000Gi", "pods": "110", "nvidia.com/gpu": "8"}
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "gpu-1", "labels": {"skypilot.co/accelerator": "h200"}},
    "status": {
        "capacity": ROOM,
        "allocatable": ROOM,
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "conditions": [{"type": "Ready", "status": "True", "reason": "Fake"}],
    },
}


class KubernetesCluster:
    """Each context is a namespace of the same name, so that one server can stand for several clusters."""

    def __init__(self, directory, contexts):
        self.directory, self.contexts = directory, contexts
        self.bin, self.port, self.processes = kubernetes_programs(), free_port(), []
        self.kubeconfig = directory / "kubeconfig"

    def start(self):
        crds = shared_data("kueue-crds")
        key, certificate, tokens = (self.directory / name for name in ("tls.key", "tls.crt", "tokens.csv"))
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=rig -addext subjectAltName=IP:127.0.0.1"
        command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        token = secrets.token_hex()
        tokens.write_text(f"{token},admin,admin,system:masters\n")
        self.write_kubeconfig(self.kubeconfig, token)
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._run(
            "etcd",
            f"--data-dir={self.directory}/etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        self._run(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=rig",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            # These wait for controllers that do not run here.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        wait_until(self._is_ready, "the Kubernetes API server", interval=1)
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in self.contexts
        ]
        self.apply(NODE, *namespaces)
        # Server-side, as the Workload schema is too large for a last-applied annotation.
        self.kubectl("apply", "--server-side", "-f", crds)
        established = ("wait", "--for=condition=Established", "-f", crds)  # fails while one has no status yet
        wait_until(lambda: self.kubectl(*established, check=False).returncode == 0, "Kueue's schemas")

    def stop(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()

    def write_kubeconfig(self, path, token):
        authority = base64.b64encode((self.directory / "tls.crt").read_bytes()).decode()
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority-data": authority}
        contexts = [
            {"name": name, "context": {"cluster": "rig", "user": "rig", "namespace": name}}
            for name in self.contexts
        ]
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.contexts[0],
            "clusters": [{"name": "rig", "cluster": server}],
            "users": [{"name": "rig", "user": {"token": token}}],
            "contexts": contexts,
        }
        path.write_text(yaml.safe_dump(config))

    def kubectl(self, *args, input=None, check=True):
        files = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/cache"]
        result = subprocess.run(
            [self.bin / "kubectl", *files, *args],
            input=input,
            capture_output=True,
            text=True,
            env={},
            timeout=240,
        )
        assert not (check and result.returncode), result.stderr
        return result

    def apply(self, *objects, dry_run=False):
        """A dry run is judged by the server, and may fail."""
        mode = f"--dry-run={'server' if dry_run else 'none'}"
        return self.kubectl("apply", mode, "-f", "-", input=yaml.safe_dump_all(objects), check=not dry_run)

    def write(self, item, namespace):
        """With its status, as a controller would."""
        name = item["metadata"]["name"]
        self.apply(item | {"metadata": {"name": name, "namespace": namespace}})
        patch = ("--subresource=status", "--type=merge", f"--patch={json.dumps({'status': item['status']})}")
        self.kubectl("patch", item["kind"], name, f"--namespace={namespace}", *patch)

    def list(self, kind):
        return json.loads(self.kubectl("get", kind, "--all-namespaces", "--output=json").stdout)["items"]

    def _run(self, name, *args):
        with (self.directory / f"{name}.log").open("wb") as log:
            dies_with_us = on_parent_death(signal.SIGKILL)
            self.processes.append(
                subprocess.Popen(
                    [self.bin / name, *args], stdout=log, stderr=log, env={}, preexec_fn=dies_with_us
                )
            )

    def _is_ready(self):
        assert all(process.poll() is None for process in self.processes), f"See the logs in {self.directory}."
        return self.kubectl("get", "--raw=/readyz", "--request-timeout=5s", check=False).returncode == 0
