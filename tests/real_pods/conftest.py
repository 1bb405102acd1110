"""All tests here share one Kubernetes whose Pods run, its SkyPilot server, and one platform.

Two cores carry three of SkyPilot's Pods at most, so a test leaves nothing running.
"""

import pytest

from tests.real_pods.specs import ORGANISATION
from tests.support.dcgm_exporter import Exporter
from tests.support.loopback import serving
from tests.support.pods import PodsRig
from tests.support.prometheus import prometheus
from tests.support.stack import Stack

SCRAPES = """
scrape_configs:
  - {{job_name: dcgm, scrape_interval: 5s, static_configs: [{{targets: ["127.0.0.1:{port}"]}}]}}
"""


@pytest.fixture(scope="package")
def rig():
    rig = PodsRig()
    try:
        rig.start()
        rig.add_user("eng1")
        rig.caches = [rig.add_claim(name) for name in ("uv-cache", "hf-cache")]
        yield rig
    finally:
        rig.close()


@pytest.fixture(scope="package")
def platform(rig):
    """With its manifests applied. Pods reach it by a name that only the rig knows."""
    env = {
        "SKYPILOT_API_SERVER_ENDPOINT": rig.endpoint,
        "SKYPILOT_SERVICE_ACCOUNT_TOKEN": rig.service_account_token(),
        "GPUPLATFORM_POLICY_TOKEN": rig.policy_token,
        "GPUPLATFORM_URL": f"http://platform.test:{rig.policy_port}",
    }
    with Stack(env, port=rig.policy_port) as stack:
        stack.url = f"http://127.0.0.1:{stack.port}"
        stack.apply(ORGANISATION)
        rig.kubectl("apply", "-f", "-", input=stack.manage("kueue_manifests", "lab").stdout)
        yield stack


@pytest.fixture(scope="package")
def api(platform):
    return platform.api("eng1")


@pytest.fixture(scope="package")
def metrics(rig, platform, tmp_path_factory):
    with (
        serving(Exporter(rig.pods)) as exporter,
        prometheus(tmp_path_factory.mktemp("prometheus"), SCRAPES.format(port=exporter.server_port)) as url,
    ):
        platform.apply(f"clusters: [{{name: lab, prometheus: {{url: '{url}'}}}}]")
        yield
