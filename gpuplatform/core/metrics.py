"""Helpers for the metrics that an app declares in its hooks."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal

from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily, Metric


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
