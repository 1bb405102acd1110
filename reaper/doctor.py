import time
from collections.abc import Iterator, Mapping

from django.conf import settings

from gpuplatform.core.findings import Finding, failed, off, ok, warning
from jobs.catalog.placement import KUBERNETES
from jobs.catalog.sites import load_sites, provider_names, simulated_clusters
from reaper.models import PrometheusServer
from reaper.prometheus.address import Endpoint
from reaper.readings.dcgm import ENGINE, POWER, UTILISATION
from reaper.readings.prometheus import PrometheusError, RawSeries, samples_of_each

SECONDS = 300


def prometheus() -> Iterator[Finding]:
    addresses = {"PROMETHEUS_URL": Endpoint(settings.PROMETHEUS_URL)} if settings.PROMETHEUS_URL else {}
    for server in PrometheusServer.objects.select_related("cluster"):
        if server.address:
            addresses[f"The {server}"] = server.address
    if unread := _clusters_without_prometheus():
        yield warning(
            f"GPU use on {', '.join(unread)} is not read, so no job there looks idle. Set PROMETHEUS_URL, or "
            "the cluster's `prometheus`."
        )
    elif not addresses:
        yield off("GPU use on Kubernetes is not read. PROMETHEUS_URL turns it on.")
    now = int(time.time())
    for name, address in addresses.items():
        try:
            series = dict(samples_of_each(address, (UTILISATION, ENGINE, POWER), now - SECONDS, now))
        except PrometheusError as error:
            yield failed(f"{name} {error}. Check its address, and that it runs.")
            continue
        yield from _metrics(name, series)


def _clusters_without_prometheus() -> list[str]:
    if settings.PROMETHEUS_URL:
        return []
    read = {server.cluster.name for server in PrometheusServer.objects.all() if server.address}
    clusters = {name for name, site in load_sites(provider_names()).items() if site.cloud == KUBERNETES}
    return sorted(clusters - read - simulated_clusters())


def _metrics(name: str, series: Mapping[str, list[RawSeries]]) -> Iterator[Finding]:
    use = UTILISATION if series[UTILISATION] else ENGINE
    if not series[use]:
        yield warning(
            f"{name} has no {UTILISATION} from the last {SECONDS // 60} minutes, so no job there "
            "looks idle. Check that it scrapes dcgm-exporter, and the cluster's labels."
        )
        return
    yield ok(f"{name} has {len(series[use])} series of {use}.")
    if not any({"pod", "exported_pod"} & each["metric"].keys() for each in series[use]):
        yield warning(
            f"None of the series in {name} names a Pod. If a GPU job is running, it is not measured: set "
            "DCGM_EXPORTER_KUBERNETES=true for dcgm-exporter."
        )
    if not series[POWER]:
        yield warning(
            f"{name} has no {POWER}, which tells an idle GPU from a faulty reading. Add it to "
            "dcgm-exporter's counters."
        )
