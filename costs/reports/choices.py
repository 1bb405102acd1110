"""The labels and clusters that a page offers to group and filter by."""

from collections import Counter
from typing import NamedTuple

from costs.reports.selection import Selection
from jobs.catalog.models import Cluster

LATEST_ENTRIES = 1000
MAX_KEYS, MAX_PAIRS = 30, 200


class Choices(NamedTuple):
    clusters: list[str]
    label_keys: list[str]
    labels: list[str]  # as KEY=VALUE


def choices(selection: Selection) -> Choices:
    """The commonest labels of the latest costs that the viewer may see. Any other can still be typed."""
    latest = selection.entries().order_by("-day").values_list("attempt__labels", flat=True)[:LATEST_ENTRIES]
    pairs = [pair for labels in latest if labels for pair in labels.items()]
    keys = Counter(key for key, _ in pairs)
    return Choices(
        list(Cluster.objects.values_list("name", flat=True)),
        sorted(key for key, _ in keys.most_common(MAX_KEYS)),
        sorted(f"{key}={value}" for (key, value), _ in Counter(pairs).most_common(MAX_PAIRS)),
    )
