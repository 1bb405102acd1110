"""The platform as docs/helm.md installs it, on the rig."""

import re
import subprocess

import yaml

from gpuplatform.runtime.programs import postgres_directory, valkey_program
from tests.real_pods.specs import ORGANISATION
from tests.support.needs import ROOT, conda_programs, program
from tests.support.pods import NODE_IP, SCRIPTS, run
from tests.support.stack import ApiSession, wait_until

NAMESPACE = "--namespace=gpuplatform"


class Installation:
    """Has what `Followed` and the main path use of a `Stack`."""

    def __init__(self, rig, ingress):
        self.rig, self.ingress, self.url = rig, ingress, ingress.url
        self.postgres, self.forwarding = postgres_directory(None), None

    def create_secrets(self):
        """With the manual's own command."""
        run(self.rig.state / "inside", SCRIPTS / "stores.sh", self.postgres, valkey_program())
        command = re.search(r"^kubectl create .*?^EOF$", (ROOT / "docs/helm.md").read_text(), re.S | re.M)[0]
        filled_in = {
            "USER:PASSWORD@HOST": f"app@{NODE_IP}",
            "HOST": NODE_IP,
            "skypilot-api-service.skypilot": f"{NODE_IP}:46580",
            ": TOKEN": f": {self.rig.service_account_token()}",
        }
        for blank, value in filled_in.items():
            command = command.replace(blank, value)
        self.rig.kubectl("create", "namespace", "skypilot")
        run("bash", "-c", f'. "$0"\n{command}', self.rig.state / "client.env", env={"PATH": "/usr/bin"})
        self.rig.kubectl("label", "namespace", "gpuplatform", "pod-security.kubernetes.io/enforce=restricted")

    def helm(self, verb, **more):
        values = {
            "url": self.url,
            "image": {"repository": "localhost:5000/gpuplatform"},
            "organisation": ORGANISATION,
            "env": {"GPUPLATFORM_PRICE_SOURCE": ""},
            "web": {"replicas": 1, "processes": 1},
            "worker": {"replicas": 1},
        }
        command = [conda_programs("helm", "kubernetes-helm") / "helm", verb, NAMESPACE, "gpuplatform"]
        options = [ROOT / "deploy/helm/gpuplatform", "--values=-", "--wait", "--timeout=12m"]
        env = {"HOME": str(self.rig.state / "client"), "KUBECONFIG": str(self.rig.kubeconfig)}
        result = run(*command, *options, env=env, input=yaml.safe_dump(values | more), check=False)
        logs = ("logs", NAMESPACE, "--selector=app.kubernetes.io/name=gpuplatform", "--tail=30")
        assert result.returncode == 0, result.stdout + self.rig.kubectl(*logs, check=False)
        self._forward_port()

    def govern_skypilot(self):
        """The rig's server is no Helm release, so it gets the policy's files directly."""
        token = self._in_web("printenv", "GPUPLATFORM_POLICY_TOKEN").strip()
        self.rig.point_policy_at("http://gpuplatform.gpuplatform.svc.cluster.local", token)

    def manage(self, *args):
        return self._in_web("gpuplatform", *args)

    def api(self, username):
        session = ApiSession(self.url, self.manage("token", username).split()[-1])
        session.verify = self.ingress.certificate
        return session

    def sql(self, query, parameters=()):
        """Each value comes back as text."""
        query %= tuple(f"'{value}'" for value in parameters)
        psql = [self.postgres / "psql", "-At", "-h", "/tmp", "-U", "app", "gpuplatform", "-c", query]
        return [tuple(line.split("|")) for line in run(self.rig.state / "inside", *psql).stdout.splitlines()]

    def close(self):
        if self.forwarding:
            self.forwarding.kill()
            self.forwarding.wait()

    def _in_web(self, *command):
        return self.rig.kubectl("exec", NAMESPACE, "deploy/gpuplatform-web", "--", *command)

    def _forward_port(self):
        """It ends with its Pod."""
        self.close()
        kubectl = [self.rig.tools / "kubectl", f"--kubeconfig={self.rig.kubeconfig}", NAMESPACE]
        command = [*kubectl, "port-forward", "service/gpuplatform", f"{self.ingress.to_port}:80"]
        env = {"HOME": str(self.rig.state)}
        self.forwarding = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        probe = [program("curl"), "-fsS", "--noproxy", "*", f"127.0.0.1:{self.ingress.to_port}/healthz"]
        wait_until(lambda: run(*probe, check=False).returncode == 0, "the forwarded port", interval=1)
