from itertools import groupby
from typing import Any

from django import template
from django.utils.dateparse import parse_datetime

register = template.Library()
register.filter("as_time", parse_datetime)

WIDTH, HEIGHT = 120, 28


@register.inclusion_tag("reaper/parts/sparkline.html")
def sparkline(evidence: dict[str, Any]) -> dict[str, Any]:
    """Always 0 to 100, so that a flat line near the floor looks like one. A gap stays a gap."""
    means = evidence.get("sparkline") or []
    step = WIDTH / max(1, len(means))

    def height(percent: float) -> float:
        return round(HEIGHT - 2 - percent / 100 * (HEIGHT - 4), 1)

    path = ""
    for is_known, points in groupby(enumerate(means), lambda point: point[1] is not None):
        if is_known:
            coordinates = [f"{(index + 0.5) * step:.1f},{height(mean)}" for index, mean in points]
            path += f"M{'L'.join(coordinates)}h0.1"
    return {"path": path, "threshold": height(evidence["rule"]["threshold"]) if path else None}
