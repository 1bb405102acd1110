import time
from collections.abc import Iterator

from django.conf import settings

from gpuplatform.operations.findings import Finding, failed, off, ok, warning
from reaper.models import PrometheusServer
from reaper.prometheus.address import Address
from reaper.prometheus.client import Unreadable, samples_of_each

METRIC = "DCGM_FI_DEV_GPU_UTIL"
SECONDS = 300


def prometheus() -> Iterator[Finding]:
    addresses = {"PROMETHEUS_URL": Address(settings.PROMETHEUS_URL)} if settings.PROMETHEUS_URL else {}
    for server in PrometheusServer.objects.select_related("cluster"):
        if url := server.url or settings.PROMETHEUS_URL:
            addresses[f"The {server}"] = Address(url, tuple(sorted(server.labels.items())))
    if not addresses:
        yield off("GPU use on Kubernetes is not read. PROMETHEUS_URL turns it on.")
    now = int(time.time())
    for name, address in addresses.items():
        try:
            series = dict(samples_of_each(address, [METRIC], now - SECONDS, now))[METRIC]
        except Unreadable as error:
            yield failed(f"{name} {error}. Check its address, and that it runs.")
            continue
        if series:
            yield ok(f"{name} has {len(series)} series of {METRIC}.")
        else:
            yield warning(
                f"{name} has no {METRIC} from the last {SECONDS // 60} minutes, so no job there looks idle. "
                "Check that it scrapes dcgm-exporter, and the cluster's labels."
            )
