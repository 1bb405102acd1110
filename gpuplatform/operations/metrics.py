"""Our own metrics. All are read from the database, so every web process gives the same answer."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpuplatform import __version__
from gpuplatform.operations.stalls import pulses

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"gpuplatform_{name}", meaning, value)


def gauges(name: str, meaning: str, label: str, values: Mapping[str, float | Decimal]) -> Metric:
    family = GaugeMetricFamily(f"gpuplatform_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], float(value))
    return family


def seconds_since(moment: datetime | None) -> float:
    """0 where nothing waits."""
    return max(0.0, (timezone.now() - moment).total_seconds()) if moment else 0.0


def platform() -> Iterator[Metric]:
    yield gauges("build_info", "The version that answered.", "version", {__version__: 1})
    loops = pulses()
    stalled = {pulse.loop: pulse.is_stalled for pulse in loops}
    yield gauges("loop_stalled", "1 if a background loop is overdue.", "loop", stalled)
    beats = {pulse.loop: pulse.beat_at.timestamp() for pulse in loops if pulse.beat_at}
    yield gauges("loop_last_round_timestamp_seconds", "When it last finished a round.", "loop", beats)


class _Listed(Collector):
    def collect(self) -> Iterator[Metric]:
        for path in settings.METRICS:
            yield from import_string(path)()


def exposition() -> str:
    return generate_latest(_Listed()).decode()
