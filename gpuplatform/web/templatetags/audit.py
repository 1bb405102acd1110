import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from gpuplatform.web.templatetags.ui import when

register = template.Library()
STORED_TIME = re.compile(r"2\d{3}-\d\d-\d\dT[\d:.]+(Z|\+00:00)")


@register.filter
def readable(value: Any) -> str:
    """A value of an event's detail, in words in place of Python's notation."""
    if value is None or value in ([], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return format_html_join(", ", "{}", ((readable(item),) for item in value))
    if isinstance(value, dict):
        pairs = ((name.replace("_", " "), readable(item)) for name, item in value.items())
        return format_html("({})", format_html_join(", ", "{}: {}", pairs))
    text = str(value)
    if STORED_TIME.fullmatch(text):
        with suppress(ValueError):
            return when(datetime.fromisoformat(text))
    return Truncator(text).chars(300)
