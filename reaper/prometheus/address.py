"""Where a Prometheus is, and which of its series are one cluster's."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)  # may hold a password
    labels: tuple[tuple[str, str], ...] = ()


def validate_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValidationError("Write the server's address, like http://prometheus.monitoring:9090.")


def validate_labels(labels: Any) -> None:
    if not isinstance(labels, dict) or not all(_is_label(name, value) for name, value in labels.items()):
        raise ValidationError("Write label names (letters, digits and _) with text values: {cluster: prod}.")


def _is_label(name: str, value: Any) -> bool:
    """Names that start with two underscores are Prometheus's own, and an empty value means no label."""
    is_name = re.fullmatch(r"(?!__)[A-Za-z_]\w*", name, re.ASCII) is not None
    return is_name and isinstance(value, str) and value != "" and value.isprintable()
