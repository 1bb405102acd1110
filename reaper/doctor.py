import time
from collections.abc import Iterator

from django.conf import settings

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from reaper.models import PrometheusServer
from reaper.prometheus.address import Endpoint
from reaper.readings.dcgm import UTILISATION
from reaper.readings.prometheus import PrometheusError, samples_of_each

SECONDS = 300


def prometheus() -> Iterator[Finding]:
    addresses = {"PROMETHEUS_URL": Endpoint(settings.PROMETHEUS_URL)} if settings.PROMETHEUS_URL else {}
    for server in PrometheusServer.objects.select_related("cluster"):
        if server.address:
            addresses[f"The {server}"] = server.address
    if not addresses:
        yield off("GPU use on Kubernetes is not read. PROMETHEUS_URL turns it on.")
    now = int(time.time())
    for name, address in addresses.items():
        try:
            series = dict(samples_of_each(address, [UTILISATION], now - SECONDS, now))[UTILISATION]
        except PrometheusError as error:
            yield failed(f"{name} {error}. Check its address, and that it runs.")
            continue
        if series:
            yield ok(f"{name} has {len(series)} series of {UTILISATION}.")
        else:
            yield warning(
                f"{name} has no {UTILISATION} from the last {SECONDS // 60} minutes, so no job there "
                "looks idle. Check that it scrapes dcgm-exporter, and the cluster's labels."
            )
