"""Our own metrics. All are read from the database, so every web process gives the same answer."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from gpuplatform import __version__
from gpuplatform.core import hooks
from gpuplatform.core.metrics import gauges
from gpuplatform.operations.stalls import loop_statuses

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def platform() -> Iterator[Metric]:
    yield gauges("build_info", "The version that answered.", "version", {__version__: 1})
    loops = loop_statuses()
    stalled = {loop.name: loop.is_stalled for loop in loops}
    yield gauges("loop_stalled", "1 if a background loop is overdue.", "loop", stalled)
    beats = {loop.name: loop.beat_at.timestamp() for loop in loops if loop.beat_at}
    yield gauges("loop_last_round_timestamp_seconds", "When it last finished a round.", "loop", beats)


class _HookCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        for app in hooks.installed():
            for metrics in app.metrics:
                yield from metrics()


def exposition() -> str:
    return generate_latest(_HookCollector()).decode()
