"""How figures and times read on every page."""

from datetime import datetime, timedelta
from decimal import Decimal

from django import template
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from gpuplatform.core import money

register = template.Library()
register.filter("dollars", money.dollars)
register.filter("plain", money.plain)


@register.filter
def hours(amount: Decimal) -> str:
    return f"{amount:,.2f}" if abs(amount) < 100 else f"{amount:,.0f}"


@register.filter
def words(name: str) -> str:
    """A name from the code as a label: cost_owner reads Cost owner."""
    return name.replace("_", " ").capitalize().replace("gpu", "GPU")


@register.filter
def duration(length: timedelta | Decimal | int | None) -> str:
    """The two largest units, of a timedelta or of seconds: 3h 05m."""
    if length is None:
        return "–"
    total = length.total_seconds() if isinstance(length, timedelta) else length
    minutes, seconds = divmod(max(0, int(total)), 60)
    whole_hours, minutes = divmod(minutes, 60)
    days, whole_hours = divmod(whole_hours, 24)
    if days:
        return f"{days}d {whole_hours}h"
    if whole_hours:
        return f"{whole_hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


@register.filter
def when(moment: datetime | None, precision: str = "minutes") -> str:
    """A time with its zone. The year shows only when it is not this one."""
    if moment is None:
        return "–"
    local = timezone.localtime(moment)
    year = "" if local.year == timezone.localtime().year else f" {local.year}"
    clock = f"{local:%H:%M:%S}" if precision == "seconds" else f"{local:%H:%M}"
    text = f"{local.day} {local:%b}{year}, {clock} {local:%Z}"
    return format_html('<time datetime="{}">{}</time>', local.isoformat(timespec="seconds"), text)


@register.filter
def with_code(text: str) -> str:
    """What stands between backticks is set as code."""
    parts = text.split("`")
    marked = (format_html("<code>{}</code>", part) if at % 2 else part for at, part in enumerate(parts))
    return format_html_join("", "{}", ((part,) for part in marked))
